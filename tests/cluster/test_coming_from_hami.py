"""A running cluster moves from HAMi, one node after the other, as docs/migration.md describes."""

from cluster.rig import hami
from cluster.rig.cluster import NODES, PATIENCE
from cluster.rig.manifests import gpu_pod
from cluster.rig.pods import assert_has_own_grant
from cluster.rig.release import SCHEDULER_NAME
from harness import wait_until

POOL = {"pool": "moved"}


def is_hamis(pod):
    return pod.wait_running().shell(f"echo ${hami.MARK}") == "hami"


def test_one_pool_moves_and_then_the_rest(cluster, any_release, space):
    any_release.uninstall()
    with hami.Hami(cluster, space) as stand_in:
        # Each takes most of its node's first card.
        old = space.create_at_once([gpu_pod(f"old-{node}", 20001, node=node) for node in NODES])
        assert all(map(is_hamis, old))

        stand_in.leave("node1")
        cluster.label("node1", POOL)
        beside = ("besideHami.enabled=true", "besideHami.nodeSelector.pool=moved")
        any_release.apply(*beside, nodes=["node1"])

        moved = space.start(gpu_pod("moved", 20001, nodeSelector=POOL))
        assert (moved.node, moved.object["spec"]["schedulerName"]) == ("node1", SCHEDULER_NAME)
        assert moved.cards() != old[0].cards()
        assert_has_own_grant(moved, 20001)
        surplus = space.create(gpu_pod("surplus", 20001, nodeSelector=POOL))
        assert "2/2 CardInsufficientMemory" in surplus.wait_unschedulable()

        other = space.create(gpu_pod("other", 1001))
        assert is_hamis(other)
        assert (other.node, other.object["spec"]["schedulerName"]) == ("node2", hami.SCHEDULER)

        # Its node's plugin is still HAMi's, and HAMi may book no more.
        any_release.begin()
        wait_until(lambda: not stand_in.may_book(other), "the policy to change", PATIENCE)
        named = gpu_pod("named", 20001, node="node2", schedulerName=hami.SCHEDULER)
        any_release.wait_for_schedulers()
        named = space.create(named)
        named.wait(lambda: "agent is waiting" in named.complaint, "to wait for the agent")

    any_release.wait_ready()
    assert named.wait_running().cards() != old[1].cards()
    assert_has_own_grant(named, 20001)
    assert all(map(is_hamis, old))
    assert [each.restarts for each in old] == [0, 0]

    assert not surplus.node
    old[0].delete()
    assert surplus.wait_running().cards() == old[0].cards()
    assert_has_own_grant(surplus, 20001)
