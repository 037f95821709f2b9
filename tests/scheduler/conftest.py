"""A module's tests share one scheduler, which reaches the API server through a relay."""

import pytest
from harness.gpu_cluster import GpuCluster
from harness.relay import Relay
from harness.scheduler import Scheduler


@pytest.fixture(scope="module")
def shared_relay(api_server):
    with Relay(api_server) as relay:
        yield relay


@pytest.fixture
def relay(shared_relay):
    shared_relay.requests.clear()
    yield shared_relay
    shared_relay.mend()


@pytest.fixture(scope="module")
def scheduler(api_server, shared_relay):
    with Scheduler(api_server, kubeconfig=shared_relay.kubeconfig).ready() as scheduler:
        yield scheduler
        assert scheduler.poll() is None, scheduler.stderr


@pytest.fixture
def cluster(api_server, namespace):
    with GpuCluster(api_server, namespace) as cluster:
        yield cluster
