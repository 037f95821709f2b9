"""Evicting for a pod, on cards of 10,000 MiB. No kubelet runs, so a victim stays until deleted."""

import json
import time
from contextlib import suppress

import pytest
from harness import wait_until
from harness.election import Lease, await_role
from harness.gpu_cluster import await_room, await_verdict, known_node, rehearse
from harness.kubernetes import ApiError
from harness.scheduler import NODES, KubeScheduler, Scheduler
from scheduler.test_resizing import STATUS, ask, status

RESERVATION = "aliquot.io/preemption"
FULL = "1/1 CardInsufficientMemory"
MIDDLE, HIGH, TOP = ({"priorityClassName": name} for name in ("middle", "high", "top"))


@pytest.fixture(scope="module", autouse=True)
def classes(api_server):
    path = "/apis/scheduling.k8s.io/v1/priorityclasses"
    values = {"middle": 10, "high": 100, "top": 1000, "polite": 101}
    for name, value in values.items():
        policy = {"preemptionPolicy": "Never"} if name == "polite" else {}
        body = {"metadata": {"name": name}, "value": value, **policy}
        api_server.create(path, body)

    def is_known():
        body = {"metadata": {"name": "a"}, "spec": {"priorityClassName": "polite"}}
        body["spec"]["containers"] = [{"name": "main", "image": "none"}]
        with suppress(ApiError):
            return api_server.create("/api/v1/namespaces/default/pods?dryRun=All", body)

    wait_until(is_known, "the priority classes")
    yield
    for name in values:
        api_server.delete(f"{path}/{name}")


def run(cluster, name, node, memory, **options):
    cluster.add_booked(name, node, memory, **options)
    cluster.set_status(name, phase="Running", conditions=[{"type": "Ready", "status": "True"}])


def await_seen(scheduler, cluster):
    """Until the watch has brought all that has happened to pods."""
    name = f"marker-{len(cluster.api.get(cluster.pods)['items'])}"
    cluster.add_booked(name, "nowhere", 1, **TOP)
    series = "hami_vgpu_memory_allocated_bytes"
    wait_until(lambda: scheduler.metric(series, namespace=cluster.namespace, pod=name), "the watch")


def apply(scheduler, cluster, nodes, memory, name="urgent", **options):
    pod = cluster.add_pod(name, memory=memory, **(options or HIGH))
    await_seen(scheduler, cluster)
    assert scheduler.filter(pod, nodes)["NodeNames"] == []


def evicted(cluster):
    pods = [pod["metadata"] for pod in cluster.api.get(cluster.pods)["items"]]
    return sorted(pod["name"] for pod in pods if "deletionTimestamp" in pod)


def await_evicted(cluster, *names):
    wait_until(lambda: len(evicted(cluster)) >= len(names), "the evictions")
    assert evicted(cluster) == list(names)


def await_heard(scheduler, cluster):
    """Suits are heard by priority, so those before it are over once this one is."""
    node = known_node(scheduler, cluster, "witness")
    cluster.add_booked("witness", node, 10_000, terminationGracePeriodSeconds=0)
    apply(scheduler, cluster, [node], 1, "last", **MIDDLE)
    wait_until(lambda: not cluster.api.find(f"{cluster.pods}/witness"), "the last suit")


def set_budget(cluster, allowed, name="budget"):
    """With the status that the disruption controller would give it."""
    budgets = f"/apis/policy/v1/namespaces/{cluster.namespace}/poddisruptionbudgets"
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}
    if not cluster.api.find(f"{budgets}/{name}"):
        cluster.api.create(budgets, {"metadata": {"name": name}, "spec": spec})
    counts = {"currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1 + allowed}
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed, **counts}
    cluster.api.patch(f"{budgets}/{name}/status", {"status": status})


class TestOneLeader:
    @pytest.fixture(scope="class")
    def scheduler(self, api_server, shared_relay):
        """It ends with the class, since it would lead beside the replicas further down."""
        with Scheduler(api_server, kubeconfig=shared_relay.kubeconfig).ready() as scheduler:
            yield scheduler

    @pytest.fixture
    def node(self, scheduler, cluster):
        return known_node(scheduler, cluster)

    @pytest.fixture
    def reserved(self, scheduler, cluster, node):
        """urgent has evicted the card's only pod for 8,000 MiB of it."""
        run(cluster, "victim", node, 10_000)
        apply(scheduler, cluster, [node], 8000)
        await_evicted(cluster, "victim")

    def test_the_cheapest_pods_on_one_card_of_an_offered_node_go(self, scheduler, cluster, node):
        wide, hidden = (known_node(scheduler, cluster, name, cards=2) for name in ("wide", "hid"))
        run(cluster, "dearer", node, 10_000, **MIDDLE)
        run(cluster, "not-offered", hidden, 10_000)
        for name, memory, card in (("a", 3000, 0), ("b", 3000, 0), ("c", 1000, 0), ("d", 4000, 1)):
            run(cluster, name, wide, memory, card=card)
        run(cluster, "equal", wide, 6000, card=1, **HIGH)
        apply(scheduler, cluster, [node, wide], 9000)
        await_evicted(cluster, "a", "b")
        held = json.loads(cluster.annotation("urgent", RESERVATION))
        assert (held["node"], held["devices"]) == (wide, f"{wide}-0,NVIDIA,9000,0:;")
        assert f"on {wide} by evicting pod a, pod b" in cluster.event("urgent", "Preempting")
        assert "for pod urgent, which has priority 100" in cluster.event("b", "Preempted")
        assert scheduler.metric("aliquot_scheduler_preempted_pods_total") >= 2

    @pytest.mark.usefixtures("reserved")
    def test_the_room_is_kept_from_all_but_higher_priorities(self, scheduler, cluster, node):
        cluster.delete("victim")
        await_room(scheduler, cluster, node, 2000)
        wait_until(lambda: cluster.annotation("urgent", "aliquot.io/woken"), "the pod to be woken")
        assert rehearse(scheduler, cluster, node, memory=2001, priority=100) == FULL
        assert rehearse(scheduler, cluster, node, memory=10_000, priority=101) == ""
        assert FULL in scheduler.bind(cluster.add_pod("replacement", memory=10_000), node)

        assert scheduler.filter(cluster.pod("urgent"), [node])["NodeNames"] == [node]
        assert rehearse(scheduler, cluster, node, memory=2000) == ""
        assert FULL in scheduler.bind(cluster.pod("replacement"), node)
        assert scheduler.bind(cluster.pod("urgent"), node) == ""
        await_room(scheduler, cluster, node, 2000)

    @pytest.mark.usefixtures("reserved")
    def test_no_more_are_evicted_while_the_first_end(self, scheduler, cluster, node):
        other = known_node(scheduler, cluster, "other")
        run(cluster, "bystander", other, 3000)
        await_seen(scheduler, cluster)
        assert scheduler.filter(cluster.pod("urgent"), [node, other])["NodeNames"] == []
        apply(scheduler, cluster, [node, other], 2000 + 8000, "second")
        await_evicted(cluster, "bystander", "victim")
        assert json.loads(cluster.annotation("second", RESERVATION))["node"] == other
        assert json.loads(cluster.annotation("urgent", RESERVATION))["node"] == node

    @pytest.mark.usefixtures("reserved")
    @pytest.mark.parametrize("fate", ["deleted", "bound", "tainted", "not offered", "overtaken"])
    def test_the_room_is_let_go(self, scheduler, cluster, node, fate):
        cluster.delete("victim")
        await_room(scheduler, cluster, node, 2000)
        small = known_node(scheduler, cluster, "small", memory=8000 if fate == "bound" else 1)
        if fate == "deleted":
            cluster.delete("urgent")
        elif fate == "bound":
            assert scheduler.bind(cluster.pod("urgent"), small) == ""
        elif fate == "tainted":
            taints = [{"key": "repair", "effect": "NoSchedule"}]
            cluster.api.patch(f"{NODES}/{node}", {"spec": {"taints": taints}})
        elif fate == "not offered":
            assert scheduler.filter(cluster.pod("urgent"), [small])["NodeNames"] == []
        else:
            assert scheduler.bind(cluster.add_pod("top", memory=3000, **TOP), node) == ""
        await_room(scheduler, cluster, node, 7000 if fate == "overtaken" else 10_000)
        if fate not in ("deleted", "bound"):
            wait_until(
                lambda: not cluster.annotation("urgent", RESERVATION), "its annotation to go"
            )

    @pytest.mark.parametrize("where", ["beside the victim", "on another node"])
    def test_a_pod_that_is_ending_anyway_is_waited_for(self, scheduler, cluster, node, where):
        other = known_node(scheduler, cluster, "other", memory=5000)
        run(cluster, "low", node, 5000)
        near, far = ("ending", "staying") if where == "beside the victim" else ("staying", "ending")
        run(cluster, near, node, 5000, **TOP)
        run(cluster, far, other, 5000, **TOP)
        cluster.delete("ending", grace=30)
        apply(scheduler, cluster, [node, other], 5000)
        assert "where pods are ending" in cluster.event("urgent", "Preempting")
        assert evicted(cluster) == ["ending"]

    @pytest.mark.parametrize(("urgent", "outcome"), [(4000, "booked"), (6000, "refused")])
    def test_a_resize_is_judged_once_the_victim_has_gone(
        self, scheduler, cluster, node, urgent, outcome
    ):
        assert scheduler.bind(cluster.add_pod("job", memory=2000, **TOP), node) == ""
        run(cluster, "victim", node, 5000)
        apply(scheduler, cluster, [node], urgent)
        await_evicted(cluster, "victim")
        ask(cluster, memoryMiB=5000)
        await_seen(scheduler, cluster)
        time.sleep(0.3)  # For a refusal that comes too early.
        assert cluster.annotation("job", STATUS) is None
        cluster.delete("victim")
        status(cluster, outcome)

    def test_nobody_is_evicted_for_room_that_is_only_guessed_away(self, scheduler, cluster, node):
        free = known_node(scheduler, cluster, "free")
        run(cluster, "low", node, 10_000)
        equal, urgent = (cluster.add_pod(name, memory=8000, **HIGH) for name in ("equal", "urgent"))
        await_seen(scheduler, cluster)
        assert scheduler.filter(equal, [free])["NodeNames"] == [free]
        # It is answered once the hold has run out.
        assert scheduler.filter(urgent, [node, free])["NodeNames"] == [free]
        assert (evicted(cluster), cluster.annotation("urgent", RESERVATION)) == ([], None)

    @pytest.mark.parametrize("obstacle", ["policy", "quota", "size", "affinity"])
    def test_nobody_is_evicted_in_vain(self, scheduler, cluster, node, obstacle):
        run(cluster, "low", node, 6000, labels={"app": "cache"})
        run(cluster, "equal", node, 4000, **HIGH)
        if obstacle == "quota":
            selector = {"scopeName": "PriorityClass", "operator": "NotIn", "values": ["middle"]}
            hard = {"limits.nvidia.com/gpumem": "12000"}
            cluster.set_quota("gpu", hard=hard, scopeSelector={"matchExpressions": [selector]})
            await_verdict(scheduler, cluster, node, "1/1 ResourceQuotaNotFit", memory=6000)
        term = {"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": "zone"}
        beside = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        options = {
            "policy": {"priorityClassName": "polite"},
            "affinity": HIGH | {"affinity": beside},
        }
        memory = 6001 if obstacle == "size" else 6000
        apply(scheduler, cluster, [node], memory, **options.get(obstacle, HIGH))
        await_heard(scheduler, cluster)
        assert (evicted(cluster), cluster.annotation("urgent", RESERVATION)) == ([], None)

    def test_a_budget_that_allows_one_of_two_victims_loses_neither(self, scheduler, cluster, node):
        for name in "ab":
            run(cluster, name, node, 5000, labels={"app": "db"})
        set_budget(cluster, 1)
        apply(scheduler, cluster, [node], 10_000)
        assert "disruption budget" in cluster.event("urgent", "PreemptionBlocked")
        assert (evicted(cluster), cluster.annotation("urgent", RESERVATION)) == ([], None)
        set_budget(cluster, 2)
        assert scheduler.filter(cluster.pod("urgent"), [node])["NodeNames"] == []
        await_evicted(cluster, "a", "b")

    def test_dearer_pods_go_in_place_of_one_that_a_budget_covers(self, scheduler, cluster, node):
        run(cluster, "covered", node, 5000, labels={"app": "db"})
        run(cluster, "dearer", node, 5000, **MIDDLE)
        set_budget(cluster, 0)
        apply(scheduler, cluster, [node], 5000)
        await_evicted(cluster, "dearer")

    def test_half_a_set_is_not_evicted_if_a_policy_keeps_the_rest(self, scheduler, cluster, node):
        for name in ("free", "kept"):
            run(cluster, name, node, 5000)
        group, named = "/apis/admissionregistration.k8s.io/v1", {"name": cluster.namespace}
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
        rule |= {"resources": ["pods/eviction"], "resourceNames": ["kept"]}
        spec = {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "false"}],
        }
        cluster.api.create(
            f"{group}/validatingadmissionpolicies", {"metadata": named, "spec": spec}
        )
        spec = {"policyName": cluster.namespace, "validationActions": ["Deny"]}
        bindings = f"{group}/validatingadmissionpolicybindings"
        cluster.api.create(bindings, {"metadata": named, "spec": spec})

        def is_kept():
            body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "kept"}}
            with suppress(ApiError):
                return not cluster.api.create(f"{cluster.pods}/kept/eviction?dryRun=All", body)
            return True

        wait_until(is_kept, "the policy")
        apply(scheduler, cluster, [node], 10_000)
        assert "refuses to evict" in cluster.event("urgent", "PreemptionBlocked")
        assert evicted(cluster) == []

    @pytest.mark.parametrize("moment", ["before the search", "during the call"])
    def test_a_victims_namesake_is_not_evicted(self, scheduler, cluster, node, relay, moment):
        run(cluster, "victim", node, 10_000)
        pod = cluster.add_pod("urgent", memory=8000, **HIGH)
        await_seen(scheduler, cluster)
        relay.pods_flow.clear()
        if moment == "during the call":
            relay.side_writes_flow.clear()
            scheduler.filter(pod, [node])
            wait_until(lambda: ("POST", f"{cluster.pods}/victim/eviction") in relay.requests)
        cluster.delete("victim")
        cluster.add_pod("victim", cards=None, nodeName=node)
        if moment == "during the call":
            cluster.set_status("victim", phase="Running")
            relay.side_writes_flow.set()
        else:
            scheduler.filter(pod, [node])
        assert "where pods are ending" in cluster.event("urgent", "Preempting")
        assert evicted(cluster) == []

    def test_with_kube_scheduler_the_pod_gets_the_room(self, api_server, scheduler, cluster, node):
        pool = {"nodeSelector": {"test": cluster.label}}
        with KubeScheduler(api_server, scheduler.url):
            cluster.add_pod("victim", memory=8000, **pool)
            cluster.add_pod("bystander", memory=2000, **pool)
            assert cluster.node_of("victim") == cluster.node_of("bystander") == node
            cluster.add_pod("urgent", memory=8000, **pool, **HIGH)
            await_evicted(cluster, "victim")
            cluster.add_pod("replacement", memory=8000, **pool)
            cluster.delete("victim")
            assert cluster.node_of("urgent") == node
        assert "nodeName" not in cluster.pod("replacement")["spec"]


def test_a_new_leader_keeps_the_room_and_evicts_whom_the_last_did_not(api_server, cluster):
    node, lease = cluster.add_node("node"), Lease(cluster)
    for name in "ab":
        run(cluster, name, node, 5000)
    cluster.delete("a", grace=30)
    held = {"version": 1, "id": "1", "node": node, "devices": f"{node}-0,NVIDIA,8000,0:;"}
    cluster.add_pod("urgent", memory=8000, annotations={RESERVATION: json.dumps(held)}, **HIGH)
    with Scheduler(api_server, *lease.flags, "--hostname=b").ready() as follower:
        lease.give_to("a")
        with Scheduler(api_server, *lease.flags, "--hostname=a"):
            await_evicted(cluster, "a", "b")
        for name in "ab":
            cluster.delete(name)
        lease.give_to("b")
        await_role(follower, "leading")
        await_room(follower, cluster, node, 2000)
        assert follower.bind(cluster.pod("urgent"), node) == ""


def test_it_can_be_switched_off(api_server, cluster):
    """Only the second scheduler evicts, and the room that it keeps is nothing to the first."""
    node = cluster.add_node("node")
    run(cluster, "low", node, 10_000)
    with Scheduler(api_server, "--preemption=false").ready() as off:
        apply(off, cluster, [node], 8000)
        with Scheduler(api_server).ready() as on:
            assert on.filter(cluster.pod("urgent"), [node])["NodeNames"] == []
            await_evicted(cluster, "low")
            wait_until(lambda: on.metric("aliquot_scheduler_preempted_pods_total"), "its count")
        cluster.delete("low")
        await_room(off, cluster, node, 10_000)
        assert off.metric("aliquot_scheduler_preemptions_total") == 0
