"""`aliquot status`, and what it shares with `aliquot why`."""

import shutil
import socket
import subprocess

import pytest
from harness import BUILD
from harness.bookings import container, usage, use
from harness.kubernetes import tool


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def busy(scene):
    """Node a reports its use, and b has no agent."""
    scene.install()
    scene.node("a", cards=2, agent={"unmanagedMiB": {"a-1": 512}})
    scene.node("b", agent=None, card={"health": False})
    scene.other = scene.new_namespace()
    first = scene.book("first", "a-0", 4096, 30)
    second = scene.book("second", "a-0", 2048, 20, namespace=scene.other)
    scene.book("third", "b-0", 1024)
    scene.book("done", "a-1", 8192, status={"phase": "Succeeded"})
    scene.pod("waiter", container(gpu=4))
    scene.pod("plain", container())
    tenants = [
        (first, use("a-0", 2000, 20.2)),
        (first, use("a-0", 1000, 9.6)),
        (second, use("a-0", 100, 0, unenforced_processes=1)),
        (None, use("a-1", 12, 0)),
    ]
    scene.serve_usage("a", usage([use("a-0", 3100, 29.8), use("a-1", 524, 0)], tenants, node="a"))
    return scene


def test_cards_are_drawn_booked_against_used(busy):
    assert words(busy.text("status")) == [
        "NODE CARD TYPE MEMORY MiB used/booked/all COMPUTE % used/booked/all SLOTS",
        "a 0 NVIDIA A10 [###+++....] 3100/6144/10240 [###++.....] 30/50/100 2/4",
        "a 1 NVIDIA A10 [#.........] 524/0/10240 [..........] 0/0/100 0/4 512 MiB unmanaged",
        "b 0 NVIDIA A10 [+.........] ?/1024/10240 [..........] ?/0/100 1/4 unhealthy",
        "",
        "3 cards on 2 nodes, 3 pods booked, 1 waiting (see aliquot why POD)",
        "",
        "Note: use is unknown on b: the node has no agent",
    ]


def test_by_namespace_and_by_pod(busy):
    lines = words(busy.text("status", "--by", "namespace"))
    assert f"{busy.team} 2 1 3000/5120 30/30 use of 1 pod unknown" in lines
    assert f"{busy.other} 1 0 100/2048 0/20" in lines
    assert words(busy.text("status", "-n", busy.team))[1:5] == [
        f"{busy.team} first a 0 3000/4096 30/30",
        f"{busy.team} third b 0 ?/1024 ?/0",
        f"{busy.team} waiter waiting",
        "",
    ]
    lines = words(busy.text("status", "--by=pods", "--node", "a"))
    assert f"{busy.other} second a 0 100/2048 0/20 limit not in force" in lines
    assert lines[-1] == "2 cards on 1 node, 2 pods booked, 0 waiting"


def test_json_of_a_namespace_keeps_the_cards_whole(busy):
    booked = {"memoryMiB": 2048, "compute": 20, "slots": 1}
    used = {"memoryMiB": 100, "compute": 0}
    status = busy.json("status", "-n", busy.other)
    (node,) = status.pop("nodes")
    assert (node["name"], node["closed"], node["usageProblem"]) == ("a", None, None)
    assert node["cards"][0] == {
        **{"uuid": "a-0", "index": 0, "type": "NVIDIA A10", "healthy": True, "cordoned": False},
        **{"unmanagedMiB": 0, "swappableMiB": 0, "pinnedMiB": 0},
        "capacity": {"memoryMiB": 10240, "compute": 100, "slots": 4},
        "booked": {"memoryMiB": 6144, "compute": 50, "slots": 2},
        "used": {"memoryMiB": 3100, "compute": 30},
    }
    card = {"uuid": "a-0", "booked": booked, "used": used, "unenforcedProcesses": 1}
    card |= {"parked": False, "pinned": False}
    pod = {"namespace": busy.other, "name": "second", "node": "a", "cards": [card]}
    counts = {"pods": 1, "waiting": 0, "podsOfUnknownUse": 0}
    assert status == {
        "version": 1,
        "namespaces": [{"name": busy.other, **counts, "booked": booked, "used": used}],
        "pods": [pod | {"swappable": False, "resizing": False, "reservedOn": None}],
        "notes": [],
    }


def test_swappable_pods_overbook_a_card_only_if_one_cannot_fit_beside_the_fixed(scene):
    scene.node("a", cards=2, agent={"pinnedMiB": {"a-0": 4096}})

    def book(name, card, memory, key="aliquot.io/booked-swappable", value="true"):
        uid = scene.book(name, card, memory)
        scene.server.patch(scene.path(f"pods/{name}"), {"metadata": {"annotations": {key: value}}})
        return uid

    book("fixed", "a-0", 2048, "aliquot.io/resize", '{"compute":1}')
    held = {"asleep": 0, "stuck": 4000, "awake": 100}
    answer = usage([], [(book(name, "a-0", 8192), use("a-0", held[name], 0)) for name in held])
    answer["tenants"][0]["parked"] = answer["tenants"][1]["pinned"] = True
    scene.serve_usage("a", answer)
    book("wishful", "a-1", 2049, "aliquot.io/swappable")
    book("large", "a-1", 8192)

    cards = words(scene.text("status"))
    assert cards[1].endswith(
        "?/26624/10240 [..........] ?/0/100 4/4 24576 MiB swappable, 4096 MiB pinned"
    )
    assert cards[2].endswith("2/4 overbooked, 8192 MiB swappable")
    pods = [line.split(" ", 1)[1] for line in words(scene.text("status", "-n", scene.team))[1:7]]
    assert pods == [
        "asleep a 0 0/8192 0/0 parked",
        "awake a 0 100/8192 0/0 swappable",
        "fixed a 0 ?/2048 ?/0 resizing, not started, or not enforced",
        "large a 1 ?/8192 ?/0 swappable, not started, or not enforced",
        "stuck a 0 4000/8192 0/0 pinned",
        "wishful a 1 ?/2049 ?/0 not started, or not enforced",
    ]


def test_it_is_a_plugin_of_kubectl(busy):
    assert busy.text("aliquot", "status", program=[tool("kubectl")]) == busy.text("status")
    assert busy.text("status", f"-n={busy.team}", "-o=json") == busy.text(
        "status", "-n", busy.team, "-ojson"
    )


def test_one_who_may_not_reach_the_agents_still_sees_the_bookings(busy):
    status = busy.json("status", kubeconfig=busy.user("nodes", "pods"))
    node = status["nodes"][0]
    assert node["usageProblem"] == f"you may not get pods/proxy in the namespace {busy.system}"
    assert node["cards"][0]["booked"]["memoryMiB"] == 6144
    assert node["cards"][0]["used"] == {"memoryMiB": None, "compute": None}
    assert "default settings are assumed" in status["notes"][0]

    status = busy.json("status", kubeconfig=busy.user("nodes", "pods", "pods/proxy", "configmaps"))
    assert (status["nodes"][0]["usageProblem"], status["notes"]) == (None, [])


def test_each_agent_that_fails_affects_only_its_own_node(scene):
    cases = {
        "broken": (None, "asking the agent failed: 50"),
        "garbled": (b"<html>", "answer is unusable"),
        "newer": ({"version": 2}, "version: is not 1"),
        "other": (usage([], node="elsewhere"), 'node: is "elsewhere"'),
        "silent": ("silence", "did not answer in time"),
        "wild": (usage([use("wild-0", 1, 1e99)]), "is not a percentage"),
        "blind": (usage([{"uuid": "blind-0"}], driver_problem="NVML is gone"), "NVML is gone"),
    }
    for name, (answer, _) in {**cases, "well": (usage([use("well-0", 7, 1)]), "")}.items():
        scene.node(name)
        scene.serve_usage(name, answer)
    nodes = {node["name"]: node for node in scene.json("status")["nodes"]}
    assert nodes["well"]["cards"][0]["used"] == {"memoryMiB": 7, "compute": 1}
    for name, (_, problem) in cases.items():
        assert problem in nodes[name]["usageProblem"]
        assert nodes[name]["cards"][0]["used"]["memoryMiB"] is None


def test_what_is_amiss_is_shown_and_stays_text(scene):
    scene.node("a", card={"type": "A\x1b[2J"}, agent={"state": "draining", "reason": "up\ngrade"})
    scene.book("large", "a-0", 20000)
    scene.book("lost", "a-7", 1)
    scene.book("orphan", "z-0", 1)
    garbage = {"hami.io/vgpu-devices-allocated": "garbage"}
    scene.pod("spoilt", container(gpu=1), annotations=garbage, nodeName="a")
    text = "\n".join(words(scene.text("status")))
    for part in (
        "a 0 A?[2J [++++++++++] ?/20000/10240",
        "overbooked\na - a-7",
        "not registered\na takes no pods: agent is draining: up?grade\n",
        "z takes no pods: node is gone or has no cards",
        f"what pod {scene.team}/spoilt holds is not counted",
    ):
        assert part in text


def test_a_cluster_without_aliquot(scene):
    assert words(scene.text("status")) == [
        "0 cards on 0 nodes, 0 pods booked, 0 waiting",
        "",
        "Note: the default settings are assumed: no scheduler pod of Aliquot's chart was found",
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("status --by card", 2, '--by takes node, namespace or pod, not "card"'),
        ("status -o yaml", 2, '--output takes json, not "yaml"'),
        ("status --wide", 2, 'unknown option "--wide"'),
        ("status -n", 2, '"-n" needs a value'),
        ("status extra", 2, 'status takes no "extra"'),
        ("status --request-timeout 0s", 2, "seconds from 1 to 3600"),
        ("why", 2, "why takes one pod"),
        ("why a/b/c", 2, "NAME or NAMESPACE/NAME"),
        ("why a/b -n c", 2, 'not in the namespace "c"'),
        ("why ..", 1, "cannot be the name"),
        ("status --node nowhere", 1, 'no node with GPUs is named "nowhere"'),
        ("status --context other", 1, 'no context named "other"'),
        ("status --kubeconfig /absent", 1, "cannot read /absent"),
    ],
)
def test_bad_arguments(scene, arguments, status, message):
    done = scene.run(*arguments.split())
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.startswith("aliquot: ")
    assert message in done.stderr


def test_a_server_that_refuses_or_is_down(scene):
    done = scene.run("status", kubeconfig=scene.user("pods", namespace=scene.team))
    assert (done.returncode, 'cannot list resource "nodes"' in done.stderr) == (1, True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = scene.server.write_kubeconfig(
            "token", f"https://127.0.0.1:{deaf.getsockname()[1]}"
        )
        done = scene.run("status", kubeconfig=closed)
    assert (done.returncode, "connect" in done.stderr) == (1, True)


def test_aliquot_itself_needs_no_libcurl_and_looks_for_its_sibling(tmp_path):
    assert "curl" not in subprocess.check_output(["ldd", BUILD.aliquot], text=True)
    command = [shutil.copy(BUILD.aliquot, tmp_path), "why", "--help"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, "cannot run kubectl-aliquot" in done.stderr) == (1, True)
    found = subprocess.check_output(command, env={"PATH": str(BUILD.aliquot.parent)}, text=True)
    assert found.startswith("Usage: aliquot status")
