"""A stand-in for HAMi's webhook, scheduler and device plugin, as far as others can see them."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import grpc
from cluster.rig import audit
from cluster.rig.cluster import NODES, PATIENCE
from cluster.rig.manifests import plain_pod
from cluster.rig.pods import card_of
from cluster.rig.webhook import webhook
from harness import BUILD, Process, Puppet, wait_until
from harness.kubernetes import ApiError

SCHEDULER = "hami-scheduler"
REGISTER = "hami.io/node-nvidia-register"
MARK = "SERVED_BY"  # A variable that its plugin gives containers.
SLOTS = 10


def field(number, value):
    """A protobuf field that holds a short string or message."""
    data = value.encode() if isinstance(value, str) else value
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def simulated_cards(cluster, node):
    """Those that the agent will find on the node, as HAMi registers them."""
    environment = {
        "LD_LIBRARY_PATH": str(BUILD.sim),
        "ALIQUOT_SIM": "2x24GiB",
        "ALIQUOT_SIM_MACHINE": node,
        "ALIQUOT_SIM_STATE": str(cluster.folder / f"{node}.sim"),
    }
    puppet = Puppet(Process([BUILD.puppet], environment))
    try:
        puppet("cuInit 0")
        uuids = [card_of(puppet, index) for index in range(2)]
    finally:
        puppet.kill()
    common = {"count": SLOTS, "devmem": 24576, "devcore": 100, "type": "NVIDIA-A", "health": True}
    return [{"id": uuid, "index": index, **common} for index, uuid in enumerate(uuids)]


class Plugin:
    def __init__(self, cluster, node, cards):
        folder = cluster.path_on(node, "/var/lib/kubelet/device-plugins")
        self._socket = folder / "nvidia-gpu.sock"
        self._stopped = threading.Event()
        replicas = [f"{card['id']}-{slot}" for card in cards for slot in range(SLOTS)]

        def list_and_watch(*_):
            yield b"".join(field(1, field(1, name) + field(2, "Healthy")) for name in replicas)
            self._stopped.wait()

        allocation = field(1, field(1, field(1, MARK) + field(2, "hami")))
        methods = {
            "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
            "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
            "Allocate": grpc.unary_unary_rpc_method_handler(lambda *_: allocation),
        }
        service = grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)
        self._server = grpc.server(ThreadPoolExecutor(4), [service])
        self._server.add_insecure_port(f"unix:{self._socket}")
        self._server.start()
        request = field(1, "v1beta1") + field(2, self._socket.name) + field(3, "nvidia.com/gpu")
        options = [("grpc.default_authority", "localhost")]
        with grpc.insecure_channel(f"unix:{folder}/kubelet.sock", options) as kubelet:
            kubelet.unary_unary("/v1beta1.Registration/Register")(request, timeout=PATIENCE)

        path = f"/api/v1/nodes/{node}"
        cluster.patch(path, {"metadata": {"annotations": {REGISTER: json.dumps(cards)}}})
        wait_until(
            lambda: (
                cluster.get(path)["status"]["allocatable"].get("nvidia.com/gpu")
                == str(len(replicas))
            ),
            f"{node} to offer HAMi's cards",
            PATIENCE,
        )

    def stop(self):
        self._stopped.set()
        self._server.stop(0).wait()


class Hami(ExitStack):
    """Serves `space`. It books the first card of the first node that it serves and a pod allows."""

    def __init__(self, cluster, space):
        super().__init__()
        self._cluster, self._space = cluster, space
        self._cards = {node: simulated_cards(cluster, node) for node in NODES}
        self._token = cluster.powerful_token(SCHEDULER)
        self._plugins = {}
        self._stopped = threading.Event()

    def __enter__(self):
        with ExitStack() as stack:
            for node in NODES:
                self._plugins[node] = Plugin(self._cluster, node, self._cards[node])
                stack.callback(self.leave, node)
            provoke = partial(self._space.refusal, plain_pod("probe"))
            stack.enter_context(webhook(self._cluster, "hami-webhook", "pods", admit, provoke))
            scheduler = threading.Thread(target=self._schedule, daemon=True)
            scheduler.start()
            stack.callback(scheduler.join)
            stack.callback(self._stopped.set)
            self.push(stack.pop_all())
        return self

    def leave(self, node):
        """As when the node no longer has the label that HAMi's DaemonSet selects."""
        if plugin := self._plugins.pop(node, None):
            plugin.stop()

    def may_book(self, pod):
        change = {"metadata": {"annotations": {audit.BOOKING: ";"}}}
        try:
            self._cluster.patch(f"{pod.path}?dryRun=All", change, token=self._token)
        except ApiError:
            return False
        return True

    def _schedule(self):
        while not self._stopped.wait(0.05):
            for pod in self._space.pods():
                if not pod.node and pod.object["spec"]["schedulerName"] == SCHEDULER:
                    with suppress(ApiError):
                        self._bind(pod)

    def _bind(self, pod):
        wanted = pod.object["spec"].get("nodeSelector", {}).get("kubernetes.io/hostname")
        node = next((each for each in self._plugins.copy() if wanted in (each, None)), None)
        if not node:
            return
        memory = pod.object["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpumem"]
        booking = f"{self._cards[node][0]['id']},NVIDIA,{memory},0:;"
        now = str(int(time.time()))
        annotations = {
            audit.BOOKING: booking,
            "hami.io/vgpu-devices-to-allocate": ";",
            "hami.io/vgpu-node": node,
            "hami.io/vgpu-time": now,
            "hami.io/bind-time": now,
            "hami.io/bind-phase": "success",
        }
        self._cluster.patch(pod.path, {"metadata": {"annotations": annotations}}, token=self._token)
        binding = {"metadata": {"name": pod.name}, "target": {"name": node}}
        self._cluster.create(f"{pod.path}/binding", binding, token=self._token)


def admit(pod):
    limits = pod["spec"]["containers"][0].get("resources", {}).get("limits", {})
    if "nvidia.com/gpu" in limits and pod["spec"]["schedulerName"] == "default-scheduler":
        return [{"op": "replace", "path": "/spec/schedulerName", "value": SCHEDULER}]
    return []
