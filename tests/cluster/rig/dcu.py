"""A stand-in for Hygon's device plugin, with its account, its handshake and its use of the lock."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from cluster.rig.cluster import PATIENCE
from cluster.rig.hami import field
from harness import wait_until

ACCOUNT = "dcu-device-plugin"
RESOURCE = "hygon.com/dcunum"
REGISTER = "hami.io/node-dcu-register"
HANDSHAKE = "hami.io/node-handshake-dcu"
TO_ALLOCATE = "hami.io/dcu-devices-to-allocate"
LOCK = "hami.io/mutex.lock"
GIVEN = "DCU_GIVEN"  # A variable that holds what the plugin read for the container.
SLOTS = 4


class DcuPlugin:
    """Serves one card of 16,000 MiB on the node, until `with` ends."""

    def __init__(self, cluster, node):
        self._cluster, self._node = cluster, f"/api/v1/nodes/{node}"
        self._folder = cluster.path_on(node, "/var/lib/kubelet/device-plugins")
        self._token = cluster.powerful_token(ACCOUNT)
        self._stopped = threading.Event()
        methods = {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(self._list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(self._allocate),
        }
        service = grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)
        self._server = grpc.server(ThreadPoolExecutor(4), [service])

    def __enter__(self):
        self._server.add_insecure_port(f"unix:{self._folder}/dcu.sock")
        self._server.start()
        request = field(1, "v1beta1") + field(2, "dcu.sock") + field(3, RESOURCE)
        options = [("grpc.default_authority", "localhost")]
        with grpc.insecure_channel(f"unix:{self._folder}/kubelet.sock", options) as kubelet:
            kubelet.unary_unary("/v1beta1.Registration/Register")(request, timeout=PATIENCE)
        wait_until(self._is_offered, "the node to offer the card", PATIENCE)
        card = f"DCU-0,{SLOTS},16000,100,DCU-Z100,0,true,0,hami:"
        self._annotate(self._node, {REGISTER: card, HANDSHAKE: "Reported now"})
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._server.stop(0).wait()
        self._annotate(self._node, dict.fromkeys((REGISTER, HANDSHAKE, LOCK)))

    def answer_handshake(self):
        wait_until(lambda: self.note(HANDSHAKE).startswith("Requesting_"), "a request", PATIENCE)
        self._annotate(self._node, {HANDSHAKE: "Reported now"})

    def note(self, key):
        return self._cluster.get(self._node)["metadata"]["annotations"].get(key)

    def _is_offered(self):
        return self._cluster.get(self._node)["status"]["allocatable"].get(RESOURCE) == str(SLOTS)

    def _annotate(self, path, annotations):
        self._cluster.patch(path, {"metadata": {"annotations": annotations}}, token=self._token)

    def _list_and_watch(self, *_):
        yield b"".join(
            field(1, field(1, f"DCU-0-{slot}") + field(2, "Healthy")) for slot in range(SLOTS)
        )
        self._stopped.wait()

    def _allocate(self, *_):
        _, namespace, name = self.note(LOCK).split(",")
        pod = f"/api/v1/namespaces/{namespace}/pods/{name}"
        given = self._cluster.get(pod)["metadata"]["annotations"][TO_ALLOCATE]
        self._annotate(pod, {TO_ALLOCATE: ";", "hami.io/bind-phase": "success"})
        self._annotate(self._node, {LOCK: None})
        return field(1, field(1, field(1, GIVEN) + field(2, given)))
