"""The --gpu and --cluster options, the markers and the shared fixtures."""

import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Machine  # noqa: E402
from harness.kubernetes import ApiServer  # noqa: E402

pytest_plugins = ["harness.sanitizers"]

GPU_TESTS = Path(__file__).parent / "gpu"
CLUSTER_TESTS = Path(__file__).parent / "cluster"


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the real card, not the simulated one")
    parser.addoption("--cluster", action="store_true", help="run the tests that start a cluster")


def pytest_configure(config):
    # A script's background job ignores it, and so would the programs that the tests interrupt.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "sim_only: needs the simulated driver; left out with --gpu")
    config.addinivalue_line("markers", "gpu_only: needs a real card; left out without --gpu")


def pytest_ignore_collect(collection_path, config):
    """The tests in gpu/ import frameworks that only a machine with a card has.

    Those in cluster/ need root and take minutes.
    """
    if not config.getoption("--cluster") and collection_path.is_relative_to(CLUSTER_TESTS):
        return True
    if not config.getoption("--gpu") and collection_path.is_relative_to(GPU_TESTS):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    unwanted = "sim_only" if config.getoption("--gpu") else "gpu_only"
    kept, left_out = [], []
    for item in items:
        if item.path.is_relative_to(GPU_TESTS):
            item.add_marker("gpu_only")
        (left_out if item.get_closest_marker(unwanted) else kept).append(item)
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


@pytest.fixture
def machine(request):
    """A machine with no tenants yet. What the test starts on it is killed afterwards."""
    with Machine(real=request.config.getoption("--gpu")) as machine:
        yield machine


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    """One for all tests, each of which removes the nodes, pods and webhooks that it makes."""
    gates = ["--feature-gates=DRAConsumableCapacity=true"]
    with ApiServer(tmp_path_factory.mktemp("kubernetes"), gates) as server:
        yield server


@pytest.fixture
def namespace(api_server):
    """The name of a new namespace. Its pods are deleted afterwards."""
    name = api_server.new_namespace()
    yield name
    api_server.delete(f"/api/v1/namespaces/{name}/pods")
