import os

import pytest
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
