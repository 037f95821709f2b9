"""Starting, restarting, leading and following."""

import signal
from concurrent.futures import ThreadPoolExecutor

from harness import wait_until
from harness.election import Lease, await_role, readiness
from harness.gpu_cluster import await_room, known_node
from harness.relay import Relay
from harness.scheduler import ALLOCATED, Scheduler

FULL = "1/1 CardInsufficientMemory"


def test_nothing_is_placed_before_the_bookings_are_rebuilt(api_server, cluster):
    node = cluster.add_node("node")
    with Scheduler(api_server).ready() as killed:
        assert killed.bind(cluster.add_pod("earlier", memory=6000), node) == ""
    pod = cluster.add_pod("later", memory=6000)
    with Relay(api_server) as relay, ThreadPoolExecutor() as pool:
        relay.pods_flow.clear()
        with Scheduler(api_server, kubeconfig=relay.kubeconfig) as scheduler:
            filtering = pool.submit(scheduler.filter, pod, [node])
            binding = pool.submit(scheduler.bind, pod, node)
            reason = "not ready: watching pods: the first list has not arrived"
            wait_until(lambda: readiness(scheduler) == (503, reason), reason)
            assert scheduler.request("GET", "/healthz")[0] == 200
            relay.pods_flow.set()
            assert filtering.result()["FailedNodes"] == {node: FULL}
            assert binding.result() == f"the pod does not fit {node}: {FULL}"


def test_bookings_that_hami_made_are_kept(api_server, cluster):
    node = cluster.add_node("node")

    def add(name, memory, **options):
        annotations = {ALLOCATED: f"{node}-0,NVIDIA,{memory},0:;", "hami.io/vgpu-node": node}
        options |= {"annotations": annotations, "schedulerName": "hami-scheduler"}
        return cluster.add_pod(name, memory=memory, **options)

    # HAMi writes no entry for a container without cards, and books a pod before it binds it.
    add("running", 1000, nodeName=node, initContainers=[{"name": "fetch", "image": "none"}])
    unbound = add("unbound", 2000)
    add("ended", 4000, nodeName=node)
    cluster.set_status("ended", phase="Succeeded")
    with Scheduler(api_server).ready() as scheduler:
        await_room(scheduler, cluster, node, 7000)
        other = known_node(scheduler, cluster, "other")
        assert scheduler.filter(unbound, [other])["NodeNames"] == [other]
        assert scheduler.bind(unbound, other) == ""
        assert cluster.booked() == {f"{node}-0": 5000, f"{other}-0": 2000}
        await_room(scheduler, cluster, node, 9000)


def test_a_pod_that_waited_before_the_restart_is_woken(api_server, cluster):
    cluster.add_node("node")
    cluster.add_pod("job", memory=6000)
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    cluster.set_status("job", conditions=[{**refused, "message": "0/1 nodes are available"}])
    with Scheduler(api_server):
        wait_until(lambda: cluster.annotation("job", "aliquot.io/woken"), "the pod to be woken")


def test_only_the_leader_places_and_its_successor_first_catches_up(api_server, cluster, relay):
    node, lease = cluster.add_node("node"), Lease(cluster)
    lease.give_to("a")
    with (
        Scheduler(api_server, *lease.flags, "--hostname=a") as a,
        Scheduler(api_server, *lease.flags, "--hostname=ab", kubeconfig=relay.kubeconfig) as ab,
        ThreadPoolExecutor() as pool,
    ):
        await_role(a, "leading")
        await_role(ab, "following")
        await_room(ab, cluster, node, 10_000)
        relay.pods_flow.clear()
        first, second = (cluster.add_pod(name, memory=6000) for name in ("first", "second"))
        filtering, binding = (
            pool.submit(ab.filter, first, [node]),
            pool.submit(ab.bind, first, node),
        )
        follower = "this replica is not the leader; a_1234 is"
        assert filtering.result()["Error"] == binding.result() == follower
        assert a.bind(first, node) == ""

        relay.requests.clear()
        lease.give_to("ab")
        await_role(a, "following")
        wait_until(lambda: ("GET", "/api/v1/nodes") in relay.requests, "it to catch up")
        binding = pool.submit(ab.bind, second, node)
        assert readiness(ab) == (200, "ok: following")
        relay.pods_flow.set()
        assert binding.result() == f"the pod does not fit {node}: {FULL}"
        await_role(ab, "leading")

        lease.give_to("ab", seconds=1)
        await_role(ab, "following")


def test_it_is_not_ready_while_the_api_server_is_away(api_server, relay):
    with Scheduler(api_server, kubeconfig=relay.kubeconfig).ready() as scheduler:
        with relay.outage(503):
            wait_until(lambda: readiness(scheduler)[1].endswith(": 503"), "the cause")
            assert readiness(scheduler)[0] == 503
            assert scheduler.request("GET", "/healthz")[0] == 200
        await_role(scheduler, "leading")


def test_it_names_the_right_that_it_lacks(api_server, namespace):
    kubeconfig = api_server.write_kubeconfig(api_server.account_token(namespace, "powerless"))
    with Scheduler(api_server, kubeconfig=kubeconfig) as scheduler:
        wait_until(lambda: 'cannot list resource "nodes"' in readiness(scheduler)[1], "the cause")
        assert readiness(scheduler)[0] == 503


def test_a_bind_in_progress_ends_before_the_process_does(api_server, cluster, relay):
    node = cluster.add_node("node")
    with Scheduler(api_server, kubeconfig=relay.kubeconfig).ready() as scheduler:

        def listens():
            try:
                return readiness(scheduler)
            except OSError:
                return False

        def stop_and_deliver(exchange):
            scheduler.signal(signal.SIGTERM)
            wait_until(lambda: not listens(), "it to stop listening")
            exchange.forward()

        relay.bindings.append(stop_and_deliver)
        assert scheduler.bind(cluster.add_pod("job"), node) == ""
        assert scheduler.wait() == 0
