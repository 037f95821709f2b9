"""A stand-in for the kubelet's DRA manager, and what a runtime makes of its CDI names."""

from typing import NamedTuple

import grpc
from agent.cdi.rules import edits_for
from agent.plugin.kubelet import Allocation, Mount
from agent.plugin.wire import Message, encode
from harness import TIMEOUT, wait_until

DRIVER = "gpu.aliquot.io"
REGISTRATION = "/pluginregistration.Registration/"
PLUGIN = "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"


class Refused(Exception):
    """The pod would get the event FailedPrepareDynamicResources, and wait."""


class Device(NamedTuple):
    requests: list
    pool: str
    name: str
    cdi_devices: list


def cdi_names(devices, *requests):
    """For a container that names those requests of a claim, or with none the whole of it."""
    chosen = [each for each in devices if not requests or set(requests) & set(each.requests)]
    return [name for each in chosen for name in each.cdi_devices]


def apply(specs, names):
    """What the container starts with. Of two edits to one path or variable, the later holds."""
    env, mounts, nodes = {}, {}, {}
    for edits in edits_for(specs, names):
        env |= dict(entry.split("=", 1) for entry in edits.get("env", []))
        nodes |= {node["path"]: node["hostPath"] for node in edits.get("deviceNodes", [])}
        for mount in edits.get("mounts", []):
            assert "bind" in mount["options"]
            mounts[mount["containerPath"]] = Mount(mount["hostPath"], "ro" in mount["options"])
    return Allocation([], env, mounts, nodes, {}, names)


class DraManager:
    def __init__(self, kubelet_folder):
        self.socket = kubelet_folder / "plugins_registry/aliquot.sock"
        self.socket.parent.mkdir()

    def register(self, error=""):
        def ask():
            try:
                return self._call(REGISTRATION + "GetInfo", b"")
            except grpc.RpcError:
                return None

        info = wait_until(ask, "the driver's socket")
        assert (info.text(1), info.text(2), info.text(3)) == ("DRAPlugin", DRIVER, "")
        assert info.texts(4) == ["v1.DRAPlugin"]
        self._call(
            REGISTRATION + "NotifyRegistrationStatus", encode((1, int(not error)), (2, error))
        )

    def prepare_all(self, *claims):
        """For each claim its devices, or the text of its error."""
        return [
            result.text(2)
            or [
                Device(each.texts(1), each.text(2), each.text(3), each.texts(4))
                for each in result.messages(1)
            ]
            for result in self._ask("NodePrepareResources", claims)
        ]

    def prepare(self, claim):
        (result,) = self.prepare_all(claim)
        if isinstance(result, str):
            raise Refused(result)
        return result

    def unprepare(self, claim):
        (result,) = self._ask("NodeUnprepareResources", [claim])
        if result.text(1):
            raise Refused(result.text(1))

    def _ask(self, method, claims):
        ids = [claim["metadata"] for claim in claims]
        items = [
            encode((1, each["namespace"]), (2, each["uid"]), (3, each["name"])) for each in ids
        ]
        answer = self._call(PLUGIN + method, encode(*((1, item) for item in items)))
        results = {entry.text(1): entry.messages(2)[0] for entry in answer.messages(1)}
        assert results.keys() == {each["uid"] for each in ids}
        return [results[each["uid"]] for each in ids]

    def _call(self, method, request):
        own_connection = [("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"unix:{self.socket}", own_connection) as channel:
            return Message(channel.unary_unary(method)(request, timeout=2 * TIMEOUT))
