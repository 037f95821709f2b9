"""The agent's view of a real card, against nvidia-smi's."""

import contextlib
import os
from pathlib import Path

import pytest
from agent.cards.rig import Rig
from harness import GiB, MiB


@pytest.fixture
def rig(machine):
    rig = Rig(machine, {"ENABLE_TOPOLOGY_SCORE": "true"}, system="")
    rig.ready()
    return rig


def open_devices(rig):
    names = set()
    for descriptor in Path(f"/proc/{rig.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.add(os.readlink(descriptor))
    return {name for name in names if name.startswith("/dev/nvidia")}


def test_the_cards_are_those_of_nvidia_smi(machine, rig):
    query = ["--query-gpu=uuid,name,memory.total", "--format=csv,noheader,nounits"]
    rows = [line.split(", ") for line in machine.run(["nvidia-smi", *query]).stdout.splitlines()]
    snapshot = rig.ready()
    assert rows and len(snapshot["links"]) == len(rows)
    for (uuid, name, total), card in zip(rows, snapshot["cards"], strict=True):
        offer = card["offer"]
        assert (offer["id"], card["fault"]) == (uuid, "")
        assert offer["type"].endswith(name) and abs(offer["devmem"] - int(total)) <= 1
        assert [Path(node).is_char_device() for node in card["nodes"]] == [True]
    assert "/dev/nvidiactl" in snapshot["control"]


def test_a_process_and_the_gauges_are_measured(machine, rig):
    puppet = machine.puppet().open()
    puppet.alloc(GiB)
    card = rig.ask("measure 20")[machine.uuid()]
    assert card["used"] >= GiB and card["reserved"] > 0
    assert 0 < card["celsius"] < 110 and card["milliwatts"] > 0
    assert GiB <= card["processes"][str(puppet.pid)][0] < GiB + 1024 * MiB


def test_letting_go_closes_every_device_node(rig):
    assert open_devices(rig)
    rig.ask("let-go an upgrade")
    rig.waits_for("an upgrade")
    assert open_devices(rig) == set()
    rig.ask("let-go")
    assert all(offer["health"] for offer in rig.offers())
