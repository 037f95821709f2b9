"""Where pods go, and how soon, with the real kube-scheduler in front of the extender."""

import pytest
from cluster.rig.cluster import NODES
from cluster.rig.manifests import gpu_pod
from cluster.rig.pods import assert_has_own_grant

pytestmark = pytest.mark.usefixtures("release")


def test_forty_pods_created_at_once_for_one_node_all_run_with_their_own_grants(cluster, space):
    sizes = [600 + 16 * number for number in range(40)]
    began = cluster.clock()
    pods = space.create_at_once([gpu_pod(f"p{size}", size, node="node1") for size in sizes])
    for each, size in zip(pods, sizes, strict=True):
        assert_has_own_grant(each.wait_running(), size)
    assert cluster.clock() - began < 60


def test_a_pod_that_does_not_fit_says_why_and_starts_when_room_appears(cluster, space):
    holder = space.start(gpu_pod("holder", 20000, cards=2, node="node1"))
    waiter = space.create(gpu_pod("waiter", 8000, node="node1"))
    assert "2/2 CardInsufficientMemory" in waiter.wait_unschedulable()

    def events():
        found = cluster.get(f"{space.path}/events?fieldSelector=involvedObject.name=waiter")
        return {event["reason"]: event["message"] for event in found["items"]}

    waiter.wait(lambda: "FilteringFailed" in events(), "to have an event")
    assert "CardInsufficientMemory(node1)" in events()["FilteringFailed"]

    holder.delete()
    room_appeared = holder.wait_gone()
    assert waiter.wait_started() - room_appeared < 2
    assert_has_own_grant(waiter, 8000)


def preferring(node):
    term = {
        "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]
    }
    preferred = [{"weight": 100, "preference": term}]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}


def test_soft_affinity_counts(space):
    # Binpack alone would send each pod after the first to the node that the first took.
    for number, node in enumerate(("node2", "node1", "node2", "node1")):
        each = space.create(gpu_pod(f"p{number}", 1000, affinity=preferring(node)))
        assert each.wait_bound() == node


@pytest.mark.parametrize(("policy", "counts"), [("binpack", [0, 8]), ("spread", [4, 4])])
def test_the_node_policy_holds_in_a_burst(space, policy, counts):
    annotations = {"hami.io/node-scheduler-policy": policy}
    manifests = [gpu_pod(f"p{number}", 4000, annotations=annotations) for number in range(8)]
    nodes = [each.wait_bound() for each in space.create_at_once(manifests)]
    assert sorted(nodes.count(node) for node in NODES) == counts
