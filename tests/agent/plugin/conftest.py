import os

import pytest
from agent.plugin.mig_node import MigNode
from agent.plugin.node import Node


@pytest.fixture
def node(machine, request):
    """With two simulated cards of 24 GiB, and no agent yet."""
    if machine.real or os.geteuid() != 0:
        pytest.skip("needs root and the simulated driver")
    machine.simulate("2x24GiB")
    return Node(
        machine, request.getfixturevalue("api_server"), request.getfixturevalue("namespace")
    )


@pytest.fixture
def mig_node(machine, request):
    """With three simulated A100s, none in MIG mode, and no agent yet."""
    if machine.real or os.geteuid() != 0:
        pytest.skip("needs root and the simulated driver")
    machine.simulate("3xA100")
    return MigNode(
        machine, request.getfixturevalue("api_server"), request.getfixturevalue("namespace")
    )
