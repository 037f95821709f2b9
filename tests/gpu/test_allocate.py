"""The agent finds the card, and a process that gets what Allocate returned is held to its grant.

It needs root, but no Kubernetes. tests/agent/plugin runs the same tests on the simulated driver.
"""

import os
import shutil
import subprocess

import pytest
from agent.plugin.api_stand_in import ApiStandIn
from agent.plugin.node import LIBRARY, Node
from harness import CONTEXT_MARGIN, MiB
from harness.shares import busy, eventually, measure, near

GRANT = 2048 * MiB
STEP = 64 * MiB


@pytest.fixture
def lone_node(machine):
    if os.geteuid() != 0:
        pytest.skip("the agent runs as root")
    api = ApiStandIn(machine.folder)
    machine.on_close(api.close)
    # Pods' folders outlast the agent.
    machine.on_close(shutil.rmtree, machine.runtime, True)
    return Node(machine, api, "team").start(gpuCorePolicy="force")


@pytest.fixture(params=["mounts", "paths"])
def contain(request, lone_node):
    """Gives the options with which Machine starts a program as the container's.

    "paths" is for a machine that allows no mount namespace: variables name the mounts' sources.
    """

    def with_paths(allocation):
        grant = f"{allocation.mounts['/etc/aliquot'].source}/grant"
        library = allocation.mounts[LIBRARY].source
        return {"env": allocation.env | {"LD_PRELOAD": library, "ALIQUOT_GRANT": grant}}

    def with_mounts(allocation):
        return {"under": lone_node.inside(allocation)}

    if request.param == "paths":
        return with_paths
    trial = ["unshare", "--mount", "mount", "-t", "tmpfs", "trial", lone_node.state]
    if refusal := subprocess.run(trial, capture_output=True, text=True).stderr:
        pytest.skip(f"no mount namespace here: {refusal.strip()}")
    return with_mounts


def test_the_card_is_offered_as_nvml_describes_it(machine, lone_node):
    nvml = machine.observer
    device = nvml.nvml_device()
    card = lone_node.cards()[0]
    total = nvml("nvmlDeviceGetMemoryInfo", device, "?memory")[0] // MiB
    name = nvml("nvmlDeviceGetName", device, "?text 96")
    print(f"\nNVML has {machine.uuid()}, {name}, {total} MiB; the agent offers {card}")
    assert (card["id"], card["devmem"]) == (machine.uuid(), total)
    assert card["type"].endswith(name)
    assert all(lone_node.kubelet.devices[f"{card['id']}-{each}"].healthy for each in range(10))


def test_memory_is_held_to_the_grant(machine, lone_node, contain):
    allocation = lone_node.admit("trainer", memory=GRANT // MiB)
    assert allocation.env["NVIDIA_VISIBLE_DEVICES"] == machine.uuid()
    puppet = machine.puppet(**contain(allocation)).open()
    print(f"\nthe process sees a card of {puppet.total() // MiB} MiB")
    assert puppet.total() == GRANT
    for _ in range(GRANT // STEP):
        if puppet.can_alloc(STEP):
            puppet.alloc(STEP)
    assert not puppet.can_alloc(STEP)
    held = machine.processes()[puppet.pid]
    print(f"NVML gives the process {held // MiB} MiB of its {GRANT // MiB}")
    assert GRANT - STEP - CONTEXT_MARGIN < held <= GRANT


def test_compute_is_held_to_the_grant(machine, lone_node, contain):
    allocation = lone_node.admit("trainer", memory=GRANT // MiB, cores=30)
    load = busy(machine, **contain(allocation))
    load.loop.advance(15)  # A new tenant starts with credit.
    least, most = near(30)

    def observe():
        (share,) = measure([load], 1 if machine.real else 0.3)
        print(f"\nthe process gets {100 * share:.1f}% of the card, with a grant of 30%")
        return share

    eventually(observe, lambda share: least <= share <= most)
