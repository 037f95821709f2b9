"""One cluster for all tests. Each gets a namespace, and fails if a card is overbooked meanwhile."""

import os
import tempfile

import pytest

pytest.register_assert_rewrite("cluster.rig")

from cluster.rig.cluster import Cluster  # noqa: E402
from cluster.rig.diagnosis import describe  # noqa: E402
from cluster.rig.pods import Namespace  # noqa: E402
from cluster.rig.release import Release  # noqa: E402
from cluster.rig.watch import PodWatch  # noqa: E402


@pytest.fixture(scope="session")
def cluster():
    default = f"{tempfile.gettempdir()}/aliquot-cluster.{os.getpid()}"
    with Cluster(os.environ.get("K8S_STATE") or default) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def watch(cluster):
    with PodWatch(cluster) as watch:
        yield watch


@pytest.fixture(scope="session")
def any_release(cluster, watch):
    """The Helm release, as the last test left it."""
    return Release(cluster, watch)


@pytest.fixture
def release(any_release):
    """Installed with the usual values, and ready."""
    any_release.ensure()
    return any_release


@pytest.fixture
def space(cluster, watch):
    watch.audit.forget_cards()
    with Namespace(cluster, watch) as space:
        yield space
    faults, watch.audit.faults = watch.audit.faults, []
    assert not faults


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """The cluster's logs go with it, so a failure brings their ends along."""
    report = (yield).get_result()
    if report.failed and "cluster" in item.funcargs:
        report.sections.extend(describe(item.funcargs["cluster"]))
