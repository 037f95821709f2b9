import pytest
from harness.kubernetes import ApiServer
from kubectl.terminal import PodNetwork, Terminal


@pytest.fixture(scope="session")
def routed_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubectl")
    with PodNetwork(folder) as network, ApiServer(folder, [network.flag]) as server:
        yield server, network


@pytest.fixture
def scene(routed_server):
    with Terminal(*routed_server) as scene:
        yield scene
