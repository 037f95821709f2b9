"""`aliquot why`. Cards have 10240 MiB and 4 slots."""

import copy
import json
import random
import subprocess

import pytest
from harness import BUILD
from harness.bookings import container, turned_away
from harness.scheduler import NODES


def why(scene, name="p", **options):
    return scene.json("why", f"{scene.team}/{name}", **options)


def options(answer):
    def brief(change):
        if "removeAnnotation" in change:
            return change["removeAnnotation"]
        return f"{change['container']} {change['resource'].split('/')[1]} {change['to']}"

    return [(each["node"], *map(brief, each["changes"])) for each in answer["options"]]


def reasons(answer):
    return {node["name"]: node["reason"] for node in answer["nodes"]}


def test_room_that_a_preemption_frees_is_kept_from_all_but_more_urgent_pods(scene):
    classes = "/apis/scheduling.k8s.io/v1/priorityclasses"
    for value in (1, 2):
        scene.server.create(classes, {"metadata": {"name": f"why-{value}"}, "value": value})
    scene.install()
    scene.node("a")
    scene.book("victim", "a-0", 8192)
    room = json.dumps({"version": 1, "id": "1", "node": "a", "devices": "a-0,NVIDIA,8192,0:;"})
    kept = {"aliquot.io/preemption": room}
    scene.pod("p", container(gpu=1, gpumem=8192), annotations=kept, priorityClassName="why-1")
    equal = scene.pod("equal", container(gpu=1, gpumem=4096), priorityClassName="why-1")
    scene.pod("urgent", container(gpu=1, gpumem=4096), priorityClassName="why-2")
    assert (why(scene)["state"], why(scene)["reservedOn"]) == ("preempting", "a")
    assert "waiting, with room kept on a" in scene.text("status", "-n", scene.team)

    scene.server.delete(scene.path("pods/victim"))
    about = {"kind": "Pod", "namespace": scene.team, "name": "equal", "uid": equal}
    event = {"involvedObject": about, "reason": "PreemptionBlocked", "message": "a budget"}
    scene.server.create(scene.path("events"), {"metadata": {"name": "blocked"}, **event})
    assert [why(scene, name)["state"] for name in ("p", "urgent")] == ["fits", "fits"]
    answer = why(scene, "equal")
    assert options(answer) == [("a", "main gpumem 2048")]
    assert answer["notes"] == [
        f"room on a is kept for {scene.team}/p, which has had pods evicted",
        "preemption was last blocked: a budget",
    ]


def test_swappable_pods_are_judged_by_the_schedulers_factor(scene):
    scene.install("--swap-factor=1.5")
    scene.node("a")
    scene.book("idle", "a-0", 8192)
    booked = {"metadata": {"annotations": {"aliquot.io/booked-swappable": "true"}}}
    scene.server.patch(scene.path("pods/idle"), booked)
    scene.pod("p", container(gpu=1, gpumem=8192), annotations={"aliquot.io/swappable": "true"})
    scene.pod("fixed", container(gpu=1, gpumem=8192))
    assert options(why(scene)) == [("a", f"main gpumem {15360 - 8192}")]
    assert options(why(scene, "fixed")) == [("a", "main gpumem 2048")]
    assert [why(scene, name)["swappable"] for name in ("idle", "p", "fixed")] == [True, True, False]
    assert "may be parked" in scene.text("why", f"{scene.team}/idle")


def test_each_node_says_what_is_short_and_by_how_much(scene):
    scene.install()
    for name in "abc":
        scene.node(name)
    scene.node("d", spec={"taints": [{"key": "k", "effect": "NoSchedule"}]})
    scene.node("e", card={"health": False})
    scene.book("x", "a-0", 4096)
    scene.book("y", "b-0", 1024, 80)
    scene.book("z", "c-0", 9216, 90)
    scene.pod("p", container(gpu=1, gpumem="8Gi", gpucores=30), status=turned_away("0/5 nodes"))
    assert scene.text("why", "pod/p", "-n", scene.team) == (
        f"{scene.team}/p waits: none of the 5 nodes with GPUs can take it\n"
        "  main asks for 1 card with 8192 MiB and 30% compute\n"
        "\n"
        "NODE  SHORT BY                  REASON\n"
        "a     2048 MiB                  1/1 CardInsufficientMemory\n"
        "b     10% compute               1/1 CardInsufficientCore\n"
        "c     7168 MiB and 20% compute  1/1 CardInsufficientMemory\n"
        "e     -                         1/1 CardNotHealth\n"
        "d     -                         taint not tolerated (its cards have room)\n"
        "\n"
        "It would fit now with\n"
        "     nvidia.com/gpumem: 6144 instead of 8192, on a\n"
        "  or nvidia.com/gpucores: 20 instead of 30, on b\n"
        "\n"
        "kube-scheduler last said: 0/5 nodes\n"
    )


def test_two_small_cuts_come_before_a_deep_one(scene):
    scene.node("a", cards=2)
    scene.book("x", "a-0", 10000)
    scene.book("y", "a-1", 2240, 55)
    scene.pod("p", container(gpu=1, gpumem=8192, gpucores=50))
    assert options(why(scene)) == [
        ("a", "main gpumem 8000", "main gpucores 45"),
        ("a", "main gpumem 240"),
    ]


def test_containers_share_a_cut_that_none_can_bear_alone(scene):
    scene.node("a")
    scene.pod("p", container("one", gpu=1, gpumem=20000), container("two", gpu=1, gpumem=20000))
    assert options(why(scene)) == [("a", "one gpumem 5120", "two gpumem 5120")]


@pytest.mark.parametrize(
    ("limits", "annotations", "expected"),
    [
        ({"gpu": 3, "gpumem": 1}, {}, ["main gpu 2"]),
        ({"gpu": 2, "gpumem_percentage": 95}, {}, ["main gpumem-percentage 90"]),
        ({"gpu": 1, "gpumem": 1}, {"nvidia.com/use-gputype": "H100"}, ["nvidia.com/use-gputype"]),
        (
            {"gpu": 2, "gpumem": 1},
            {"hami.io/gpu-scheduler-policy": "mutex", "nvidia.com/use-gputype": "A10"},
            ["main gpu 1"],
        ),
    ],
)
def test_counts_percentages_and_annotations(scene, limits, annotations, expected):
    scene.node("a", cards=2)
    scene.book("x", "a-0", 1024)
    scene.pod("p", container(**limits), annotations=annotations)
    assert options(why(scene))[0] == ("a", *expected)


def test_three_amounts_can_be_short_at_once(scene):
    scene.node("a")
    scene.book("x", "a-0", 240, 80)
    scene.pod("p", container(gpu=2, gpumem=12000, gpucores=30))
    text = scene.text("why", f"{scene.team}/p")
    assert "waits: the only node with GPUs cannot take it" in text
    assert "1 card, 2000 MiB and 10% compute" in text


def test_no_change_helps_without_a_slot(scene):
    scene.node("a", card={"count": 1})
    scene.book("x", "a-0", 1)
    scene.pod("p", container(gpu=1, gpumem=100))
    text = scene.text("why", f"{scene.team}/p")
    assert "1/1 CardTimeSlicingExhausted\n\nNo smaller request would fit now." in text


def test_a_quota_is_named_with_what_it_leaves(scene):
    scene.node("a")
    scene.quota("gpus", gpumem=3000)
    scene.quota("other", fpga=1)
    scene.book("x", "a-0", 1000)
    scene.book("stranger", "a-0", 1000, namespace=scene.system)
    scene.pod("p", container(gpu=1, gpumem=2500))
    answer = why(scene)
    assert answer["quotas"] == [{"name": "gpus", "memoryMiBLeft": 2000, "computeLeft": None}]
    assert reasons(answer) == {"a": "1/1 ResourceQuotaNotFit"}
    assert options(answer) == [("a", "main gpumem 2000")]
    notes = why(scene, kubeconfig=scene.user("nodes", "pods"))["notes"]
    assert notes[-1].startswith("quotas are not counted")


def test_the_schedulers_own_settings_apply(scene):
    names = "resourceCountName: x.io/card, resourceMemoryName: x.io/gib, memoryFactor: 1024"
    flags = ["--require-agent", "-v=4", "--scheduler-name", "gpus"]
    scene.install(*flags, device_config=f"nvidia: {{{names}}}", ready="False")
    scene.node("a", agent={"unmanagedMiB": {"a-0": 1500}}, count="x.io/card")
    scene.node("b", agent=None, count="x.io/card")
    scene.node("c", count="x.io/card")
    scene.server.delete(scene.path("pods/agent-c", scene.system))
    main = {**container(), "resources": {"limits": {"x.io/card": "1", "x.io/gib": "10"}}}
    scene.pod("p", main, schedulerName="gpus")
    answer = why(scene)
    assert options(answer) == [("a", "main gib 8")]
    assert (reasons(answer)["b"], reasons(answer)["c"]) == (
        "node has no agent",
        "agent's pod is gone",
    )
    assert answer["notes"] == ["no scheduler pod is ready, so no GPU pod is placed"]


def test_pods_that_do_not_wait_for_room(scene):
    scene.install()
    scene.node("a")
    main = container(gpu=1, gpumem=100)
    pulling = {"name": "main", "state": {"waiting": {"reason": "ErrImagePull"}}}
    scene.book("running", "a-0", 100, 10, status={"phase": "Running"})
    scene.book("placed", "a-0", 100, status={"containerStatuses": [pulling]})
    scene.book(
        "ended", "a-0", 100, status={"phase": "Failed", "reason": "UnexpectedAdmissionError"}
    )
    scene.book("terminating", "a-0", 100)
    scene.server.delete(scene.path("pods/terminating"), grace=600)
    scene.pod("gated", main, schedulingGates=[{"name": "example.com/queue"}])
    scene.pod("no-gpu", container())
    scene.pod("not-ours", main, schedulerName="default-scheduler")
    scene.pod("refused", container(gpu=1, gpumem_percentage=150))
    scene.pod("fits", main, schedulerName="hami-scheduler")
    for state, part in {
        "running": "runs on a\n  main holds 100 MiB and 10% compute of a-0",
        "placed": "not running yet; container main waits: ErrImagePull",
        "ended": "Failed: UnexpectedAdmissionError",
        "terminating": "keeps what it holds",
        "gated": "scheduling gates example.com/queue",
        "no-gpu": "asks for no GPU",
        "not-ours": "the webhook did not claim it",
        "refused": "nvidia.com/gpumem-percentage in container main",
        "fits": "fits the cards of a now",
    }.items():
        assert why(scene, state)["state"] == state
        assert part in scene.text("why", state, "-n", scene.team)
    held = {"container": "main", "uuid": "a-0", "memoryMiB": 100, "compute": 10}
    assert why(scene, "running")["cards"] == [held]

    scene.pod("pinned", main, nodeName="a")
    assert "it has no booking" in why(scene, "pinned")["notes"][0]
    scene.pod("loose", {**main, "env": [{"name": "CUDA_DISABLE_CONTROL", "value": "true"}]})
    assert "CUDA_DISABLE_CONTROL" in why(scene, "loose")["summary"]


def test_a_pod_that_was_never_stored_is_explained_by_its_controller(scene):
    about = {"kind": "ReplicaSet", "namespace": scene.team, "name": "trainer-5d9"}
    event = {"involvedObject": about, "reason": "FailedCreate", "message": "denied: too large"}
    scene.server.create(scene.path("events"), {"metadata": {"name": "e"}, **event})
    done = scene.run("why", "trainer", "-n", scene.team)
    assert done.returncode == 1
    assert "ReplicaSet trainer-5d9 could not create one: denied: too large" in done.stderr
    assert scene.run("why", "x").stderr == 'aliquot: the namespace default has no pod "x"\n'


def test_an_owner_who_sees_only_a_namespace_gets_the_schedulers_words(scene):
    scene.pod("p", container(gpu=1), status=turned_away("CardInsufficientMemory"))
    answer = why(scene, kubeconfig=scene.user("pods", namespace=scene.team))
    assert (answer["state"], answer["schedulerMessage"]) == ("unknown", "CardInsufficientMemory")


def test_many_nodes_are_summed_up(scene):
    for i in range(25):
        scene.node(f"n{i:02}", agent=None)
    scene.pod("p", container(gpu=1, gpumem=20000))
    assert "Also n20, n21, n22 and 2 more: 1/1 Card" in scene.text("why", f"{scene.team}/p")
    assert len(why(scene)["nodes"]) == 25


def test_plan_places_each_option_and_none_that_is_a_step_larger(scene):
    choose = random.Random(5)
    for name in "abc":
        scene.node(name, cards=3, agent=None)
        for i in range(3):
            scene.book(f"{name}{i}", f"{name}-{i}", choose.randrange(1, 9000), choose.randrange(90))
    world = [{"kind": "Node", **node} for node in scene.server.get(NODES)["items"]]
    world += [{"kind": "Pod", **pod} for pod in scene.server.get(scene.path("pods"))["items"]]

    def ask(name):
        amounts = {"gpumem": choose.randrange(1, 12000), "gpucores": choose.randrange(1, 101)}
        return container(name, gpu=choose.randint(1, 3), **amounts)

    def is_placed(pod, node, changes):
        pod = copy.deepcopy(pod)
        pod["spec"]["nodeName"] = node
        for change in changes:
            for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", []):
                for amounts in each["resources"].values():
                    if each["name"] == change["container"]:
                        amounts[change["resource"]] = str(change["to"])
        command = [BUILD.aliquot, "plan", "-o", "json", "-"]
        text = subprocess.check_output(
            command, input=json.dumps({"kind": "List", "items": [*world, pod]}), text=True
        )
        return any(each["node"] for each in json.loads(text)["pods"] if each["name"] == "p")

    checked = 0
    for _ in range(15):
        containers = [ask(f"c{i}") for i in range(choose.randint(1, 2))]
        scene.pod("p", *containers, initContainers=[ask("init")] * choose.randint(0, 1))
        pod, answer = scene.server.get(scene.path("pods/p")), why(scene)
        for node in answer["nodes"]:
            assert node["fits"] == is_placed(pod, node["name"], [])
        for option in answer["options"]:
            node, changes = option["node"], option["changes"]
            assert is_placed(pod, node, changes)
            for change in changes:
                assert not is_placed(pod, node, [*changes, {**change, "to": change["to"] + 1}])
            checked += 1
        scene.server.delete(scene.path("pods/p"))
    assert checked >= 15
