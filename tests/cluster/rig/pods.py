"""A namespace of pods, and the view from inside them."""

import json
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from cluster.rig import audit
from cluster.rig.cluster import PATIENCE
from cluster.rig.manifests import PORT
from harness import MiB, Puppet, wait_until
from harness.kubernetes import ApiError
from harness.process import Lines


class Namespace:
    """On leaving `with`, its pods are deleted, and gone from their nodes."""

    def __init__(self, cluster, watch):
        self.cluster, self.watch = cluster, watch
        self.name = cluster.new_namespace()
        self.path = f"/api/v1/namespaces/{self.name}"
        self.connections = ExitStack()
        self._replica_sets = f"/apis/apps/v1/namespaces/{self.name}/replicasets"
        account = f"{self.path}/serviceaccounts/default"
        wait_until(lambda: cluster.find(account), "the default account", PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()

    def create(self, manifest, **options):
        created = self.cluster.create(f"{self.path}/pods", manifest, **options)
        return Pod(self, created)

    def create_at_once(self, manifests):
        with ThreadPoolExecutor(len(manifests)) as pool:
            return list(pool.map(self.create, manifests))

    def refusal(self, manifest):
        """Why the API server would not create it, or None."""
        try:
            self.cluster.create(f"{self.path}/pods?dryRun=All", manifest)
        except ApiError as error:
            return json.loads(error.body)["message"]
        return None

    def start(self, manifest):
        return self.create(manifest).wait_running()

    def keep_running(self, manifest):
        """A ReplicaSet of one, which replaces the pod if it fails."""
        name = manifest["metadata"]["name"]
        template = {"metadata": {"labels": {"app": name}}, "spec": manifest["spec"]}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        self.cluster.create(self._replica_sets, {"metadata": {"name": name}, "spec": spec})

    def pods(self):
        return [Pod(self, each) for each in self.watch.pods(self.name)]

    def clear(self):
        self.connections.close()
        self.cluster.request("DELETE", self._replica_sets)

        def is_empty():
            pods = self.cluster.get(f"{self.path}/pods")["items"]
            if not all("deletionTimestamp" in pod["metadata"] for pod in pods):
                self.cluster.request("DELETE", f"{self.path}/pods")
            for pod in pods:
                self.watch.deleted_at(pod["metadata"]["uid"], PATIENCE)
            return not pods

        wait_until(is_empty, "the pods to go", PATIENCE)


class Pod:
    def __init__(self, namespace, created):
        self.namespace = namespace
        self.name, self.uid = created["metadata"]["name"], created["metadata"]["uid"]
        self.path = f"{namespace.path}/pods/{self.name}"
        self._latest = created

    def __repr__(self):
        return f"<{self.name}: {self.phase} on {self.node}>"

    @property
    def object(self):
        self._latest = self.namespace.watch.find(self.namespace.name, self.name) or self._latest
        return self._latest

    @property
    def node(self):
        return self.object["spec"].get("nodeName")

    @property
    def phase(self):
        return self.object["status"]["phase"]

    @property
    def restarts(self):
        statuses = self.object["status"].get("containerStatuses", [])
        return sum(each["restartCount"] for each in statuses)

    @property
    def complaint(self):
        """Why it is unschedulable, as `kubectl describe` shows."""
        conditions = self.object["status"].get("conditions", [])
        return "".join(c["message"] for c in conditions if c.get("reason") == "Unschedulable")

    @property
    def stderr(self):
        name = self.object["spec"]["containers"][0]["name"]
        return self.namespace.cluster.get(f"{self.path}/log?container={name}")

    def cards(self, container="main"):
        return [card for card, _, _ in audit.slices(self.object)[container]]

    def wait(self, condition, what):
        try:
            return wait_until(condition, f"{self.name} {what}", PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.object['status']}") from None

    def wait_bound(self):
        return self.wait(lambda: self.node, "to be bound")

    def wait_started(self):
        """Returns when its program began, by the cluster's clock. The API hears of it later."""
        logs = self.namespace.cluster.folder / f"log/{self.wait_bound()}/pods"
        log = logs / f"{self.namespace.name}_{self.name}_{self.uid}/main/0.log"
        self.wait(lambda: log.exists() and log.stat().st_size, "to say that it has started")
        return self.namespace.cluster.clock()

    def wait_running(self):
        self.wait(lambda: self.phase != "Pending", "to start")
        assert self.phase == "Running", self.object["status"]
        return self

    def wait_unschedulable(self):
        self.wait(lambda: self.complaint or self.node, "to be refused")
        assert not self.node
        return self.complaint

    def delete(self):
        self.namespace.cluster.request("DELETE", self.path)

    def wait_gone(self):
        """Returns when it went, by the cluster's clock."""
        return self.namespace.watch.deleted_at(self.uid, PATIENCE)

    def shell(self, command, port=PORT):
        with self._run(f"{{ {command}; }} 2>&1", port) as connection, connection.makefile() as out:
            return out.read().strip()

    def puppet(self, prefix="", port=PORT):
        """A new CUDA program in the container. Neither the kubelet nor the API carries its talk."""
        connection = self._run(f"exec {prefix} /usr/local/bin/puppet", port)
        self.namespace.connections.enter_context(connection)
        connection.setblocking(True)
        return Puppet(self, Lines(connection.fileno(), connection.fileno()))

    def _run(self, line, port):
        def connect():
            address = self.object["status"].get("podIP")
            try:
                return address and socket.create_connection((address, port), timeout=5)
            except OSError:
                return None

        connection = self.wait(connect, f"to listen on {port}")
        connection.settimeout(PATIENCE)
        connection.sendall(f"{line}\n".encode())
        return connection


def card_of(puppet, device=0):
    return f"GPU-{uuid.UUID(hex=puppet('cuDeviceGetUuid_v2 ?bytes=16', device))}"


def assert_held_to(puppet, memory):
    """An open puppet sees a card of `memory` MiB, and can have all that is free and no more."""
    assert puppet.total() == memory * MiB
    free = puppet.free()
    assert 0 < free < memory * MiB
    assert not puppet.can_alloc(free + 4 * MiB)
    assert puppet.can_alloc(free - 4 * MiB)


def assert_has_own_grant(pod, memory, container="main", port=PORT):
    puppet = pod.puppet(port=port).open()
    assert [card_of(puppet)] == pod.cards(container)
    assert puppet("cuDeviceGetCount ?") == 1
    assert_held_to(puppet, memory)
    return puppet


class Witness:
    """A pod whose program holds memory and launches kernels while something happens around it."""

    MEMORY, HELD = 2048, 512

    def __init__(self, pod):
        self.pod = pod.wait_running()
        self._puppet = assert_has_own_grant(pod, self.MEMORY)
        self._puppet.alloc(self.HELD * MiB)
        self._used = self._puppet.used()
        stream = self._puppet.stream()
        work = self._puppet.work(0.001, stream)
        self._loop = self._puppet.loop(work, f"cuStreamSynchronize {stream}", pause=0.05)

    def assert_undisturbed(self):
        """The same process still runs, no call has failed, and a new one shares its budget."""
        self._loop.advance(2)
        assert self._puppet.used() == self._used
        assert_held_to(self._puppet, self.MEMORY)
        newcomer = self.pod.puppet().open()
        assert newcomer.used() > self._used
        assert_held_to(newcomer, self.MEMORY)
        newcomer.send("exit")
        wait_until(lambda: self._puppet.used() == self._used, "the newcomer's memory to return")
        assert (self.pod.phase, self.pod.restarts) == ("Running", 0)
