"""A cluster as it is after scheduling, and what its agents say, for the tools that show one."""

import json

from harness import MiB
from harness.scheduler import ALLOCATED, NODES, REGISTER, agent_state, gpu_node


def container(name="main", env=None, **fields):
    """Amounts are given as gpu=1 or gpumem_percentage=50, and `env` as a dictionary."""
    amounts = [key for key in fields if key.startswith("gpu") or key == "priority"]
    limits = {f"nvidia.com/{key.replace('_', '-')}": str(fields.pop(key)) for key in amounts}
    variables = [
        {"name": key, **(value if isinstance(value, dict) else {"value": value})}
        for key, value in (env or {}).items()
    ]
    made = {"name": name, "image": "none", "resources": {"limits": limits}, "env": variables}
    return made | fields


def use(card, mib, percent, **more):
    return {"uuid": card, "memory_used_bytes": mib * MiB, "compute_used_percent": percent, **more}


def usage(cards, tenants=(), **more):
    """An agent's /usage. `cards` are uses, and `tenants` pairs of a pod's UID and a use."""
    tenants = [{"uid": uid, "container": "main", "cards": [card]} for uid, card in tenants]
    return {"version": 1, "cards": cards, "tenants": tenants, **more}


def turned_away(message):
    """The status that kube-scheduler gives a pod that it cannot place."""
    return {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}


class Scene:
    """It has the server's nodes to itself. Cards have 10240 MiB and 4 slots: a-0, a-1 on node a."""

    # The first three bytes of the agents' addresses.
    NETWORK = "127.0.0"

    def __init__(self, server):
        self.server = server
        self.namespaces, self.addresses = [], {}
        self.team, self.system = self.new_namespace(), self.new_namespace()

    def __enter__(self):
        self.server.delete(NODES)
        return self

    def __exit__(self, *_):
        self.server.delete(NODES)
        for name in self.namespaces:
            self.server.delete(self.path("pods", name))
            self.server.delete(self.path("resourcequotas", name))

    def new_namespace(self):
        self.namespaces.append(self.server.new_namespace())
        return self.namespaces[-1]

    def path(self, resource, namespace=None):
        return f"/api/v1/namespaces/{namespace or self.team}/{resource}"

    def node(self, name, cards=1, card=(), agent=(), spec=(), annotations=(), count=None):
        """`card` changes what each registers. With `agent=None`, HAMi's plugin serves it."""
        state = agent is not None and agent_state(pod=f"{self.system}/agent-{name}", **dict(agent))
        node = gpu_node(name, cards, memory=10240, slots=4, agent=state) | {"spec": dict(spec)}
        written = node["metadata"]["annotations"]
        written[REGISTER] = json.dumps(
            [each | dict(card) for each in json.loads(written[REGISTER])]
        )
        written.update(annotations)
        if count:
            node["status"]["allocatable"][count] = "4"
        if state:
            self._agent(name)
        self.server.create(NODES, node)

    def pod(self, name, *containers, namespace=None, annotations=(), status=None, **spec):
        spec = {"schedulerName": "aliquot-scheduler", "containers": containers, **spec}
        pods = self.path("pods", namespace)
        metadata = {"name": name, "annotations": dict(annotations)}
        made = self.server.create(pods, {"metadata": metadata, "spec": spec})
        if status:
            self.server.patch(f"{pods}/{name}/status", {"status": status})
        return made["metadata"]["uid"]

    def book(self, name, card, memory, cores=0, **more):
        booking = {ALLOCATED: f"{card},NVIDIA,{memory},{cores}:;"}
        main = container(gpu=1, gpumem=memory, gpucores=cores)
        return self.pod(name, main, annotations=booking, nodeName=card.rpartition("-")[0], **more)

    def quota(self, name, **hard):
        """As in quota("team", gpumem=4096)."""
        spec = {"hard": {f"limits.nvidia.com/{key}": str(hard[key]) for key in hard}}
        self.server.create(self.path("resourcequotas"), {"metadata": {"name": name}, "spec": spec})

    def _agent(self, node):
        address = self.addresses[node] = f"{self.NETWORK}.{len(self.addresses) + 1}"
        agent = container(ports=[{"name": "metrics", "containerPort": 9999}])
        status = {"podIP": address, "podIPs": [{"ip": address}]}
        self.pod(f"agent-{node}", agent, namespace=self.system, nodeName=node, status=status)
