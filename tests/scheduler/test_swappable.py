"""Booking pods that may be parked, on a card of 10,000 MiB."""

from harness import wait_until
from harness.gpu_cluster import await_verdict, known_node, rehearse
from harness.scheduler import AGENT, Scheduler, agent_state

WISH = {"aliquot.io/swappable": "true"}
BOOKED = "aliquot.io/booked-swappable"
PAST_FACTOR = "1/1 CardSwapFactorExceeded"


def place(scheduler, cluster, node, name, memory, annotations=WISH):
    pod = cluster.add_pod(name, memory=memory, annotations=annotations)
    assert scheduler.bind(pod, node) == ""


def test_swappable_pods_share_what_the_others_leave(scheduler, cluster):
    node = known_node(scheduler, cluster)
    place(scheduler, cluster, node, "fixed", 4000, annotations={})
    for name in "abc":
        place(scheduler, cluster, node, name, 5000)
    assert [cluster.annotation(name, BOOKED) for name in ("a", "fixed")] == ["true", None]

    def verdict(memory, annotations=None):
        return rehearse(scheduler, cluster, node, memory=memory, annotations=annotations)

    assert verdict(3000, WISH) == verdict(1000) == ""
    assert verdict(3001, WISH) == PAST_FACTOR
    assert verdict(6001, WISH) == verdict(6001) == "1/1 CardInsufficientMemory"
    assert verdict(1001) == "1/1 CardMemoryKeptForSwappable"
    assert verdict(1, {"aliquot.io/swappable": "yes"}).endswith('must be "true" or "false"')

    swappable = "aliquot_scheduler_card_swappable_bytes"
    wait_until(lambda: scheduler.metric(swappable, node=node) == 15_000 << 20, "the metric")
    assert scheduler.metric("hami_node_gpu_memory_allocated_ratio", node=node) == 1.9
    assert '"swappable_mib":15000' in scheduler.request("GET", "/view.json", on="page")[1]


def test_pinned_memory_keeps_a_fixed_pod_waiting_until_it_is_let_go(scheduler, cluster):
    node = known_node(scheduler, cluster)
    for name in "ab":
        place(scheduler, cluster, node, name, 4000)
    cluster.annotate(node, {AGENT: agent_state(pinnedMiB={f"{node}-0": 8000})})
    await_verdict(scheduler, cluster, node, "1/1 CardMemoryPinned", memory=2001)
    assert rehearse(scheduler, cluster, node, memory=2000) == ""
    assert scheduler.filter(cluster.add_pod("job", memory=6000), [node])["NodeNames"] == []
    cluster.annotate(node, {AGENT: agent_state()})
    wait_until(lambda: cluster.annotation("job", "aliquot.io/woken"), "the pod to be woken")


def test_a_node_without_our_agent_takes_none(scheduler, cluster):
    node = known_node(scheduler, cluster, agent=False)
    assert rehearse(scheduler, cluster, node, memory=1, annotations=WISH) == "1/1 CardNotSwappable"


def test_a_restart_goes_by_what_was_booked_and_not_by_the_wish(api_server, scheduler, cluster):
    node = known_node(scheduler, cluster)
    place(scheduler, cluster, node, "swappable", 6000)
    place(scheduler, cluster, node, "fixed", 2000, annotations={})
    for name, wish in (("swappable", None), ("fixed", "true")):
        annotations = {"aliquot.io/swappable": wish}
        api_server.patch(f"{cluster.pods}/{name}", {"metadata": {"annotations": annotations}})
    with Scheduler(api_server, "--swap-factor=1.5").ready() as restarted:
        assert rehearse(restarted, cluster, node, memory=6000, annotations=WISH) == ""
        assert rehearse(restarted, cluster, node, memory=6001, annotations=WISH) == PAST_FACTOR
