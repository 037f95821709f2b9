import os

import pytest
from agent.plugin.mig_node import MigNode
from agent.plugin.node import Node


def make(kind, cards, machine, request):
    if machine.real or os.geteuid() != 0:
        pytest.skip("needs root and the simulated driver")
    machine.simulate(cards)
    return kind(machine, *map(request.getfixturevalue, ("api_server", "namespace")))


@pytest.fixture
def node(machine, request):
    """With two simulated cards of 24 GiB, and no agent yet."""
    return make(Node, "2x24GiB", machine, request)


@pytest.fixture
def mig_node(machine, request):
    """With three simulated A100s, none in MIG mode, and no agent yet."""
    return make(MigNode, "3xA100", machine, request)
