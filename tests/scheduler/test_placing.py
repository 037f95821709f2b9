"""Pods on their way through the real kube-scheduler and the extender."""

import pytest
from harness import wait_until
from harness.gpu_cluster import await_room, await_verdict, known_node
from harness.kubernetes import pod as plain_pod
from harness.scheduler import AGENT, KubeScheduler, agent_state

pytestmark = pytest.mark.usefixtures("kube_scheduler")

HOSTNAME = "kubernetes.io/hostname"


@pytest.fixture(scope="module")
def kube_scheduler(api_server, scheduler):
    with KubeScheduler(api_server, scheduler.url) as process:
        yield process


def add_nodes(scheduler, cluster, count, **options):
    """Returns their names once kube-scheduler knows them too."""
    nodes = [known_node(scheduler, cluster, f"n{index}", **options) for index in range(count)]
    scout = plain_pod("scout")
    scout["spec"] |= {"schedulerName": "aliquot-scheduler", "nodeSelector": {HOSTNAME: nodes[-1]}}
    cluster.api.create(cluster.pods, scout)
    cluster.node_of("scout")
    cluster.delete("scout")
    return nodes


def submit(cluster, name, **options):
    return cluster.add_pod(name, nodeSelector={"test": cluster.label}, **options)


def place_all(cluster, count, **options):
    for index in range(count):
        submit(cluster, f"job-{index}", **options)
    wait_until(lambda: None not in cluster.spread(), "all pods to be bound")
    return cluster.spread()


def await_refusal(cluster, name, reason):
    """Until the pod's condition gives that reason."""

    def told():
        return any(reason in each["message"] for each in conditions() if "message" in each)

    def conditions():
        return cluster.pod(name)["status"].get("conditions", [])

    wait_until(told, f"{reason} in the conditions of {name}")


def test_of_dozens_of_pods_for_one_node_all_that_fit_are_bound(scheduler, cluster):
    (node,) = add_nodes(scheduler, cluster, 1, cards=4, slots=20)
    for index in range(44):
        submit(cluster, f"job-{index}", memory=960 + index % 40)
    wait_until(lambda: cluster.spread()[node] >= 40, "40 pods to be bound")
    for pod in cluster.api.get(cluster.pods)["items"]:
        if "nodeName" not in pod["spec"]:
            await_refusal(cluster, pod["metadata"]["name"], "4/4 CardInsufficientMemory")
    assert cluster.spread() == {node: 40, None: 4}
    assert [9600 <= memory <= 10_000 for memory in cluster.booked().values()] == [True] * 4


def test_a_pod_costs_one_call_on_the_way_to_its_node(scheduler, cluster, relay):
    add_nodes(scheduler, cluster, 3)
    relay.side_writes_flow.clear()
    place_all(cluster, 12, memory=1000)
    bindings = [("POST", f"{cluster.pods}/job-{index}/binding") for index in range(12)]
    assert sorted(call for call in relay.writes() if "/binding" in call[1]) == sorted(bindings)

    relay.side_writes_flow.set()
    node = cluster.node_of("job-0")
    wait_until(lambda: cluster.pod("job-0")["metadata"].get("labels"), "HAMi's label")
    assert cluster.pod("job-0")["metadata"]["labels"] == {"hami.io/vgpu-node": node}
    found = f"find fit node({node}), 0 nodes not fit, 3 nodes fit"
    assert cluster.event("job-0", "FilteringSucceed") == found
    bound = f"Successfully binding node [{node}] to {cluster.namespace}/job-0"
    assert cluster.event("job-0", "BindingSucceed") == bound


@pytest.mark.parametrize(("policy", "counts"), [("binpack", [2, 5, 5]), ("spread", [3, 3, 3, 3])])
def test_the_node_policy_holds_during_a_burst(scheduler, cluster, policy, counts):
    add_nodes(scheduler, cluster, 4)
    gates = [{"name": "example.com/together"}]
    annotations = {"hami.io/node-scheduler-policy": policy}
    for index in range(12):
        submit(cluster, f"job-{index}", memory=2000, annotations=annotations, schedulingGates=gates)
    for index in range(12):
        cluster.api.patch(f"{cluster.pods}/job-{index}", {"spec": {"schedulingGates": None}})
    assert sorted(place_all(cluster, 0).values()) == counts


def test_preferred_affinity_outweighs_the_policy(scheduler, cluster):
    fuller, liked = add_nodes(scheduler, cluster, 2)
    cluster.add_booked("tenant", fuller, 5000)
    await_room(scheduler, cluster, fuller, 5000)
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [liked]}]}
    wish = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    submit(cluster, "choosy", memory=1000, affinity={"nodeAffinity": wish})
    assert cluster.node_of("choosy") == liked
    submit(cluster, "easy", memory=1000)
    assert cluster.node_of("easy") == fuller


def test_a_soft_spread_constraint_outweighs_the_policy(scheduler, cluster):
    nodes = add_nodes(scheduler, cluster, 3)
    rule = {"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "ScheduleAnyway"}
    rule["labelSelector"] = {"matchLabels": {"app": "api"}}
    options = {"labels": {"app": "api"}, "topologySpreadConstraints": [rule]}
    assert place_all(cluster, 3, memory=1000, **options) == dict.fromkeys(nodes, 1)


def test_a_pod_that_fits_nowhere_says_what_is_short_and_where(scheduler, cluster):
    small = known_node(scheduler, cluster, "small", memory=4000)
    (busy,) = add_nodes(scheduler, cluster, 1, slots=1)
    cluster.add_booked("tenant", busy, 1000)
    await_verdict(scheduler, cluster, busy, "1/1 CardTimeSlicingExhausted", memory=5000)
    submit(cluster, "job", memory=5000)
    await_refusal(cluster, "job", "1 1/1 CardInsufficientMemory, 1 1/1 CardTimeSlicingExhausted")
    assert cluster.event("job", "FilteringFailed") == (
        f"no available node, 2 nodes do not meet: 1 nodes CardInsufficientMemory({small}); "
        f"1 nodes CardTimeSlicingExhausted({busy})"
    )


def test_a_terminating_pod_keeps_its_share_and_its_end_is_never_missed(scheduler, cluster, relay):
    (node,) = add_nodes(scheduler, cluster, 1)
    cluster.add_booked("leaving", node, 8000)
    cluster.delete("leaving", grace=3600)
    cluster.add_booked("marker", node, 1000)
    await_room(scheduler, cluster, node, 1000)
    submit(cluster, "job", memory=5000)
    await_refusal(cluster, "job", "CardInsufficientMemory")

    # kube-scheduler learns of the deletion first, and asks again in vain.
    relay.pods_flow.clear()
    refusals = scheduler.metric("aliquot_scheduler_failures_total", reason="no_fit")
    cluster.delete("leaving")
    wait_until(
        lambda: scheduler.metric("aliquot_scheduler_failures_total", reason="no_fit") > refusals
    )
    relay.pods_flow.set()
    assert cluster.node_of("job") == node


def test_a_pod_is_bound_when_its_quota_is_raised(scheduler, cluster):
    (node,) = add_nodes(scheduler, cluster, 1)
    cluster.set_quota("gpu", hard={"limits.nvidia.com/gpumem": "0"})
    await_verdict(scheduler, cluster, node, "1/1 ResourceQuotaNotFit", memory=1)
    submit(cluster, "job", memory=5000)
    await_refusal(cluster, "job", "ResourceQuotaNotFit")
    cluster.set_quota("gpu", hard={"limits.nvidia.com/gpumem": "5000"})
    assert cluster.node_of("job") == node


def test_a_pod_is_bound_when_the_agent_returns(scheduler, cluster):
    node = cluster.add_node("node", agent=agent_state("draining"))
    await_verdict(scheduler, cluster, node, "agent is draining", memory=1)
    submit(cluster, "job", memory=5000)
    await_refusal(cluster, "job", "agent is draining")
    cluster.annotate(node, {AGENT: agent_state()})
    assert cluster.node_of("job") == node


def test_a_pod_whose_binding_is_refused_is_tried_again(scheduler, cluster, relay):
    (node,) = add_nodes(scheduler, cluster, 1)
    relay.bindings.append(lambda exchange: exchange.refuse(403))
    submit(cluster, "job", memory=10_000)
    assert cluster.node_of("job") == node
    assert cluster.event("job", "BindingFailed").endswith("/job/binding: 403")
