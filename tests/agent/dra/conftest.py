import pytest
from agent.dra.node import DraNode
from agent.plugin.conftest import make


@pytest.fixture
def node(machine, request):
    """With two simulated cards of 24 GiB, and no agent yet."""
    node = make(DraNode, "2x24GiB", machine, request)
    yield node
    if node.agent:
        node.agent.kill()
    if node.slice():
        node.api.delete(node.slice_path)
