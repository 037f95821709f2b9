"""Things die at bad moments. Meanwhile conftest.py's audit checks that no card is overbooked."""

import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from cluster.rig.cluster import NODES, PATIENCE
from cluster.rig.manifests import gpu_pod
from cluster.rig.pods import Witness, assert_has_own_grant, assert_held_to
from cluster.rig.webhook import webhook
from harness import MiB, wait_until
from harness.kubernetes import ApiError

TENANTS = "/run/aliquot/tenants"

# A card takes two of these beside the witness, and never three. So 8 fit in the cluster.
SIZES = [9000 + 16 * number for number in range(12)]
FITTING = 8


def assert_nothing_is_left(cluster, space):
    """Once the pods are gone, every card can be had whole, and the agents keep nothing of them."""
    space.clear()
    whole = [gpu_pod(f"whole-{node}", cards=2, node=node) for node in NODES]
    for each in space.create_at_once(whole):
        each.wait_running()

    def tenants():
        return [len(list(cluster.path_on(node, TENANTS).glob("pod-*"))) for node in NODES]

    wait_until(lambda: tenants() == [1] * len(NODES), "old tenants to be removed", PATIENCE)


def kill_extenders(cluster, release):
    leader = release.leader()
    for each in sorted(release.schedulers(), key=lambda each: each is not leader):
        cluster.kill_container(each, "extender")


def kill_leader(cluster, release):
    leader = release.leader()
    for name in ("kube-scheduler", "extender"):
        cluster.kill_container(leader, name)


def kill_agent(cluster, release):
    cluster.kill_container(release.agent("node1"), "agent")


def kill_kubelet(cluster, _):
    cluster.script("kill-kubelet", "node1")
    cluster.script("start-kubelet", "node1")


def settle(space, pods, may_fail):
    """Returns {size: pod} of those that run, once the cluster is full.

    A kubelet fails a pod for good if it admits it while the plugin is away. Like a controller,
    this makes a new one.
    """

    def running():
        for size, each in pods.items():
            if each.phase == "Failed":
                status = each.object["status"]
                assert may_fail and status["reason"] == "UnexpectedAdmissionError", status
                pods[size] = space.create(gpu_pod(f"{each.name}-again", size))
        found = {size: each for size, each in pods.items() if each.phase == "Running"}
        return len(found) >= FITTING and found

    return wait_until(running, f"{FITTING} pods to run", PATIENCE)


@pytest.mark.parametrize("kill", [kill_extenders, kill_leader, kill_agent, kill_kubelet])
def test_a_kill_during_a_burst_harms_no_running_pod_and_no_booking(cluster, release, space, kill):
    witness = Witness(space.create(gpu_pod("witness", Witness.MEMORY, node="node1")))
    # The pods wait behind a gate, so that the kill lands among their binds and admissions.
    gated = [gpu_pod(f"p{size}", size, schedulingGates=[{"name": "test"}]) for size in SIZES]
    pods = dict(zip(SIZES, space.create_at_once(gated), strict=True))
    with ThreadPoolExecutor() as pool:
        for number, each in enumerate(pods.values()):
            cluster.patch(each.path, {"spec": {"schedulingGates": None}})
            if number == 1:
                each.wait_bound()
                killed = pool.submit(kill, cluster, release)
            time.sleep(0.05)
    killed.result()

    running = settle(space, pods, may_fail=kill in (kill_agent, kill_kubelet))
    assert len(running) == FITTING
    for size, each in running.items():
        assert_has_own_grant(each, size)
    witness.assert_undisturbed()
    assert_nothing_is_left(cluster, space)


@contextmanager
def held_binds(cluster, space):
    """Gives a function that waits for a Binding to reach the API server, which holds it there.

    That returns another, to be called with whether the Binding may go on.
    """
    arrived = queue.Queue()

    def hold(_):
        verdict = queue.Queue()
        arrived.put(verdict.put)
        return [] if verdict.get(timeout=PATIENCE) else None

    def provoke():
        binding = {"metadata": {"name": "none"}, "target": {"name": "node1"}}
        with suppress(ApiError):
            cluster.create(f"{space.path}/pods/none/binding?dryRun=All", binding)

    only_here = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    with webhook(cluster, "hold", "pods/binding", hold, provoke, namespaceSelector=only_here):
        yield lambda: arrived.get(timeout=PATIENCE)


def test_a_bind_that_is_cut_short_books_nothing(cluster, release, space):
    # Each pod wants the whole node, so it comes to its bind only if the last left nothing behind.
    whole = gpu_pod("whole", cards=2, node="node1")
    with held_binds(cluster, space) as next_bind:
        deleted = space.create(whole)
        go_on = next_bind()
        deleted.delete()
        go_on(True)

        replaced = space.create(whole)
        go_on = next_bind()
        replaced.delete()
        namesake = space.create(whole)
        go_on(True)

        next_bind()(False)
        next_bind()(True)
        namesake.wait_running()
    assert_nothing_is_left(cluster, space)


def test_pods_deleted_all_through_a_burst_leave_nothing(cluster, release, space):
    def come_and_go(number):
        each = space.create(gpu_pod(f"p{number}", 9000))
        time.sleep(0.002 * number**2)
        cluster.delete(each.path, grace=0 if number % 2 else 5)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(come_and_go, range(16)))
    assert_nothing_is_left(cluster, space)


def test_a_rebooted_node_serves_again(cluster, release, space):
    witness = Witness(space.create(gpu_pod("witness", Witness.MEMORY, node="node1")))
    space.keep_running(gpu_pod("server", 20000, cards=2, node="node2"))

    def servers():
        return [each for each in space.pods() if each.node == "node2" and each.phase == "Running"]

    (before,) = wait_until(servers, "the server", PATIENCE)
    before.puppet().open().alloc(19000 * MiB)
    cluster.script("reboot", "node2")

    def returned():
        return [each for each in servers() if each.uid != before.uid or each.restarts]

    (after,) = wait_until(returned, "the server to return", PATIENCE)
    assert_held_to(after.puppet().open(), 20000)
    witness.assert_undisturbed()
    assert_nothing_is_left(cluster, space)
