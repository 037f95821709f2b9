"""A test's own nodes and pods on the shared API server."""

import secrets
from collections import Counter

from harness.process import wait_until
from harness.scheduler import ALLOCATED, NODES, gpu_node, gpu_pod


class GpuCluster:
    """Nodes get a prefix, so that none has the name of an earlier test's. They go at the end."""

    def __init__(self, api_server, namespace):
        self.api, self.namespace = api_server, namespace
        self.pods = f"/api/v1/namespaces/{namespace}/pods"
        self.label = secrets.token_hex(3)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.delete(self.pods)
        self.api.delete(f"{NODES}?labelSelector=test={self.label}")

    def add_node(self, name, labels=None, **options):
        """Returns its name."""
        name = f"{name}-{self.label}"
        labels = {"test": self.label, **(labels or {})}
        self.api.create(NODES, gpu_node(name, labels=labels, **options))
        return name

    def annotate(self, node, annotations):
        self.api.patch(f"{NODES}/{node}", {"metadata": {"annotations": annotations}})

    def add_pod(self, name, **options):
        return self.api.create(self.pods, gpu_pod(name, **options))

    def add_booked(self, name, node, memory, card=0, **options):
        """As a scheduler leaves it."""
        booking = {ALLOCATED: f"{node}-{card},NVIDIA,{memory},0:;"}
        return self.add_pod(name, memory=memory, annotations=booking, nodeName=node, **options)

    def set_quota(self, name, **spec):
        quotas = f"/api/v1/namespaces/{self.namespace}/resourcequotas"
        if self.api.find(f"{quotas}/{name}"):
            return self.api.patch(f"{quotas}/{name}", {"spec": spec})
        return self.api.create(quotas, {"metadata": {"name": name}, "spec": spec})

    def pod(self, name):
        return self.api.get(f"{self.pods}/{name}")

    def delete(self, name, grace=0):
        self.api.delete(f"{self.pods}/{name}", grace)

    def set_status(self, name, **status):
        self.api.patch(f"{self.pods}/{name}/status", {"status": status})

    def annotation(self, name, key):
        return self.pod(name)["metadata"].get("annotations", {}).get(key)

    def node_of(self, name):
        """Once it has one."""
        return wait_until(lambda: self.pod(name)["spec"].get("nodeName"), f"a node for {name}")

    def spread(self):
        """How many pods each node has, with None for those that wait."""
        return Counter(pod["spec"].get("nodeName") for pod in self.api.get(self.pods)["items"])

    def booked(self):
        """MiB by card, from the annotations of the bound pods."""
        booked = Counter()
        for pod in self.api.get(self.pods)["items"]:
            text = pod["metadata"].get("annotations", {}).get(ALLOCATED, "")
            for entry in filter(None, text.replace(";", "").split(":")):
                card, _, memory, _ = entry.split(",")
                booked[card] += int(memory) if "nodeName" in pod["spec"] else 0
        return booked

    def event(self, name, reason, namespace=None):
        """The message of the first, once there is one."""
        events = f"/api/v1/namespaces/{namespace or self.namespace}/events"
        query = f"{events}?fieldSelector=involvedObject.name={name},reason={reason}"
        return wait_until(lambda: self.api.get(query)["items"], f"{reason} on {name}")[0]["message"]


def rehearse(scheduler, cluster, node, **options):
    """Why such a pod would not fit now, or "". It leaves no hold and no waiting pod."""
    pod = gpu_pod("rehearsal", **options)
    pod["metadata"]["namespace"] = cluster.namespace
    nodes = {"items": [cluster.api.get(f"{NODES}/{node}")]}
    answer = scheduler.post("/filter", {"Pod": pod, "Nodes": nodes})
    return answer["Error"] or answer["FailedNodes"].get(node, "")


def await_verdict(scheduler, cluster, node, verdict, **options):
    """Until the scheduler knows the node, and such a pod gets this verdict there."""

    def reached():
        known = f'node="{node}"' in scheduler.request("GET", "/metrics", on="metrics")[1]
        return known and rehearse(scheduler, cluster, node, **options) == verdict

    try:
        wait_until(reached)
    except AssertionError:
        assert rehearse(scheduler, cluster, node, **options) == verdict, scheduler.stderr
        raise


def known_node(scheduler, cluster, name="node", **options):
    """A new node with room, once the scheduler has seen it."""
    node = cluster.add_node(name, **options)
    await_verdict(scheduler, cluster, node, "", memory=1)
    return node


def await_room(scheduler, cluster, node, memory):
    """Until exactly this many MiB are free on the node's one card."""
    await_verdict(scheduler, cluster, node, "1/1 CardInsufficientMemory", memory=memory + 1)
    await_verdict(scheduler, cluster, node, "", memory=memory)
    assert rehearse(scheduler, cluster, node, memory=memory + 1) == "1/1 CardInsufficientMemory"
