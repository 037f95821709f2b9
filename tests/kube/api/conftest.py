import pytest
from harness.api_client import FaultyServer, Probe


@pytest.fixture
def start():
    """Starts a probe with these variables."""
    probes = []

    def start(**env):
        probes.append(Probe(**{name: str(value) for name, value in env.items()}))
        return probes[-1]

    yield start
    for probe in probes:
        probe.kill()


@pytest.fixture
def client(start, api_server):
    probe = start()
    probe.do("connect", kubeconfig=api_server.kubeconfig)
    return probe


@pytest.fixture
def pods(namespace):
    return f"/api/v1/namespaces/{namespace}/pods"


@pytest.fixture
def faulty(api_server):
    with FaultyServer(api_server.certificate, api_server.key) as server:
        yield server


@pytest.fixture
def victim(start, api_server, faulty):
    """A client of the faulty server."""
    probe = start()
    probe.do("connect", kubeconfig=api_server.write_kubeconfig("secret", faulty.url))
    return probe
