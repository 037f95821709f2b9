import pytest
from agent.cdi.host import CdiNode, driver_version


@pytest.fixture
def node(machine):
    """With two simulated cards and NVIDIA's toolkit, but no driver's files and no agent yet."""
    machine.simulate("2x24GiB")
    node = CdiNode(machine)
    node.host.files("/usr/bin/nvidia-ctk")
    return node


@pytest.fixture
def version(machine, node):
    return driver_version(machine)
