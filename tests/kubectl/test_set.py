"""`aliquot set pod/NAME`, with the real scheduler. The tests answer for the node's agent."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, wait_until
from harness.bookings import container
from harness.scheduler import ALLOCATED, NODES, Scheduler

REQUEST, STATUS, ANSWERS = "aliquot.io/resize", "aliquot.io/resize-status", "aliquot.io/resizes"


@pytest.fixture
def scene(scene):
    scene.node("a", cards=2)
    scene.book("p", "a-0", 4096, 30)
    return scene


@pytest.fixture
def scheduler(scene):
    with Scheduler(scene.server).ready() as scheduler:
        yield scheduler


def annotation(scene, key, pod="p"):
    text = scene.server.get(scene.path(f"pods/{pod}"))["metadata"]["annotations"].get(key, "{}")
    return json.loads(text)


def annotate(scene, path, key, value):
    scene.server.patch(path, {"metadata": {"annotations": {key: json.dumps(value)}}})


def set_pod(scene, *words, pod="p"):
    done = scene.run("set", f"pod/{pod}", "-n", scene.team, *words)
    return done.returncode, (done.stdout + done.stderr).replace(scene.team, "team").strip()


def answer(scene, pod="p", **fields):
    uid = scene.server.get(scene.path(f"pods/{pod}"))["metadata"]["uid"]
    pods = {uid: {"id": annotation(scene, STATUS, pod)["id"], "state": "applied", **fields}}
    annotate(scene, f"{NODES}/a", ANSWERS, {"version": 1, "pods": pods})


def told(scene):
    """What `why` says of the resize."""
    resize = scene.json("why", f"{scene.team}/p")["resize"]
    assert resize["summary"] in scene.text("why", f"{scene.team}/p")
    return f"{resize['state']}: {resize['summary']}"


def set_and_answer(scene, *words, pod="p", **fields):
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(set_pod, scene, *words, pod=pod)
        wait_until(lambda: annotation(scene, STATUS, pod).get("state") == "booked", "the booking")
        answer(scene, pod, **fields)
        code, text = outcome.result()
    return code, [line for line in text.splitlines() if "waiting for" not in line]


@pytest.mark.usefixtures("scheduler")
def test_the_outcome_is_printed_and_a_refusal_fails_with_its_reason(scene):
    assert set_and_answer(scene, "--memory", "6GiB", "--compute=0") == (
        0,
        ["team/p/main: memory 4096 MiB -> 6144 MiB", "team/p/main: compute 30% -> no share"],
    )
    assert told(scene).startswith("done: main was resized")
    assert set_pod(scene, "--memory=60%") == (0, "team/p/main has that already")
    assert json.loads(set_pod(scene, "--compute=0", "-o", "json")[1])["state"] == "done"
    code, text = set_pod(scene, "--memory=11g")
    assert (code, text[-29:]) == (1, "it can have at most 10240 MiB")
    assert told(scene).startswith("refused: its last resize was refused: card a-0 has no room")
    for _ in range(2):
        assert set_and_answer(scene, "--memory=1", state="refused", reason="it holds\x1b more") == (
            1,
            ["aliquot: team/p was not resized: it holds? more"],
        )

    booking = {ALLOCATED: "a-0,NVIDIA,1,0:;a-0,NVIDIA,1,0:a-1,NVIDIA,2,0:;"}
    containers = container("one", gpu=1), container("two", gpu=2)
    scene.pod("q", *containers, annotations=booking, nodeName="a")
    assert set_pod(scene, "--memory=2", pod="q")[1].endswith("that have cards: one, two")
    assert set_and_answer(scene, "--memory=2", "-c", "two", pod="q") == (
        0,
        ["team/q/two: memory on a-0 1 MiB -> 2 MiB"],
    )


def test_it_says_whom_it_has_waited_for(scene):
    def awaited():
        code, text = set_pod(scene, "--memory=5000", "--timeout=1s")
        assert code == 1 and "The request stands" in text
        return text.partition("gave up waiting for ")[2].partition(". ")[0]

    assert awaited() == "aliquot-scheduler to book the change"
    assert told(scene).startswith("asked: ")
    with Scheduler(scene.server).ready():
        wait_until(lambda: annotation(scene, STATUS), "the booking")
    assert awaited() == "the agent on a to apply an earlier resize, which is booked"
    assert told(scene).startswith(
        "booked: main is booked to be resized to 5000 MiB and 30% compute"
    )
    answer(scene)
    assert awaited().startswith("aliquot-scheduler to settle an earlier resize")


@pytest.mark.parametrize(
    ("interfere", "message"),
    [
        (lambda scene, pod: annotate(scene, pod, REQUEST, {"compute": 1}), "replaced or removed"),
        (lambda scene, pod: scene.server.delete(pod), "team/p was deleted"),
    ],
)
def test_it_stops_waiting_when_no_outcome_can_come(scene, interfere, message):
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(set_pod, scene, "--compute=50")
        wait_until(lambda: annotation(scene, REQUEST), "the request")
        interfere(scene, scene.path("pods/p"))
        code, text = outcome.result()
    assert code == 1 and message in text


@pytest.mark.parametrize(("size", "mib"), [("1.5G", 1536), ("4 GB", 4096), ("25%", 2560)])
def test_sizes_are_those_of_the_local_command(scene, size, mib):
    plugin = [BUILD.aliquot.with_name("kubectl-aliquot")]
    scene.text("set", f"{scene.team}/p", "--memory", size, "--timeout=0", program=plugin)
    request = annotation(scene, REQUEST)
    assert request == {"version": 1, "id": request["id"], "memoryMiB": mib}


def test_what_cannot_be_resized_is_not_written_to(scene):
    scene.pod("waiting", container(gpu=1))
    scene.pod("plain", container(), nodeName="a")
    scene.book("ended", "a-0", 1, status={"phase": "Succeeded"})
    for pod, words, code, message in [
        ("none", ["--compute=1"], 1, 'has no pod "none"'),
        ("waiting", ["--compute=1"], 1, "is not placed yet"),
        ("plain", ["--compute=1"], 1, "holds no slice"),
        ("ended", ["--compute=1"], 1, "has ended"),
        ("p", [], 2, "nothing to set"),
        ("p", ["--priority=1"], 2, "unknown option"),
        ("p", ["--compute=1", "--timeout=soon"], 2, "--timeout takes seconds"),
        ("p", ["--memory=lots"], 1, "expected a size above zero"),
        ("p", ["--compute=101"], 1, "from 1 to 100"),
        ("p", ["--memory=5%", "-c", "other"], 1, 'no container "other"'),
    ]:
        outcome = set_pod(scene, *words, pod=pod)
        assert outcome[0] == code and message in outcome[1], outcome
    assert REQUEST not in json.dumps(scene.server.get(scene.path("pods")))
    reader = scene.user("pods", namespace=scene.team)
    refused = scene.run("set", "pod/p", "-n", scene.team, "--compute=1", kubeconfig=reader)
    assert refused.returncode == 1 and 'cannot patch resource "pods"' in refused.stderr
