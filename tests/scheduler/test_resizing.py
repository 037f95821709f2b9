"""The scheduler's steps in a resize. The tests answer in the agent's place."""

import json

import pytest
from harness import wait_until
from harness.election import Lease, await_role
from harness.gpu_cluster import await_room, await_verdict, known_node
from harness.scheduler import ALLOCATED, Scheduler, gpu_container

STATUS = "aliquot.io/resize-status"


def ask(cluster, name="job", token="a", text=None, **request):
    text = text or json.dumps({"version": 1, "id": token, **request})
    annotations = {"aliquot.io/resize": text}
    cluster.api.patch(f"{cluster.pods}/{name}", {"metadata": {"annotations": annotations}})


def status(cluster, state, name="job", token="a"):
    def reached():
        found = json.loads(cluster.annotation(name, STATUS) or "{}")
        return found.get("state") == state and found["id"].startswith(token) and found

    return wait_until(reached, f"the resize to be {state}")


def answer(cluster, node, state="applied", token="a", **more):
    said = {"id": status(cluster, "booked", token=token)["id"], "state": state, **more}
    answers = {"version": 1, "pods": {cluster.pod("job")["metadata"]["uid"]: said}}
    cluster.annotate(node, {"aliquot.io/resizes": json.dumps(answers)})


def amounts(cluster):
    return cluster.annotation("job", ALLOCATED).split(",", 2)[2].rstrip(":;")


class TestOneLeader:
    @pytest.fixture(scope="class")
    def scheduler(self, api_server, shared_relay):
        """It ends with the class, since it would lead beside the replicas further down."""
        with Scheduler(api_server, kubeconfig=shared_relay.kubeconfig).ready() as scheduler:
            yield scheduler

    @pytest.fixture
    def node(self, scheduler, cluster):
        """Of its 10,000 MiB, job has 4,000 with 30% compute, and a neighbour 3,000."""
        node = known_node(scheduler, cluster)
        assert scheduler.bind(cluster.add_pod("job", memory=4000, cores=30), node) == ""
        assert scheduler.bind(cluster.add_pod("neighbour", memory=3000, cores=20), node) == ""
        return node

    def test_room_that_is_only_held_for_another_pod_is_waited_for(self, scheduler, cluster, node):
        assert scheduler.filter(cluster.add_pod("guess", memory=3000), [node])["NodeNames"]
        ask(cluster, memoryMiB=7000)
        status(cluster, "booked")

    def test_the_larger_amounts_are_booked_until_the_agent_answers(self, scheduler, cluster, node):
        ask(cluster, memoryMiB=7000, compute=10)
        booked = status(cluster, "booked")
        assert booked["previous"] == {f"{node}-0": {"memoryMiB": 4000, "compute": 30}}
        assert booked["target"] == {f"{node}-0": {"memoryMiB": 7000, "compute": 10}}
        assert amounts(cluster) == "7000,30"
        await_verdict(scheduler, cluster, node, "1/1 CardInsufficientMemory", memory=1)
        answer(cluster, node)
        status(cluster, "done")
        assert amounts(cluster) == "7000,10"
        assert "7000 MiB and 10% compute" in cluster.event("job", "Resized")
        assert scheduler.metric("aliquot_scheduler_resizes_total", outcome="done") >= 1

    def test_the_agents_refusal_gives_the_room_back(self, scheduler, cluster, node):
        ask(cluster, memoryMiB=7000)
        answer(cluster, node, "refused", reason="the card is full")
        assert status(cluster, "refused")["reason"] == "the card is full"
        assert cluster.event("job", "ResizeRefused") == "the card is full"
        assert amounts(cluster) == "4000,30"
        await_room(scheduler, cluster, node, 3000)

    def test_a_shrink_wakes_a_pod_once_the_agent_has_made_it(self, scheduler, cluster, node):
        ask(cluster, memoryMiB=1000)
        status(cluster, "booked")
        assert scheduler.filter(cluster.add_pod("waiter", memory=6000), [node])["NodeNames"] == []
        answer(cluster, node)
        wait_until(lambda: cluster.annotation("waiter", "aliquot.io/woken"), "the pod to be woken")
        assert scheduler.bind(cluster.pod("waiter"), node) == ""

    def test_a_second_request_waits_for_the_first(self, cluster, node):
        ask(cluster, memoryMiB=5000)
        status(cluster, "booked")
        ask(cluster, token="b", memoryMiB=2000)
        answer(cluster, node)
        second = status(cluster, "booked", token="b")
        assert second["previous"][f"{node}-0"]["memoryMiB"] == 5000
        answer(cluster, node, token="b")
        status(cluster, "done", token="b")
        assert amounts(cluster) == "2000,30"

    def test_a_request_that_comes_again_does_not_get_its_old_answer(self, cluster, node):
        ask(cluster, memoryMiB=7000)
        answer(cluster, node, "refused", reason="not then")
        status(cluster, "refused")
        ask(cluster, token="b", compute=100)
        status(cluster, "refused", token="b")
        ask(cluster, memoryMiB=7000)
        for token in "cd":  # Each round gives the first pod its turn too.
            ask(cluster, "neighbour", token, compute=100)
            status(cluster, "refused", "neighbour", token)
        assert json.loads(cluster.annotation("job", STATUS))["id"].startswith("b-")
        cluster.annotate(node, {"aliquot.io/resizes": None})
        answer(cluster, node)
        status(cluster, "done")
        assert amounts(cluster) == "7000,30"

    @pytest.mark.parametrize(
        ("asked", "reason"),
        [
            ({"memoryMiB": 7001}, "(CardInsufficientMemory); it can have at most 7000 MiB"),
            ({"compute": 81}, "(CardInsufficientCore); it can have at most 80% compute"),
            ({"compute": 101}, "compute"),
            ({"memoryMiB": 1, "container": "x"}, 'no container "x" has cards; these do: main'),
            ({"text": "4Gi"}, "aliquot.io/resize"),
        ],
    )
    def test_a_refusal_says_why_and_changes_nothing(self, cluster, node, asked, reason):
        ask(cluster, **asked)
        assert reason in status(cluster, "refused", token="")["reason"]
        assert amounts(cluster) == "4000,30"

    def test_a_quota_stops_growth_but_no_shrink(self, scheduler, cluster, node):
        cluster.set_quota("gpu", hard={"limits.nvidia.com/gpumem": "5000"})
        await_verdict(scheduler, cluster, node, "1/1 ResourceQuotaNotFit", memory=1)
        ask(cluster, memoryMiB=4001)
        reason = status(cluster, "refused")["reason"]
        assert reason.endswith("(ResourceQuotaNotFit); it can have at most 4000 MiB")
        ask(cluster, token="b", memoryMiB=3000, compute=50)
        status(cluster, "booked", token="b")

    def test_only_one_container_changes_and_on_each_of_its_cards(self, scheduler, cluster):
        node = known_node(scheduler, cluster, cards=2)
        containers = [gpu_container("one", 1, 1000), gpu_container("two", 2, 2000)]
        assert scheduler.bind(cluster.add_pod("job", containers=containers), node) == ""
        ask(cluster, memoryMiB=3000)
        assert status(cluster, "refused")["reason"].endswith("have cards: one, two")
        ask(cluster, token="b", container="two", memoryMiB=3000)
        status(cluster, "booked", token="b")
        assert sorted(cluster.booked().values()) == [3000, 4000]

    def test_pods_that_no_agent_serves_are_refused(self, scheduler, cluster):
        bare = known_node(scheduler, cluster, agent=False)
        cluster.add_booked("elsewhere", bare, 1000)
        cluster.add_pod("waiting", memory=1000)
        cluster.add_pod("plain", cards=None, nodeName=bare)
        reasons = {"elsewhere": "has no agent", "waiting": "no node yet", "plain": "has no card"}
        for name, reason in reasons.items():
            ask(cluster, name, memoryMiB=2000)
            assert reason in status(cluster, "refused", name)["reason"]

    def test_growth_is_booked_before_it_is_written(self, scheduler, cluster, node, relay):
        for name in ("job", "neighbour"):
            wait_until(lambda name=name: cluster.pod(name)["metadata"].get("labels"), "its label")
        relay.side_writes_flow.clear()
        ask(cluster, memoryMiB=6000)
        await_room(scheduler, cluster, node, 1000)
        assert amounts(cluster) == "4000,30"

        # The write that is on its way no longer fits the pod, and must not land.
        ask(cluster, token="b", memoryMiB=5000)
        relay.side_writes_flow.set()
        assert status(cluster, "booked", token="b")["previous"][f"{node}-0"]["memoryMiB"] == 4000
        await_room(scheduler, cluster, node, 2000)


def test_each_step_can_fall_to_another_leader(api_server, cluster):
    node, lease = cluster.add_node("node"), Lease(cluster)
    cluster.add_booked("job", node, 4000)
    ask(cluster, memoryMiB=9000)
    with Scheduler(api_server, *lease.flags, "--hostname=b").ready() as follower:
        await_room(follower, cluster, node, 6000)
        assert cluster.annotation("job", STATUS) is None
        lease.give_to("a")
        with Scheduler(api_server, *lease.flags, "--hostname=a"):
            status(cluster, "booked")
        await_room(follower, cluster, node, 1000)
        answer(cluster, node, "refused", reason="no")
        lease.give_to("b")
        await_role(follower, "leading")
        status(cluster, "refused")
        await_room(follower, cluster, node, 6000)
