"""Which waiting pods are woken. No kube-scheduler runs, so none asks again by itself."""

from harness import wait_until
from harness.gpu_cluster import await_verdict, known_node
from harness.scheduler import AGENT, agent_state

WOKEN = "aliquot.io/woken"


def turn_away(scheduler, cluster, node, name, **options):
    assert scheduler.filter(cluster.add_pod(name, **options), [node])["NodeNames"] == []


def woken(cluster):
    """In the order of their waking."""
    pods = [pod["metadata"] for pod in cluster.api.get(cluster.pods)["items"]]
    times = {pod["name"]: pod.get("annotations", {}).get(WOKEN) for pod in pods}
    return sorted(filter(times.get, times), key=times.get)


def test_room_wakes_the_pods_that_fit_it_one_after_another(scheduler, cluster):
    node = known_node(scheduler, cluster)
    cluster.add_booked("staying", node, 4000)
    cluster.add_booked("leaving", node, 6000)
    await_verdict(scheduler, cluster, node, "1/1 CardInsufficientMemory", memory=1)
    turn_away(scheduler, cluster, node, "too-large", memory=6001)
    turn_away(scheduler, cluster, node, "elsewhere", memory=6000, nodeSelector={"pool": "b"})
    turn_away(scheduler, cluster, node, "older", memory=6000)
    turn_away(scheduler, cluster, node, "newer", memory=6000)
    cluster.delete("leaving")

    # The first never comes for the room, so it is offered to the second.
    wait_until(lambda: "newer" in woken(cluster), "the second pod to be woken")
    assert woken(cluster) == ["older", "newer"]


def test_a_new_node_wakes_a_pod(scheduler, cluster):
    turn_away(scheduler, cluster, known_node(scheduler, cluster), "job", memory=20_000)
    cluster.add_node("large", memory=20_000)
    assert wait_until(lambda: woken(cluster)) == ["job"]


def test_quota_that_is_freed_on_another_node_wakes_a_pod(scheduler, cluster):
    small = known_node(scheduler, cluster, "small", memory=4000)
    large = known_node(scheduler, cluster, "large")
    cluster.add_booked("tenant", small, 4000)
    cluster.set_quota("gpu", hard={"limits.nvidia.com/gpumem": "8000"})
    await_verdict(scheduler, cluster, large, "1/1 ResourceQuotaNotFit", memory=6000)
    turn_away(scheduler, cluster, large, "job", memory=6000)
    cluster.delete("tenant")
    assert wait_until(lambda: woken(cluster)) == ["job"]


def test_an_agent_that_returns_wakes_a_pod(scheduler, cluster):
    node = cluster.add_node("node", agent=agent_state("draining"))
    await_verdict(scheduler, cluster, node, "agent is draining", memory=1)
    turn_away(scheduler, cluster, node, "job", memory=6000)
    cluster.annotate(node, {AGENT: agent_state()})
    assert wait_until(lambda: woken(cluster)) == ["job"]
