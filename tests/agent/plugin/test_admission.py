"""Which container the kubelet is asking about, and whether it may have its assignment."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from agent.plugin.kubelet import Rejected
from agent.plugin.node import ALLOCATED, Container
from harness import wait_until

LOCK = "hami.io/mutex.lock"


@pytest.fixture
def node(node):
    return node.start()


def memory(allocation):
    return int(allocation.env["CUDA_DEVICE_MEMORY_LIMIT_0"].removesuffix("m"))


def test_pods_admitted_in_another_order_than_they_were_bound_get_their_own_grants(node):
    pods = [node.bind(f"pod-{n}", Container(memory=1000 + n, cards=[n % 2])) for n in range(12)]
    for number in random.Random(1).sample(range(12), 12):
        allocation = node.kubelet.admit(pods[number])["main"]
        assert memory(allocation) == 1000 + number
        assert allocation.env["NVIDIA_VISIBLE_DEVICES"] == node.uuid(number % 2)
    for pod in pods:
        assert node.api.get(f"{node.pods}/{pod['metadata']['name']}") == pod, "it was written to"


def test_each_container_of_a_pod_gets_its_own_grant(node):
    only_init = node.bind("first", Container("fetch", 900, role="init"), Container(cards=[]))
    assert memory(node.kubelet.admit(only_init)["fetch"]) == 900
    pod = node.bind(
        "second",
        Container("plain-init", cards=[], role="init"),
        Container("warm", 1001, role="init"),
        Container("proxy", 1002, role="sidecar"),
        Container("convert", 1003, role="init"),
        Container("plain", cards=[]),
        Container("train", 1004, cards=[1, 0]),
        Container("serve", 1005),
    )
    got = {name: memory(each) for name, each in node.kubelet.admit(pod).items()}
    assert got == {"warm": 1001, "proxy": 1002, "convert": 1003, "train": 1004, "serve": 1005}


def test_two_containers_with_the_same_device_id_stay_apart(node):
    first = node.admit("first", memory=1001)
    node.kubelet.take(node.bind("second", Container(memory=1002)))
    second = node.kubelet.allocate(first.ids)
    assert memory(second) == 1002
    assert second.mounts["/etc/aliquot"] != first.mounts["/etc/aliquot"]


def test_finished_and_deleted_pods_that_the_kubelet_still_lists_are_passed_over(node):
    for name in ("failed", "succeeded", "deleted"):
        node.kubelet.take(node.bind(name))
    node.set_phase("failed", "Failed")
    node.set_phase("succeeded", "Succeeded")
    node.api.delete(f"{node.pods}/deleted")
    assert memory(node.admit("new", memory=1234)) == 1234


def test_a_terminating_pod_is_answered_for_itself(node):
    pod = node.bind("leaving", Container(memory=1234))
    node.api.delete(f"{node.pods}/leaving", grace=30)
    assert memory(node.kubelet.admit(pod)["main"]) == 1234


def test_a_pod_that_was_deleted_by_force_gets_no_other_pods_grant(node):
    node.bind("next")
    pod = node.bind("gone")
    node.api.delete(f"{node.pods}/gone")
    with pytest.raises(Rejected, match="its pod has ended or was deleted"):
        node.kubelet.admit(pod)
    assert node.records() == []


def test_the_answer_waits_until_a_rejected_pod_shows_as_failed(node):
    node.kubelet.take(node.bind("rejected"))
    node.kubelet.take(node.bind("new", Container(memory=1234)))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(node.kubelet.allocate, ["any"])
        wait_until(lambda: node.kubelet.lists >= 2, "a second look")
        assert not answer.done()
        node.set_phase("rejected", "Failed")
        assert memory(answer.result()) == 1234


def test_two_pods_that_cannot_be_told_apart_get_no_guess(node):
    node.kubelet.take(node.bind("one"))
    node.kubelet.take(node.bind("other"))
    with pytest.raises(Rejected, match="could be .*/one/main or .*/other/main"):
        node.kubelet.allocate(["any"])
    assert node.records() == []


def test_the_kubelets_rate_limit_is_waited_out(node):
    node.kubelet.refuse_lists = 3
    node.kubelet.take(node.bind("new", Container(memory=1234)))
    assert memory(node.kubelet.allocate(["any"])) == 1234


def test_a_kubelet_that_died_before_it_noted_the_answer_gets_the_same_again(node):
    pod = node.bind("pod", Container("first", 1001), Container("second", 1002))
    node.kubelet.take(pod)
    lost = node.kubelet.allocate(["any"])
    node.kubelet.stop()
    node.kubelet.start()
    node.wait_for_registration(1)
    again = node.kubelet.admit(pod)
    assert (again["first"].env, again["first"].mounts) == (lost.env, lost.mounts)
    assert memory(again["second"]) == 1002


def test_the_kubelet_is_steered_to_replicas_of_the_assigned_cards(node):
    assert node.admit("one", cards=[1]).ids == [f"{node.uuid(1)}-0"]
    node.kubelet.take(node.bind("two", Container(cards=[0, 1])))
    replicas = list(node.kubelet.devices)
    kept = f"{node.uuid(0)}-7"
    assert node.kubelet.prefer(replicas, 2, [kept]) == [kept, f"{node.uuid(1)}-0"]
    assert node.kubelet.prefer(replicas, 1, [kept]) == [kept]
    assert node.kubelet.prefer(replicas[:10], 2) == [f"{node.uuid(0)}-0"]


@pytest.mark.parametrize(
    ("full", "last", "short"),
    [
        ({"memory": 24000}, {"memory": 576}, "24576 MiB, other pods hold 24576"),
        ({"cores": 70}, {"cores": 30}, "100 percent of compute, other pods hold 100"),
    ],
)
def test_a_card_can_be_filled_but_not_overbooked(node, full, last, short):
    node.admit("full", **full)
    node.admit("last", **last)
    one_more = dict.fromkeys(last, 1)
    with pytest.raises(Rejected, match=f"{node.uuid(0)} would be overbooked: of its {short}"):
        node.admit("over", **one_more)
    assert len(node.records()) == len(node.tenants()) == 2
    node.set_phase("over", "Failed")
    node.admit("elsewhere", cards=[1], **one_more)

    node.api.delete(f"{node.pods}/last", grace=30)
    with pytest.raises(Rejected, match="overbooked"):
        node.admit("early", **one_more)
    node.set_phase("early", "Failed")
    node.api.delete(f"{node.pods}/last")
    node.admit("after", **last)


def test_a_card_takes_no_more_containers_than_it_has_slots(node):
    containers = [Container(f"c{number}") for number in range(10)]
    node.kubelet.admit(node.bind("ten", *containers))
    with pytest.raises(Rejected, match="of its 10 slots, other pods hold 10"):
        node.admit("eleventh")


def test_only_admitted_pods_count_and_init_containers_only_until_they_are_done(node):
    node.bind("not-admitted", Container(memory=24576))
    node.kubelet.admit(node.bind("job", Container("load", 20000, role="init"), Container()))
    with pytest.raises(Rejected, match="other pods hold 20000"):
        node.admit("early", memory=10000)
    node.set_phase("early", "Failed")
    done = {"name": "load", "image": "none", "state": {"terminated": {"exitCode": 0}}}
    node.api.patch(f"{node.pods}/job/status", {"status": {"initContainerStatuses": [done]}})
    node.admit("after", memory=24576 - 1024)


def test_a_pod_that_another_plugin_started_keeps_its_booking(node):
    node.kubelet.note(node.bind("older", Container(memory=24000)), "main", ["any"])
    with pytest.raises(Rejected, match="other pods hold 24000"):
        node.admit("new")


@pytest.mark.parametrize("forged", ["", "junk"])
def test_a_running_pod_holds_what_it_was_given_whatever_its_annotation_says_now(node, forged):
    node.admit("running", memory=24000)
    node.api.patch(f"{node.pods}/running", {"metadata": {"annotations": {ALLOCATED: forged}}})
    with pytest.raises(Rejected, match="other pods hold 24000"):
        node.admit("new")


def test_an_assignment_that_cannot_be_honoured_is_refused_with_the_cause(node):
    card, other = node.uuid(0), node.uuid(1)
    causes = {
        None: "must be placed by Aliquot's scheduler",
        "junk": f"{ALLOCATED}: .* must have 4 fields",
        "GPU-elsewhere,NVIDIA,1024,0:;": "GPU-elsewhere is not a card that this node offers",
        f"{card},NVIDIA,0,0:;": "no memory",
        f"{card},NVIDIA,1,101:;": "over 100 percent",
        f"{card},NVIDIA,1,0:{card},NVIDIA,1,0:;": "twice",
        f"{card},NVIDIA,1,0:{other},NVIDIA,1,0:;": "asks for 1 of .*, but is assigned 2",
    }
    for number, (booking, cause) in enumerate(causes.items()):
        with pytest.raises(Rejected, match=f"refused {node.namespace}/p{number}/main: .*{cause}"):
            node.kubelet.admit(node.bind(f"p{number}", annotations={ALLOCATED: booking}))
        node.set_phase(f"p{number}", "Failed")
    assert node.records() == node.tenants() == []


class TestBesideHami:
    def bind_as_hami(self, node, name, *containers, holder=None):
        lock = f"2026-01-02T15:04:05Z,{node.namespace},{holder or name}"
        node.api.patch(node.path, {"metadata": {"annotations": {LOCK: lock}}})
        marks = {"hami.io/bind-phase": "allocating", "hami.io/vgpu-devices-to-allocate": "all"}
        return node.bind(name, *containers, annotations=marks)

    def phase(self, node, name):
        return node.api.get(f"{node.pods}/{name}")["metadata"]["annotations"]["hami.io/bind-phase"]

    def test_the_lock_is_released_after_the_last_container_or_a_failure(self, node):
        node.agent.kill()
        node.start("--beside-hami")
        pod = self.bind_as_hami(node, "good", Container("first"), Container("second"))
        node.kubelet.take(pod)
        node.kubelet.serve(pod, "first", 1)
        assert self.phase(node, "good") == "allocating" and LOCK in node.annotations()
        node.kubelet.serve(pod, "second", 1)
        assert self.phase(node, "good") == "success" and LOCK not in node.annotations()

        node.kubelet.admit(self.bind_as_hami(node, "late", holder="another"))
        assert node.annotations()[LOCK].endswith(",another")

        with pytest.raises(Rejected, match="overbooked"):
            node.kubelet.admit(self.bind_as_hami(node, "bad", Container(memory=30000)))
        assert self.phase(node, "bad") == "failed" and LOCK not in node.annotations()

    def test_without_the_flag_nothing_is_written(self, node):
        node.kubelet.admit(self.bind_as_hami(node, "pod"))
        assert self.phase(node, "pod") == "allocating" and LOCK in node.annotations()


@pytest.mark.parametrize("state", [{"running": {}}, {"terminated": {"exitCode": 0}}], ids=str)
def test_a_container_that_the_kubelet_has_forgotten_is_not_taken_for_a_new_one(node, state):
    node.stop()
    node.start("--drain-timeout=600").admit("old", memory=1000)
    status = {"name": "main", "state": state, "image": "none", "imageID": ""}
    running = {"phase": "Running", "containerStatuses": [status]}
    node.api.patch(f"{node.pods}/old/status", {"status": running})
    before = node.kubelet.registrations
    node.kubelet.stop()
    node.kubelet.lose_checkpoint()
    node.kubelet.start()
    node.wait_for_registration(before)

    assert node.puppet(node.admit("new", memory=1234)).open().total() == 1234 << 20
    node.stop()  # Without waiting for the old one to be served.
