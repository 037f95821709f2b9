"""A stand-in for the kubelet's device manager, which admits pods when a test says so."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc
from agent.plugin.wire import Message, encode
from harness import TIMEOUT, wait_until

PLUGIN = "/v1beta1.DevicePlugin/"


class Rejected(Exception):
    """The pod would fail with UnexpectedAdmissionError."""


class Device(NamedTuple):
    healthy: bool
    numa: list


class Mount(NamedTuple):
    source: str
    read_only: bool


class Allocation(NamedTuple):
    ids: list
    env: dict
    mounts: dict  # By the path in the container.
    devices: dict  # The host's path by the container's.
    annotations: dict
    cdi_devices: list


def _serve(socket, service, method, handler):
    server = grpc.server(ThreadPoolExecutor(2))
    methods = {method: grpc.unary_unary_rpc_method_handler(handler)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, methods)])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    return server


class Kubelet:
    """As before Kubernetes 1.34, it goes on listing finished and rejected pods."""

    def __init__(self, folder):
        self.folder = folder
        self.plugins = folder / "device-plugins"
        self.checkpoint = self.plugins / "kubelet_internal_checkpoint"
        self.plugins.mkdir(parents=True)
        (folder / "pod-resources").mkdir()
        self.resource = None
        self.devices = None  # By ID, while a plugin is connected.
        self.registrations = 0
        self.lists = 0
        self.refuse_lists = 0  # So many of the next ones meet its rate limit.
        self._pods = {}
        self._served = {}
        self._servers = []
        self._channel = None

    def start(self):
        for socket in self.plugins.glob("*.sock"):
            socket.unlink(missing_ok=True)
        listing = self.folder / "pod-resources/kubelet.sock"
        self._servers = [
            _serve(listing, "v1.PodResourcesLister", "List", self._list),
            _serve(
                self.plugins / "kubelet.sock", "v1beta1.Registration", "Register", self._register
            ),
        ]

    def lose_checkpoint(self):
        self._served.clear()
        self.checkpoint.unlink()

    def stop(self):
        for server in self._servers:
            server.stop(0).wait()
        self.hang_up()

    def hang_up(self):
        channel, self._channel, self.devices = self._channel, None, None
        if channel:
            channel.close()

    def wait_for_plugin(self):
        return wait_until(lambda: self.devices, "the plugin's devices")

    def take(self, pod):
        """Lists the pod, as the kubelet does just before it admits it."""
        self._pods[pod["metadata"]["uid"]] = pod

    def admit(self, pod):
        """An Allocation for each container that asks, by its name. Raises Rejected."""
        self.take(pod)
        spec = pod["spec"]
        return {
            container["name"]: self.serve(pod, container["name"], count)
            for container in (*spec.get("initContainers", ()), *spec["containers"])
            if (
                count := int(container.get("resources", {}).get("limits", {}).get(self.resource, 0))
            )
        }

    def serve(self, pod, container, count):
        allocation = self.allocate(self._choose(count))
        self.note(pod, container, allocation.ids)
        return allocation

    def note(self, pod, container, ids):
        self._served[pod["metadata"]["uid"], container] = ids
        entries = [
            {"PodUID": uid, "ContainerName": name, "ResourceName": self.resource}
            for uid, name in self._served
        ]
        draft = self.plugins / ".draft"
        draft.write_text(json.dumps({"Data": {"PodDeviceEntries": entries}, "Checksum": 0}))
        draft.rename(self.checkpoint)

    def allocate(self, ids):
        """The bare call, of which nothing is noted."""
        request = encode((1, encode(*((1, each) for each in ids))))
        (answer,) = self._call("Allocate", request).messages(1)
        return Allocation(
            ids,
            {entry.text(1): entry.text(2) for entry in answer.messages(1)},
            {
                each.text(1): Mount(each.text(2), bool(each.number(3)))
                for each in answer.messages(2)
            },
            {each.text(1): each.text(2) for each in answer.messages(3)},
            {entry.text(1): entry.text(2) for entry in answer.messages(4)},
            [each.text(1) for each in answer.messages(5)],
        )

    def prefer(self, available, size, must_include=()):
        fields = [*((1, each) for each in available), *((2, each) for each in must_include)]
        request = encode((1, encode(*fields, (3, size))))
        return self._call("GetPreferredAllocation", request).messages(1)[0].texts(1)

    def _choose(self, count):
        taken = {each for ids in self._served.values() for each in ids}
        free = [
            name for name, device in self.devices.items() if device.healthy and name not in taken
        ]
        preferred = self.prefer(free, count)
        return (preferred + [each for each in free if each not in preferred])[:count]

    def _call(self, method, request=b""):
        try:
            return Message(self._channel.unary_unary(PLUGIN + method)(request, timeout=2 * TIMEOUT))
        except grpc.RpcError as error:
            raise Rejected(error.details()) from None

    def _register(self, data, _context):
        request = Message(data)
        assert request.text(1) == "v1beta1"
        self.hang_up()
        self.resource = request.text(3)
        # gRPC's limit on a message is the same as the kubelet's.
        own_connection = [("grpc.use_local_subchannel_pool", 1)]
        self._channel = grpc.insecure_channel(
            f"unix:{self.plugins / request.text(2)}", own_connection
        )
        assert self._call("GetDevicePluginOptions").number(2) == 1
        self.registrations += 1
        threading.Thread(target=self._follow, args=[self._channel], daemon=True).start()
        return b""

    def _follow(self, channel):
        with contextlib.suppress(grpc.RpcError, ValueError):
            for data in channel.unary_stream(PLUGIN + "ListAndWatch")(b""):
                self.devices = {
                    device.text(1): Device(
                        device.text(2) == "Healthy",
                        [
                            node.number(1)
                            for each in device.messages(3)
                            for node in each.messages(1)
                        ],
                    )
                    for device in Message(data).messages(1)
                }
        if channel is self._channel:
            self.devices = None

    def _list(self, _request, context):
        self.lists += 1
        if self.refuse_lists:
            self.refuse_lists -= 1
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
        return encode(*((1, self._describe(pod)) for pod in list(self._pods.values())))

    def _describe(self, pod):
        metadata, spec = pod["metadata"], pod["spec"]
        fields = [(1, metadata["name"]), (2, metadata["namespace"])]
        sidecars = [each for each in spec.get("initContainers", ()) if "restartPolicy" in each]
        for container in (*sidecars, *spec["containers"]):
            ids = self._served.get((metadata["uid"], container["name"]), ())
            devices = [(2, encode((1, self.resource), (2, each))) for each in ids]
            fields.append((3, encode((1, container["name"]), *devices)))
        return encode(*fields)
