"""A process that gets what a prepared claim's CDI names lead to is held to the claim.

It needs root, but no Kubernetes and no container toolkit. tests/agent/dra runs the same test on
the simulated driver.
"""

import os
import shutil
from pathlib import Path

import pytest
from agent.cdi.host import Tree, driver_version
from agent.dra.node import DraNode, Share
from agent.plugin.api_stand_in import ApiStandIn
from gpu.test_cdi import driver_root, run_a_kernel, sealed
from harness import GiB, wait_until


class LoneNode(DraNode):
    def set_status(self, path, status):
        """The stand-in has no subresources."""
        return self.api.patch(path, {"status": status})


def has_ended(status):
    try:
        text = status.read_text()
    except OSError:
        return True
    return "(zombie)" in text and "Threads:\t1\n" in text


def test_a_prepared_claim_holds_a_process_to_its_memory(machine):
    if os.geteuid() != 0:
        pytest.skip("the agent runs as root")
    if not machine.real:
        machine.simulate("2x24GiB")
    api = ApiStandIn(machine.folder)
    machine.on_close(api.close)
    machine.on_close(shutil.rmtree, machine.runtime, True)
    node = LoneNode(machine, api, "team")
    root = driver_root(machine, Tree(machine.folder / "host"))
    node.start_driver("--simulate=", f"--nvidia-driver-root={root}", "--nvidia-ctk-path=none")
    device = api.get(node.slice_path)["spec"]["devices"][0]
    print(f"\ndriver {driver_version(machine)}; the slice has {device}")
    assert device["attributes"]["uuid"]["string"] == machine.uuid()

    container = node.prepare("trainer", Share(memory="2Gi", cores=50))
    under = sealed(machine, container.devices, container.mounts, container.env)
    puppet = machine.puppet(under=under).open()
    run_a_kernel(puppet)
    print(f"with {container.cdi_devices} the kernel ran, on a card of {puppet.total()} bytes")
    assert puppet.total() == 2 * GiB
    assert puppet.can_alloc(GiB) and not puppet.can_alloc(2 * GiB)

    # A kubelet asks only when the container has ended, and leaving a real card takes a while.
    status = Path(f"/proc/{puppet.pid}/status")
    puppet.process.kill()
    wait_until(lambda: has_ended(status), "the process to end")
    node.manager.unprepare(node.claim_named("trainer"))
    assert node.leftovers() == []
