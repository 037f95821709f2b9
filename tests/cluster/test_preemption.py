"""An urgent pod takes the place of the cheapest pod that can make room for it on a card."""

import pytest
from cluster.rig.manifests import gpu_pod
from cluster.rig.pods import Witness, assert_has_own_grant
from harness import MiB, wait_until

pytestmark = pytest.mark.usefixtures("release")

CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"


@pytest.fixture
def urgent(cluster, space):
    """The name of a priority class."""
    cluster.create(CLASSES, {"metadata": {"name": space.name}, "value": 1000})
    probe = gpu_pod("probe", 1, priorityClassName=space.name)
    wait_until(lambda: not space.refusal(probe), "the priority class")
    yield space.name
    cluster.delete(f"{CLASSES}/{space.name}")


def test_the_victims_room_goes_to_the_urgent_pod_and_not_to_its_replacement(cluster, space, urgent):
    bystander = Witness(space.create(gpu_pod("bystander", Witness.MEMORY, node="node1")))
    (card,) = bystander.pod.cards()
    on_card = {"node": "node1", "annotations": {"nvidia.com/use-gpuuuid": card}}
    # It takes both cards, so that its replacement needs the room too.
    space.keep_running(gpu_pod("batch", 20_000, cards=2, node="node1"))

    def batch():
        return [each for each in space.pods() if each.name.startswith("batch-")]

    (victim,) = wait_until(batch, "the ReplicaSet's pod")
    victim.wait_running().puppet().open(victim.cards().index(card)).alloc(18_000 * MiB)

    winner = space.create(gpu_pod("urgent", 16_000, priorityClassName=urgent, **on_card))
    victim.wait_gone()
    assert winner.wait_running().cards() == [card]
    assert_has_own_grant(winner, 16_000)
    bystander.assert_undisturbed()

    (replacement,) = wait_until(batch, "the replacement")
    assert "CardInsufficientMemory" in replacement.wait_unschedulable()

    def told():
        events = cluster.get(f"{space.path}/events")["items"]
        return {(event["involvedObject"]["name"], event["reason"]) for event in events}

    wait_until(lambda: {("urgent", "Preempting"), (victim.name, "Preempted")} <= told(), "events")
