"""ps, top, pause and resume know a node's pods by name."""

import re

import pytest
from cli.control_support import Buffer, refuse, start, state, succeed, tenants
from harness import GiB
from harness.pod_folders import Container

pytestmark = pytest.mark.sim_only

SLICE = {0: (2 * GiB, 20)}


def test_ps_and_top_show_pods_in_the_order_of_their_names(machine):
    labels = [f"research/trainer-{number}/main" for number in range(5)]
    containers = [Container(machine, label, SLICE) for label in labels]
    for command in ("ps", "top"):
        assert re.findall(r"(\S+/main) .* / 2 GiB", succeed(machine, command).stdout) == labels
    start(machine)
    listed = tenants(machine)
    assert listed["job"]["pod"] is None
    assert listed[containers[0].name]["pod"] == {
        "namespace": "research",
        "name": "trainer-0",
        "uid": containers[0].uid,
        "container": "main",
    }


@pytest.mark.parametrize("name", ["train", "team/train"])
def test_a_pods_name_stands_for_all_its_containers(machine, name):
    main = Container(machine, "team/train/main", SLICE)
    side = Container(machine, "team/train/side", SLICE, uid=main.uid)
    Container(machine, "team/train/fetch", SLICE, uid=main.uid, init=True)
    other = Container(machine, "team/train-2/main", SLICE)
    puppet = main.puppet()
    launch = puppet.launch("nothing")
    assert succeed(machine, "pause", name).stdout.splitlines() == [
        f"team/train/{each} is paused, and keeps its memory" for each in ("main", "side")
    ]
    assert [state(machine, each.name) for each in (side, other)] == ["paused", "running"]
    puppet.send(launch)
    assert not puppet.has_reply(0.2)
    assert succeed(machine, "resume", "team/train/main").stdout == "team/train/main is running\n"
    assert puppet.receive().status == 0
    assert state(machine, side.name) == "paused"


def test_a_pod_is_swapped_and_brought_back_by_name(machine):
    buffer = Buffer(Container(machine, "team/train/main", SLICE).puppet())
    assert "team/train/main is swapped" in succeed(machine, "pause", "train", "--swap").stdout
    assert machine.used() == 0
    succeed(machine, "resume", "train")
    buffer.check()


def test_a_name_that_is_not_clear_pauses_nothing(machine):
    containers = [Container(machine, f"{team}/train/main", SLICE) for team in ("red", "blue")]
    assert "say blue/train or red/train" in refuse(machine, "pause", "train")
    for name in ("red", "train/main", "red/train/", "../red/train"):
        assert "which has blue/train/main, red/train/main" in refuse(machine, "pause", name)
    assert [state(machine, each.name) for each in containers] == ["running"] * 2


def test_one_damaged_container_does_not_spare_the_others(machine):
    first = Container(machine, "team/train/first", SLICE)
    second = Container(machine, "team/train/second", SLICE, uid=first.uid)
    (first.home / "grant").write_text("nonsense")
    assert "bad grant" in refuse(machine, "pause", "train")
    assert state(machine, second.name) == "paused"


def test_a_tenants_own_name_comes_before_a_pods(machine):
    container = Container(machine, "team/job/main", SLICE)
    start(machine, "job")
    succeed(machine, "pause", "job")
    assert [state(machine, name) for name in ("job", container.name)] == ["paused", "running"]


def test_a_pods_name_cannot_steer_the_terminal(machine):
    Container(machine, "team/\x1b[2Jtrain/main", SLICE)
    assert "team/?[2Jtrain/main" in succeed(machine, "ps").stdout
    assert "team/?[2Jtrain/main" in refuse(machine, "resume", "other")


def test_set_takes_one_container_and_says_that_the_cluster_does_not_know(machine):
    main = Container(machine, "pod/train/main", SLICE)
    Container(machine, "pod/train/side", SLICE, uid=main.uid)
    assert "say NAMESPACE/POD/CONTAINER" in refuse(machine, "set", "train", "--memory=1g")
    done = succeed(machine, "set", "pod/train/main", "--memory=1g")
    assert done.stdout == "pod/train/main: memory 2 GiB -> 1 GiB\n"
    assert "aliquot set pod/train -n pod" in done.stderr
    assert main.puppet().total() == GiB
