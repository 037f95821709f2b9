"""The node's annotations, labels and events, on a real API server."""

import json
import time

import pytest
from agent.cards.rig import Rig, set_conditions
from harness import GiB, wait_until
from harness.kubernetes import tool

pytestmark = pytest.mark.sim_only

AGENT = "aliquot.io/agent"
REGISTER = "hami.io/node-nvidia-register"
SCORE = "hami.io/node-nvidia-score"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


class Node:
    """One with an account for its agent, which has just the rights that the docs name."""

    def __init__(self, server, machine, name):
        self.server, self.machine, self.name = server, machine, name
        self.path = f"/api/v1/nodes/{name}"
        self.create()
        server.create(f"{RBAC}/clusterroles", {"metadata": {"name": name}})
        binding = {
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": "agent"}],
        }
        server.create(f"{RBAC}/clusterrolebindings", binding)
        self.kubeconfig = server.write_kubeconfig(server.account_token(name, "agent"))
        self.allow("get", "list", "watch", "patch")

    def create(self):
        self.server.create("/api/v1/nodes", {"metadata": {"name": self.name}})

    def allow(self, *verbs):
        rules = [
            {"apiGroups": [""], "resources": ["nodes"], "verbs": verbs},
            {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
        ]
        self.server.patch(f"{RBAC}/clusterroles/{self.name}", {"rules": rules})
        wait_until(lambda: self._may("patch") == ("patch" in verbs), "the authoriser to catch up")

    def _may(self, verb):
        asked = [tool("kubectl"), "--kubeconfig", self.kubeconfig, "auth", "can-i", verb, "nodes"]
        return self.machine.run(asked).returncode == 0

    def agent(self, env=None):
        rig = Rig(self.machine, env, node=self.name, kubeconfig=self.kubeconfig)
        rig.ask("serve")
        return rig

    def change(self, **metadata):
        self.server.patch(self.path, {"metadata": metadata})

    def annotations(self):
        return self.server.get(self.path)["metadata"].get("annotations", {})

    def read(self, key):
        return json.loads(self.annotations().get(key, "{}"))

    def becomes(self, state, reason=""):
        def met():
            found = self.read(AGENT)
            return found.get("state") == state and reason in found.get("reason", "")

        wait_until(met, f"the state {state}")

    def events(self):
        items = self.server.get(f"/api/v1/events?fieldSelector=involvedObject.name={self.name}")
        return {item["reason"]: item["message"] for item in items["items"]}

    def requests(self, verb):
        """How many the server has had on any node, those that changed nothing included."""
        marks = ("apiserver_request_total{", 'resource="nodes"', f'verb="{verb}"')
        lines = self.server.get("/metrics").splitlines()
        return sum(int(line.split()[-1]) for line in lines if all(mark in line for mark in marks))


@pytest.fixture
def node(api_server, machine, namespace):
    node = Node(api_server, machine, namespace)
    yield node
    api_server.delete(node.path)


def test_cards_links_and_state_are_published_and_others_annotations_kept(machine, node):
    node.change(annotations={"hami.io/device-cordon": "GPU-a"})
    rig = node.agent({"ENABLE_TOPOLOGY_SCORE": "true"})
    node.becomes("serving")
    assert node.read(AGENT) == {"version": 1, "state": "serving", "pod": "system/agent"}
    assert node.read(REGISTER) == rig.offers()
    assert node.read(SCORE)[0] == {"uuid": machine.uuid(0), "score": {machine.uuid(1): 50}}

    rig.ask("drain an upgrade")
    assert rig.ask("stored 20")
    assert node.read(AGENT)["state"] == "draining"
    assert rig.process.finish().returncode == 0
    node.agent()
    node.becomes("serving")
    assert set(node.annotations()) == {AGENT, REGISTER, "hami.io/device-cordon"}


def test_one_change_is_one_write_and_nothing_else_is(machine, node):
    rig = node.agent()
    node.becomes("serving")
    assert rig.ask("stored 20")
    before = node.requests("PATCH")
    for beat in range(20):
        node.change(labels={"beat": str(beat)})
        rig.ask("serve")
        time.sleep(0.02)  # A probe's period.
    set_conditions(machine, "card 1 xid 79")
    wait_until(lambda: "health" not in node.read(REGISTER)[1], "an unhealthy card")
    assert rig.ask("stored 20")
    assert wait_until(lambda: max(node.requests("PATCH") - before - 20, 0)) == 1
    assert "Xid 79" in wait_until(lambda: node.events().get("CardUnhealthy"), "an event")
    assert set(node.events()) == {"DriverFound", "CardUnhealthy"}


def test_a_refused_write_is_repeated(node):
    node.allow("get", "list", "watch")
    rig = node.agent()
    rig.ready()
    rig.logs("cannot patch")
    assert not rig.ask("stored 0")
    node.allow("get", "list", "watch", "patch")
    node.becomes("serving")
    assert node.read(REGISTER) == rig.offers()


def test_annotations_come_back_after_removal_damage_or_a_new_node(node):
    rig = node.agent()
    node.becomes("serving")
    wanted = node.annotations()
    for damage in ({REGISTER: None}, {AGENT: "nonsense"}, {SCORE: "[]"}):
        node.change(annotations=damage)
        wait_until(lambda: node.annotations() == wanted, f"the repair of {damage}")
    rig.logs("restored the annotations")
    node.server.delete(node.path)
    node.create()
    wait_until(lambda: node.annotations() == wanted, "the new node's annotations")


def test_without_a_driver_it_says_why_and_leaves_the_earlier_cards(machine, node):
    earlier = '[{"id":"GPU-a","count":10}]'
    node.change(annotations={REGISTER: earlier})
    set_conditions(machine, "no-driver", "card 0 nvlink 1 1")
    node.agent({"ENABLE_TOPOLOGY_SCORE": "true"})
    node.becomes("waiting", "waiting for NVIDIA's kernel module")
    assert node.annotations()[REGISTER] == earlier
    set_conditions(machine, "card 0 nvlink 1 1")
    node.becomes("serving")
    assert len(node.read(REGISTER)) == 2
    reasons = {"WaitingForDriver", "DriverFound", "AsymmetricGPUP2PLink"}
    wait_until(lambda: set(node.events()) == reasons, "the events")


@pytest.mark.parametrize(
    ("label", "during", "after"),
    [
        ("nvidia.com/gpu.deploy.device-plugin", "paused-for-driver-upgrade", "true"),
        ("nvidia.com/gpu.deploy.operator-validator", "paused-for-driver-upgrade", "true"),
        ("aliquot.io/release-driver", "true", None),
    ],
)
def test_a_label_makes_it_let_go_of_the_driver(node, label, during, after):
    node.change(labels={label: during})
    rig = node.agent()
    for value, state in ((during, "waiting"), (after, "serving"), (during, "waiting")):
        node.change(labels={label: value})
        node.becomes(state, f"{label}={during}" if state == "waiting" else "")
        assert rig.holds_driver() == (state == "serving")


def test_unmanaged_memory_is_published(machine, node):
    machine.puppet().open(1).alloc(GiB)
    node.agent()
    wait_until(lambda: node.read(AGENT).get("unmanagedMiB") == {machine.uuid(1): 1664})
