"""A node whose agent is the DRA driver, with claims as a scheduler leaves them."""

import json
import uuid
from typing import NamedTuple

from agent.dra.kubelet import DRIVER, DraManager, apply, cdi_names
from agent.plugin.node import Node
from harness import wait_until

API = "/apis/resource.k8s.io/v1"


class Share(NamedTuple):
    """One result of an allocation. With no `memory` it has no amounts."""

    request: str = "gpu"
    memory: str | None = "1Gi"
    cores: int = 0
    card: int = 0
    more: dict = {}  # Replaces fields of the result.


def parameters(*requests, source="FromClaim", driver=DRIVER, **values):
    opaque = {"driver": driver, "parameters": values}
    return {"source": source, "requests": list(requests), "opaque": opaque}


def request_named(name):
    """REQUEST/CHOICE is one of firstAvailable."""
    base, _, choice = name.partition("/")
    if choice:
        return {"name": base, "firstAvailable": [{"name": choice, "deviceClassName": DRIVER}]}
    return {"name": base, "exactly": {"deviceClassName": DRIVER}}


class DraNode(Node):
    def __init__(self, machine, api, namespace):
        super().__init__(machine, api, namespace)
        self.manager = DraManager(self.kubelet.folder)
        self.specs = machine.folder / "cdi"
        self.claims = f"{API}/namespaces/{namespace}/resourceclaims"
        self.slice_path = f"{API}/resourceslices/{self.name}-{DRIVER}"

    # The agent

    def command(self, *flags, **settings):
        """It is the device plugin only if `flags` say so, and then the driver only if they do."""
        command = super().command(f"--cdi-spec-dir={self.specs}", *flags, **settings)
        command.remove("--device-plugin")
        return command if "--device-plugin" in flags else [*command, "--dra"]

    def start_driver(self, *flags, **options):
        """Returns once the node takes claims."""
        self.launch(*flags, **options)
        self.manager.register()
        self.wait_for_log(f"offering {DRIVER}")
        return self

    def wait_for_log(self, text):
        def said():
            assert self.agent.poll() is None, self.agent.stderr
            return text in self.agent.stderr

        wait_until(said, f"the agent to say {text!r}")

    # What it leaves to be seen

    def device(self, card):
        return self.machine.uuid(card).lower()

    def slice(self):
        return self.api.find(self.slice_path)

    def wait_for_cards(self, *cards):
        """For the slice to list just these, in this order."""

        def offered():
            found = self.slice()
            names = found and [each["name"] for each in found["spec"]["devices"] or []]
            return names == [self.device(card) for card in cards] and found

        return wait_until(offered, f"a slice with the cards {cards}")

    def leftovers(self):
        files = [*(self.state / "claims").iterdir(), *self.specs.glob("*claim*")]
        return sorted(files) + self.tenants()

    def events(self, name):
        return json.dumps(self.api.get(f"/api/v1/events?fieldSelector=involvedObject.name={name}"))

    # Claims and pods

    def claim(self, name, *shares, config=()):
        shares = shares or [Share()]
        requests = [request_named(each) for each in dict.fromkeys(each.request for each in shares)]
        body = {"metadata": {"name": name}, "spec": {"devices": {"requests": requests}}}
        self.api.create(self.claims, body)
        return self.allocate(name, *shares, config=config)

    def allocate(self, name, *shares, config=()):
        """With no shares, the claim is deallocated."""
        results = []
        for each in shares:
            result = {"request": each.request, "driver": DRIVER, "pool": self.name}
            result["device"] = self.device(each.card)
            if each.memory:
                result["shareID"] = str(uuid.uuid4())
                result["consumedCapacity"] = {"memory": each.memory, "cores": str(each.cores)}
            results.append(result | each.more)
        allocation = {"devices": {"results": results, "config": list(config)}} if shares else None
        return self.set_status(f"{self.claims}/{name}", {"allocation": allocation})

    def set_status(self, path, status):
        return self.api.patch(f"{path}/status", {"status": status})

    def pod(self, name, *claims, init=(), mounts=(), message_path=None, **containers):
        """A container is given as what it uses, each CLAIM or CLAIM/REQUEST.

        `claims` are for one container, "main". `init` names those that are init containers.
        """
        containers = containers or {"main": claims}
        spec = {"nodeName": self.name, "containers": [], "initContainers": []}
        for container, uses in containers.items():
            named = [dict(zip(("name", "request"), each.split("/"), strict=False)) for each in uses]
            entry = {"name": container, "image": "none", "resources": {"claims": named}}
            entry["volumeMounts"] = [{"name": "own", "mountPath": path} for path in mounts]
            entry["terminationMessagePath"] = message_path
            spec["initContainers" if container in init else "containers"].append(entry)
        used = {each.split("/")[0] for uses in containers.values() for each in uses} | set(claims)
        spec["resourceClaims"] = [{"name": each, "resourceClaimName": each} for each in used]
        spec["volumes"] = [{"name": "own", "emptyDir": {}}]
        return self.api.create(self.pods, {"metadata": {"name": name}, "spec": spec})

    def container(self, devices, *requests):
        return apply(self.specs, cdi_names(devices, *requests))

    def prepare(self, name, *shares, config=()):
        """The container of a new pod that has a new claim. Both have that name."""
        claim = self.claim(name, *shares, config=config)
        self.pod(name, name)
        return self.container(self.manager.prepare(claim))

    def claim_named(self, name):
        return self.api.get(f"{self.claims}/{name}")
