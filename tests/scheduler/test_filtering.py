"""What the scheduler makes of the nodes, pods and quotas that it watches."""

import pytest
from harness.gpu_cluster import await_room, await_verdict, known_node, rehearse
from harness.kubernetes import pod as plain_pod
from harness.scheduler import AGENT, ALLOCATED, NODES, REGISTER, agent_state, gpu_container

NO_QUOTA = "ResourceQuotaNotFit"


def place(scheduler, cluster, node, name="job", **options):
    pod = cluster.add_pod(name, **options)
    assert scheduler.filter(pod, [node])["NodeNames"] == [node]
    assert scheduler.bind(pod, node) == ""
    return cluster.annotation(name, ALLOCATED)


def container_status(name, **state):
    rest = {"image": "none", "imageID": "", "ready": False, "restartCount": 0}
    return {"name": name, "state": state, **rest}


def test_init_steps_count_at_their_peak_and_sidecars_for_good(scheduler, cluster):
    node = known_node(scheduler, cluster)
    steps = [
        gpu_container("sidecar", memory=1000, restartPolicy="Always"),
        gpu_container("fetch", memory=4000),
        gpu_container("convert", memory=7000),
    ]
    place(scheduler, cluster, node, memory=2000, initContainers=steps)
    await_room(scheduler, cluster, node, 2000)
    done = [container_status(name, terminated={"exitCode": 0}) for name in ("fetch", "convert")]
    cluster.set_status(
        "job", initContainerStatuses=[container_status("sidecar", running={}), *done]
    )
    await_room(scheduler, cluster, node, 7000)


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_pod_that_has_ended_holds_nothing(scheduler, cluster, phase):
    node = known_node(scheduler, cluster)
    place(scheduler, cluster, node, memory=6000)
    cluster.set_status("job", phase=phase)
    await_room(scheduler, cluster, node, 10_000)


def test_a_quota_is_charged_for_each_card_and_zero_allows_none(scheduler, cluster):
    node = known_node(scheduler, cluster, cards=2)
    place(scheduler, cluster, node, cards=2, memory=2000)
    cluster.set_quota("memory", hard={"limits.nvidia.com/gpumem": "5000"})
    await_verdict(scheduler, cluster, node, f"2/2 {NO_QUOTA}", memory=1001)
    assert rehearse(scheduler, cluster, node, cards=2, memory=500) == ""
    assert NO_QUOTA in rehearse(scheduler, cluster, node, cards=2, memory=501)

    cluster.set_quota("cores", hard={"limits.nvidia.com/gpucores": "0"})
    await_verdict(scheduler, cluster, node, f"2/2 {NO_QUOTA}", memory=1, cores=1)
    cluster.api.delete(f"/api/v1/namespaces/{cluster.namespace}/resourcequotas/cores")
    await_verdict(scheduler, cluster, node, "", memory=1, cores=1)
    assert rehearse(scheduler, cluster, node, memory=1001) == f"2/2 {NO_QUOTA}"


def test_allow_and_deny_lists_both_apply_and_an_empty_one_does_not(scheduler, cluster):
    node = known_node(scheduler, cluster, cards=3)

    def lists(kind, use, nouse):
        annotations = {f"nvidia.com/use-{kind}": use, f"nvidia.com/nouse-{kind}": nouse}
        return {"memory": 1000, "annotations": annotations}

    both = lists("gpuuuid", f"{node}-1,{node}-2", f"{node}-2")
    assert place(scheduler, cluster, node, **both) == f"{node}-1,NVIDIA,1000,0:;"
    assert rehearse(scheduler, cluster, node, cards=3, **lists("gpuuuid", "", "")) == ""
    assert rehearse(scheduler, cluster, node, **lists("gputype", "", "T4")) == ""
    assert rehearse(scheduler, cluster, node, **lists("gputype", "NVIDIA", "A10")) == (
        "3/3 CardTypeMismatch"
    )


def test_a_node_leaves_and_rejoins_with_its_agents_pod(scheduler, cluster):
    node = cluster.add_node("node", agent=agent_state(pod=f"{cluster.namespace}/agent"))
    await_verdict(scheduler, cluster, node, "agent's pod is gone", memory=1)
    agent = plain_pod("agent")
    agent["spec"]["nodeName"] = node
    cluster.api.create(cluster.pods, agent)
    await_verdict(scheduler, cluster, node, "", memory=1)
    cluster.set_status("agent", containerStatuses=[container_status("main", waiting={})])
    await_verdict(scheduler, cluster, node, "agent's pod is not running", memory=1)
    cluster.set_status("agent", containerStatuses=[container_status("main", running={})])
    await_verdict(scheduler, cluster, node, "", memory=1)
    cluster.delete("agent", grace=3600)
    await_verdict(scheduler, cluster, node, "agent's pod is terminating", memory=1)
    answer = scheduler.filter(cluster.add_pod("job", memory=1), [node, "unknown"])
    assert answer["FailedNodes"] == {
        node: "agent's pod is terminating",
        "unknown": "node unregistered",
    }


def test_a_node_keeps_its_bookings_while_the_kubelet_offers_no_cards(scheduler, cluster):
    node = known_node(scheduler, cluster)
    place(scheduler, cluster, node, memory=6000)

    def offer(count):
        status = {"allocatable": {"nvidia.com/gpu": count}}
        cluster.api.patch(f"{NODES}/{node}/status", {"status": status})

    offer("0")
    await_verdict(scheduler, cluster, node, "node has no allocatable cards", memory=1)
    offer("10")
    await_room(scheduler, cluster, node, 4000)


def test_an_agent_that_waits_says_for_what(scheduler, cluster):
    node = cluster.add_node("node", agent=agent_state("waiting", reason="no driver"))
    await_verdict(scheduler, cluster, node, "agent is waiting: no driver", memory=1)


def test_memory_that_unmanaged_processes_hold_is_not_offered(scheduler, cluster):
    node = known_node(scheduler, cluster)
    cluster.annotate(node, {AGENT: agent_state(unmanagedMiB={f"{node}-0": 3000})})
    await_room(scheduler, cluster, node, 7000)
    cluster.annotate(node, {AGENT: agent_state()})
    await_room(scheduler, cluster, node, 10_000)


@pytest.mark.parametrize(
    ("key", "text"),
    [(REGISTER, '[{"id": 1'), (REGISTER, "[" * 50_000), (AGENT, '{"version":2}')],
    ids=["cut", "deep", "newer"],
)
def test_a_bad_annotation_closes_only_its_node(scheduler, cluster, key, text):
    bad, good = (known_node(scheduler, cluster, name) for name in ("bad", "good"))
    sound = cluster.api.get(f"{NODES}/{bad}")["metadata"]["annotations"]
    cluster.annotate(bad, {key: text})
    problem = cluster.event(bad, "BadAnnotation", namespace="default")
    assert problem.startswith(key)
    await_verdict(scheduler, cluster, bad, f"node has a bad annotation: {problem}", memory=1)
    assert scheduler.filter(cluster.add_pod("job", memory=1), [bad, good])["NodeNames"] == [good]
    cluster.annotate(bad, sound)
    await_verdict(scheduler, cluster, bad, "", memory=1)


def test_bad_link_scores_leave_the_node_open(scheduler, cluster):
    node = known_node(scheduler, cluster)
    cluster.annotate(node, {"hami.io/node-nvidia-score": "{"})
    assert cluster.event(node, "BadAnnotation", "default").startswith("hami.io/node-nvidia-score")
    assert rehearse(scheduler, cluster, node, memory=10_000) == ""


def test_a_spoilt_booking_is_reported_and_frees_nothing(scheduler, cluster):
    node = known_node(scheduler, cluster)
    cluster.add_booked("spoilt", node, 6000)
    cluster.api.patch(f"{cluster.pods}/spoilt", {"metadata": {"annotations": {ALLOCATED: "a,b,c"}}})
    cluster.add_booked("sound", node, 1000)
    assert cluster.event("spoilt", "BadAnnotation").startswith(ALLOCATED)
    await_room(scheduler, cluster, node, 3000)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"annotations": {"hami.io/device-scoring-weights": "x"}}, "device-scoring-weights"),
        (
            {
                "containers": [
                    gpu_container(env=[{"name": "CUDA_DISABLE_CONTROL", "value": "true"}])
                ]
            },
            "CUDA_DISABLE_CONTROL",
        ),
    ],
)
def test_a_pod_that_the_webhook_would_refuse_is_refused_here(scheduler, cluster, options, field):
    node = known_node(scheduler, cluster)
    pod = cluster.add_pod("bad", **options)
    error = scheduler.filter(pod, [node])["Error"]
    assert field in error
    assert scheduler.bind(pod, node) == cluster.event("bad", "FilteringFailed") == error
    assert place(scheduler, cluster, node, memory=10_000)
