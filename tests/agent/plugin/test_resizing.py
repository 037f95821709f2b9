"""The agent's half of a resize. The tests book and settle, as a scheduler would."""

import contextlib
import fcntl
import json
import math
import re
import secrets
import signal
from pathlib import Path

import pytest
from agent.plugin.kubelet import Rejected
from agent.plugin.node import ALLOCATED, Container, grant_of
from harness import GiB, MiB, wait_until

STATUS, ANSWERS = "aliquot.io/resize-status", "aliquot.io/resizes"


class Resize:
    """Of one container, booked as it is made."""

    def __init__(self, node, pod, container="main", charge=True, **amounts):
        self.node, self.path = node, f"{node.pods}/{pod}"
        stored = node.api.get(self.path)
        self.uid = stored["metadata"]["uid"]
        names = [
            c["name"]
            for key in ("initContainers", "containers")
            for c in stored["spec"].get(key, ())
        ]
        self.entries = stored["metadata"]["annotations"][ALLOCATED].split(";")
        self.position = names.index(container)
        slices = [each.split(",") for each in self.entries[self.position].split(":") if each]
        previous = {s[0]: {"memoryMiB": int(s[2]), "compute": int(s[3])} for s in slices}
        target = {uuid: old | amounts for uuid, old in previous.items()}
        self.status = {"version": 1, "id": secrets.token_hex(4), "container": container}
        self.status |= {"target": target, "previous": previous}
        larger = {
            uuid: {key: max(old[key], target[uuid][key]) for key in old}
            for uuid, old in previous.items()
        }
        self._write("booked", larger if charge else previous)

    def answer(self):
        said = json.loads(self.node.annotations().get(ANSWERS, "{}")).get("pods", {}).get(self.uid)
        return said if said and said["id"] == self.status["id"] else None

    def wait(self):
        """The reason of a refusal, or "applied"."""
        answer = wait_until(self.answer, "the agent's answer")
        return answer.get("reason", answer["state"])

    def settle(self):
        outcome = self.wait()
        state, amounts = ("done", "target") if outcome == "applied" else ("refused", "previous")
        self._write(state, self.status[amounts])
        return outcome

    def _write(self, state, cards):
        self.entries[self.position] = "".join(
            f"{uuid},NVIDIA,{each['memoryMiB']},{each['compute']}:" for uuid, each in cards.items()
        )
        status = json.dumps(self.status | {"state": state})
        annotations = {ALLOCATED: ";".join(self.entries), STATUS: status}
        self.node.api.patch(self.path, {"metadata": {"annotations": annotations}})


def resize(node, pod, **amounts):
    return Resize(node, pod, **amounts).settle()


def amounts(allocation):
    """The MiB and the percent of each card in the container's grant."""
    cards = re.findall(r"memory=(\d+) compute=(\d+)", "\n".join(grant_of(allocation)))
    return [(int(memory) >> 20, int(compute)) for memory, compute in cards]


def wait_for_a_round(node):
    """After it, the agent has seen each resize that was booked before."""
    name = f"marker-{secrets.token_hex(2)}"
    node.admit(name, memory=1, cards=[1])
    assert resize(node, name, memoryMiB=2) == "applied"


def test_a_running_process_gets_the_larger_limit_and_is_held_to_the_smaller(node):
    allocation = node.start().admit("pod", memory=2048, cores=20)
    process = node.puppet(allocation).open()
    assert not process.can_alloc(3 * GiB)
    assert resize(node, "pod", memoryMiB=8192, compute=50) == "applied"
    assert (process.total(), amounts(allocation)) == (8 * GiB, [(8192, 50)])
    process.alloc(3 * GiB)

    assert "it holds 3" in resize(node, "pod", memoryMiB=2048, compute=60)
    assert (process.total(), amounts(allocation)) == (8 * GiB, [(8192, 50)])
    assert resize(node, "pod", memoryMiB=4096) == "applied"
    assert not process.can_alloc(GiB)

    process.kill()
    assert node.puppet(allocation).open().total() == 4 * GiB, "a restarted container"
    wait_until(lambda: ANSWERS not in node.annotations(), "the answers to go")
    node.reboot()
    node.start()
    assert amounts(allocation) == [(4096, 50)]


def test_only_the_named_container_changes_and_on_each_of_its_cards(node):
    node.start()
    containers = [
        Container("load", 1001, role="init"),
        Container("proxy", 1002, role="sidecar"),
        Container("plain", cards=[]),
        Container("main", 1003, cards=[1, 0]),
    ]
    booking = f"{node.uuid(0)},NVIDIA,1001,0:;{node.uuid(0)},NVIDIA,1002,0:;;"
    booking += f"{node.uuid(1)},NVIDIA,1003,0:{node.uuid(0)},NVIDIA,1004,0:;"
    got = node.kubelet.admit(node.bind("pod", *containers, annotations={ALLOCATED: booking}))
    assert resize(node, "pod", compute=10) == "applied"
    assert resize(node, "pod", container="proxy", memoryMiB=2002) == "applied"
    # It ends before `main` starts, so only the sidecar could be in its way, and that starts later.
    assert resize(node, "pod", container="load", memoryMiB=24576) == "applied"
    assert {name: amounts(each) for name, each in got.items()} == {
        "load": [(24576, 0)],
        "proxy": [(2002, 0)],
        "main": [(1003, 10), (1004, 10)],
    }


def test_growth_is_refused_unless_the_card_has_room_and_the_pod_is_charged(node):
    node.start().admit("other", memory=20000, cores=70)
    allocation = node.admit("pod", memory=1000, cores=10)
    assert "24576 MiB, other pods hold 20000" in resize(node, "pod", memoryMiB=4577)
    assert "percent of compute, other pods hold 70" in resize(node, "pod", compute=31)
    assert "does not book that much" in resize(node, "pod", memoryMiB=2000, charge=False)
    assert amounts(allocation) == [(1000, 10)]
    assert resize(node, "pod", memoryMiB=4576, compute=30) == "applied"


def test_admission_counts_what_was_granted_while_a_resize_is_unsettled(node):
    node.start().admit("pod", memory=20000)
    assert Resize(node, "pod", memoryMiB=10000).wait() == "applied"
    node.admit("beside", memory=4000)
    assert Resize(node, "beside", memoryMiB=14000).wait() == "applied"
    with pytest.raises(Rejected, match="other pods hold 24000"):
        node.admit("over", memory=577)


def test_a_pod_is_admitted_at_its_previous_size_and_then_resized(node):
    node.start().admit("other", memory=20000)
    fits, too_large = (node.bind(name, Container(memory=1000)) for name in ("fits", "too-large"))
    growth, excess = Resize(node, "fits", memoryMiB=2000), Resize(node, "too-large", memoryMiB=9000)
    wait_for_a_round(node)
    assert growth.answer() is None
    assert amounts(node.kubelet.admit(too_large)["main"]) == [(1000, 0)]
    assert "would be overbooked" in excess.wait()

    node.kubelet.take(fits)
    lost = node.kubelet.allocate(["any"])
    assert growth.wait() == "applied"
    node.kubelet.admit(fits)  # As a kubelet does that died before it noted the answer.
    assert amounts(lost) == [(2000, 0)]


@pytest.mark.parametrize("point", ["grant-lowered", "record-resized", "resize-applied"])
def test_an_agent_that_is_killed_finishes_the_resize_after_its_restart(node, point):
    allocation = node.start(env={"ALIQUOT_CRASH_AT": point}).admit("pod", memory=4096, cores=10)
    change = Resize(node, "pod", memoryMiB=2048, compute=30)
    assert node.agent.wait() == -signal.SIGKILL
    node.start()
    assert (change.settle(), amounts(allocation)) == ("applied", [(2048, 30)])


def test_a_grant_that_a_killed_agent_lowered_comes_back_with_a_refusal(node):
    node.start(env={"ALIQUOT_CRASH_AT": "grant-lowered"})
    allocation = node.admit("pod", memory=4096, cores=10)
    change = Resize(node, "pod", memoryMiB=2048, compute=30)
    assert node.agent.wait() == -signal.SIGKILL
    node.kubelet.note(node.bind("other", Container(cores=80)), "main", ["any"])
    node.start()
    assert "would be overbooked" in change.settle()
    assert amounts(allocation) == [(4096, 10)]


def test_a_refusal_outlasts_the_agent_though_its_cause_is_gone(node):
    node.start().admit("other", memory=20000)
    allocation = node.admit("pod", memory=1000)
    change = Resize(node, "pod", memoryMiB=9000)
    reason = change.wait()
    node.agent.kill()
    node.api.delete(f"{node.pods}/other")
    wait_for_a_round(node.start())
    assert (change.wait(), amounts(allocation)) == (reason, [(1000, 0)])


def test_a_resize_waits_for_whoever_controls_the_tenant_and_leaves_it_swapped(node):
    allocation = node.start().admit("pod", memory=4096)
    node.puppet(allocation).open().alloc(3 * GiB)
    assert node.machine.aliquot("pause", "--swap", "pod").returncode == 0
    assert "it holds 3" in resize(node, "pod", memoryMiB=2048), "it must fit when it comes back"
    with (Path(allocation.mounts["/etc/aliquot"].source) / "control").open("r+") as control:
        fcntl.lockf(control, fcntl.LOCK_EX)
        change = Resize(node, "pod", memoryMiB=8192)
        wait_for_a_round(node)
        assert change.answer() is None
    assert (change.settle(), amounts(allocation)) == ("applied", [(8192, 0)])
    assert "state swapped" in grant_of(allocation)


def test_a_container_that_has_no_grant_is_refused(node):
    node.start(f"--unenforced-namespaces={node.namespace}").admit("free")
    assert "its limits are not enforced" in resize(node, "free", memoryMiB=2048)
    node.kubelet.note(node.bind("older"), "main", ["any"])
    assert "another device plugin" in resize(node, "older", memoryMiB=2048)


def test_a_mig_instance_is_refused(mig_node):
    mig_node.start_dynamic()
    mig_node.admit_instances("pod", ("1g.5gb", 0))
    assert resize(mig_node, "pod", memoryMiB=2048) == "a MIG instance cannot be resized"


def admit_swappable(node, name, *containers):
    pod = node.bind(name, *containers, annotations={"aliquot.io/booked-swappable": "true"})
    return node.kubelet.admit(pod)


@contextlib.contextmanager
def rejected(node, name, reason):
    with pytest.raises(Rejected, match=reason):
        yield
    node.set_phase(name, "Failed")


def test_swappable_containers_need_only_fit_one_at_a_time_beside_the_fixed(node):
    node.start().admit("fixed", memory=4000)
    got = admit_swappable(node, "two", Container("a", 20000, 40), Container("b", 20000, 40))
    assert all("x-swappable yes" in grant_of(each) for each in got.values())
    with rejected(node, "large", "other pods hold 4000, and this one is assigned 20577"):
        admit_swappable(node, "large", Container(memory=20577))
    with rejected(node, "busy", "percent of compute, other pods hold 80"):
        admit_swappable(node, "busy", Container(cores=21))
    with rejected(node, "wishful", "the largest swappable container needs 20000"):
        wish = {"aliquot.io/swappable": "true"}
        node.kubelet.admit(node.bind("wishful", Container(memory=577), annotations=wish))

    assert "largest swappable" in resize(node, "fixed", memoryMiB=4577)
    assert "would be overbooked" in resize(node, "two", container="a", memoryMiB=20577)
    assert resize(node, "two", container="a", memoryMiB=20576) == "applied"
    assert "x-swappable yes" in grant_of(got["a"])


def test_a_parked_container_is_resized_and_wakes_to_its_new_limit(node):
    node.start("--min-residency=0").admit("fixed", memory=18432)  # It leaves room for one.
    first, second = (admit_swappable(node, name, Container(memory=4096))["main"] for name in "ab")
    sleeper = node.puppet(first).open()
    sleeper.alloc(3 * GiB)
    node.puppet(second).open().alloc(3 * GiB)
    assert "x-parked yes" in grant_of(first)
    assert "it holds 3590" in resize(node, "a", memoryMiB=2048)
    assert resize(node, "a", memoryMiB=5120) == "applied"
    assert "x-parked yes" in grant_of(first)
    sleeper.alloc(GiB)
    assert sleeper.total() == 5 * GiB


def test_memory_that_cannot_be_parked_is_published_and_promised_to_no_fixed_pod(node):
    def published():
        return json.loads(node.annotations()["aliquot.io/agent"]).get("pinnedMiB", {})

    node.start().admit("fixed", memory=1000)
    held = 0
    for name in ("a", "b"):
        process = node.puppet(admit_swappable(node, name, Container(memory=8192))["main"]).open()
        process.alloc(6 * GiB + 2 * MiB)
        held += process.used() // MiB
    assert published() == {}
    for name in ("a", "b"):
        assert node.machine.aliquot("pause", name).returncode == 0
    rounded = {node.uuid(0): math.ceil(held / 128) * 128}
    wait_until(lambda: published() == rounded, "the pinned memory")

    with rejected(node, "over", f"cannot be parked now hold {held},"):
        node.admit("over", memory=24576 - 1000 - held + 1)
    assert "cannot be parked now" in resize(node, "fixed", memoryMiB=24576 - held + 1)
    assert node.machine.aliquot("resume", "a").returncode == 0
    assert resize(node, "fixed", memoryMiB=24576 - 8192) == "applied"


def test_a_swappable_pod_whose_limits_are_off_counts_as_fixed(node):
    node.start(f"--unenforced-namespaces={node.namespace}")
    admit_swappable(node, "first", Container(memory=20000))
    with rejected(node, "second", "other pods hold 20000"):
        admit_swappable(node, "second", Container(memory=20000))
