"""An agent whose folders are full or read-only refuses what it cannot keep, and recovers."""

import pytest
from agent.dra.kubelet import Refused
from agent.dra.node import Share
from agent.plugin.kubelet import Rejected
from agent.plugin.test_resizing import resize
from disks.disk import FULL, READ_ONLY, Disk
from harness import GiB

pytestmark = pytest.mark.sim_only
either_folder = pytest.mark.parametrize("folder", ["state", "runtime"])


@either_folder
def test_allocate_and_resize_are_refused_and_a_running_pod_keeps_its_limit(machine, node, folder):
    disk = Disk(machine, machine.folder / folder)
    puppet = node.start().puppet(node.admit("running", memory=4096)).open()
    for number, fault in enumerate((FULL, READ_ONLY)):
        with disk.failing(fault):
            with pytest.raises(Rejected, match=fault):
                node.admit(f"late-{number}")
            node.set_phase(f"late-{number}", "Failed")
            for memory in (2048, 8192):
                assert fault in resize(node, "running", memoryMiB=memory)
                assert puppet.total() == 4 * GiB
    assert node.puppet(node.admit("next", memory=20480)).open().total() == 20 * GiB


@either_folder
def test_a_claim_is_prepared_only_once_it_can_be_kept(machine, dra_node, folder):
    disk = Disk(machine, machine.folder / folder)
    claim = dra_node.start_driver().claim("trainer", Share(memory="4Gi"))
    dra_node.pod("trainer", "trainer")
    for fault in (READ_ONLY, FULL):
        with disk.failing(fault), pytest.raises(Refused, match=fault):
            dra_node.manager.prepare(claim)
    container = dra_node.container(dra_node.manager.prepare(claim))
    assert dra_node.puppet(container).open().total() == 4 * GiB


@pytest.mark.parametrize(
    ("folder", "fault"), [("hook/aliquot", FULL), ("state", READ_ONLY), ("runtime", READ_ONLY)]
)
def test_a_folder_that_cannot_be_used_stops_the_agent(machine, node, folder, fault):
    disk = Disk(machine, machine.folder / folder)
    with disk.failing(fault):
        assert node.launch("--simulate=").wait() == 1
    assert fault in node.agent.stderr and str(disk.path) in node.agent.stderr
    assert node.kubelet.registrations == 0 and not list(disk.seen.iterdir())
