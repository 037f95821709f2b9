"""/bind, with every outcome that a Binding can have."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import TIMEOUT, wait_until
from harness.gpu_cluster import await_room, await_verdict, known_node, rehearse
from harness.scheduler import AGENT, ALLOCATED, agent_state, gpu_container

FULL = "1/1 CardInsufficientMemory"


@pytest.fixture
def node(scheduler, cluster):
    return known_node(scheduler, cluster)


def filtered(scheduler, cluster, node, name="job", memory=6000, **options):
    pod = cluster.add_pod(name, memory=memory, **options)
    assert scheduler.filter(pod, [node])["NodeNames"] == [node]
    return pod


def test_the_binding_carries_the_booking(scheduler, cluster, node, relay):
    containers = [{"name": "log", "image": "none"}, gpu_container(memory="4Gi", cores=30)]
    relay.side_writes_flow.clear()
    assert scheduler.bind(filtered(scheduler, cluster, node, containers=containers), node) == ""
    pod = cluster.pod("job")
    annotations = pod["metadata"]["annotations"]
    assert pod["spec"]["nodeName"] == annotations["hami.io/vgpu-node"] == node
    assert annotations[ALLOCATED] == f";{node}-0,NVIDIA,4096,30:;"
    assert annotations["hami.io/bind-phase"] == "success"
    calls = [call for call in relay.requests if call[1].startswith(cluster.pods)]
    assert calls[0] == ("POST", f"{cluster.pods}/job/binding")


def test_hamis_device_plugin_is_told_what_to_allocate(scheduler, cluster):
    node = known_node(scheduler, cluster, agent=False)
    assert scheduler.bind(filtered(scheduler, cluster, node), node) == ""
    wanted = cluster.annotation("job", "hami.io/vgpu-devices-to-allocate")
    assert wanted == f"{node}-0,NVIDIA,6000,0:;"
    assert cluster.annotation("job", "hami.io/bind-phase") == "allocating"


def test_of_racing_binds_exactly_those_that_fit_win(scheduler, cluster, node, relay):
    relay.pods_flow.clear()
    pods = [cluster.add_pod(f"job-{index}", memory=3000) for index in range(12)]
    with ThreadPoolExecutor(len(pods)) as pool:
        errors = list(pool.map(lambda pod: scheduler.bind(pod, node), pods))
    assert sorted(errors) == [""] * 3 + [f"the pod does not fit {node}: {FULL}"] * 9
    assert cluster.booked() == {f"{node}-0": 9000}


def test_a_pod_that_was_filtered_is_not_offered_anothers_room(scheduler, cluster, node):
    other = known_node(scheduler, cluster, "other")
    first, second = (cluster.add_pod(name, memory=6000) for name in ("first", "second"))
    scores = scheduler.prioritize(first, [other, node])
    assert scores == {node: 1, other: 0}
    assert scheduler.filter(second, [node, other])["NodeNames"] == [other]

    # It was only a guess, and gives way to a bind.
    assert scheduler.bind(second, node) == ""
    assert scheduler.bind(first, other) == ""


def test_room_that_is_held_for_a_bind_that_never_comes_returns(scheduler, cluster, node):
    filtered(scheduler, cluster, node, "abandoned")
    assert scheduler.bind(filtered(scheduler, cluster, node), node) == ""


def test_a_refused_binding_returns_the_room_and_the_quota_at_once(scheduler, cluster, node, relay):
    cluster.set_quota("gpu", hard={"limits.nvidia.com/gpumem": "6000"})
    await_verdict(scheduler, cluster, node, "1/1 ResourceQuotaNotFit", memory=6001)
    relay.bindings.append(lambda exchange: exchange.refuse(403))
    assert scheduler.bind(filtered(scheduler, cluster, node), node).endswith("binding: 403")
    assert rehearse(scheduler, cluster, node, memory=6000) == ""


def test_a_busy_api_server_is_asked_again(scheduler, cluster, node, relay):
    relay.bindings.append(lambda exchange: exchange.refuse(429))
    assert scheduler.bind(filtered(scheduler, cluster, node), node) == ""
    assert cluster.booked() == {f"{node}-0": 6000}


def test_a_binding_whose_answer_is_lost_keeps_its_room(scheduler, cluster, node, relay):
    relay.pods_flow.clear()
    relay.bindings.append(lambda exchange: (exchange.forward(answer_too=False), exchange.hang_up()))
    assert scheduler.bind(filtered(scheduler, cluster, node), node) != ""
    wait_until(lambda: ("GET", f"{cluster.pods}/job") in relay.requests, "a check of the pod")
    assert cluster.booked() == {f"{node}-0": 6000}
    await_room(scheduler, cluster, node, 4000)
    relay.pods_flow.set()
    cluster.delete("job")
    await_room(scheduler, cluster, node, 10_000)


def test_a_binding_that_lands_late_finds_its_room_kept(scheduler, cluster, node, relay):
    other = known_node(scheduler, cluster, "other")
    go_on = threading.Event()

    def time_out_and_deliver(exchange):
        exchange.refuse(504)
        go_on.wait(TIMEOUT)
        exchange.forward(answer_too=False)

    relay.bindings.append(time_out_and_deliver)
    pod = filtered(scheduler, cluster, node)
    assert scheduler.bind(pod, node).endswith("binding: 504")
    doubt = f"an earlier bind to {node} may have taken effect"
    assert scheduler.filter(pod, [other])["FailedNodes"] == {other: doubt}
    assert scheduler.bind(pod, other) == doubt
    rival = cluster.add_pod("rival", memory=6000)
    assert scheduler.bind(rival, node) == f"the pod does not fit {node}: {FULL}"
    go_on.set()
    assert cluster.node_of("job") == node
    assert cluster.booked() == {f"{node}-0": 6000}


def test_a_binding_that_was_lost_is_sent_again_and_charged_once(scheduler, cluster, node, relay):
    relay.bindings.append(lambda exchange: exchange.refuse(502))
    pod = filtered(scheduler, cluster, node)
    assert scheduler.bind(pod, node) != ""
    assert scheduler.filter(pod, [node])["NodeNames"] == [node]
    assert scheduler.bind(pod, node) == ""
    await_room(scheduler, cluster, node, 4000)


def test_a_pod_that_is_deleted_in_mid_bind_leaves_nothing(scheduler, cluster, node, relay):
    relay.pods_flow.clear()
    relay.bindings.append(lambda exchange: (cluster.delete("job"), exchange.forward()))
    assert "not found" in scheduler.bind(filtered(scheduler, cluster, node), node)
    assert rehearse(scheduler, cluster, node, memory=10_000) == ""


def test_a_successor_of_the_same_name_does_not_get_the_booking(scheduler, cluster, node, relay):
    relay.pods_flow.clear()
    pod = filtered(scheduler, cluster, node)
    cluster.delete("job")
    cluster.add_pod("job", memory=1000)
    assert "409" in scheduler.bind(pod, node)
    assert cluster.spread() == {None: 1}
    await_room(scheduler, cluster, node, 10_000)


def test_a_deletion_that_the_watch_missed_returns_the_room(scheduler, cluster, node, relay):
    cluster.add_booked("tenant", node, 6000)
    await_room(scheduler, cluster, node, 4000)
    with relay.outage(410):
        # A watch is refused, and then a list.
        wait_until(lambda: relay.requests.count(("GET", "/api/v1/pods")) >= 2)
        cluster.delete("tenant")
    await_room(scheduler, cluster, node, 10_000)


def test_a_node_that_closes_after_filter_gets_no_binding(scheduler, cluster, node):
    pod = filtered(scheduler, cluster, node)
    cluster.annotate(node, {AGENT: agent_state("draining")})
    await_verdict(scheduler, cluster, node, "agent is draining", memory=1)
    refusal = f"the pod does not fit {node}: agent is draining"
    assert scheduler.bind(pod, node) == cluster.event("job", "BindingFailed") == refusal
    assert cluster.spread() == {None: 1}


def test_a_pod_without_cards_passes_everywhere_and_is_bound_bare(scheduler, cluster, node):
    pod = cluster.add_pod("job", cards=0)
    assert scheduler.filter(pod, [node, "unknown"])["NodeNames"] == [node, "unknown"]
    assert scheduler.bind(pod, node) == ""
    assert cluster.node_of("job") == node
    assert "annotations" not in cluster.pod("job")["metadata"]
