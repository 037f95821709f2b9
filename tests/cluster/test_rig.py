"""The other tests rely on these: the audit can fail, and the cluster keeps to itself."""

import secrets
import signal
from pathlib import Path

import pytest
from cluster.rig.audit import BOOKING, SWAPPABLE, Audit
from cluster.rig.cluster import PATIENCE, UP
from cluster.rig.manifests import gpu_pod
from harness import Process, wait_until


def bound(name, booking):
    annotations = {BOOKING: booking} if booking else {}
    pod = gpu_pod(name, annotations=annotations, nodeName="node")
    pod["metadata"]["uid"] = name
    return pod | {"status": {"phase": "Pending"}}


@pytest.mark.parametrize(
    ("booking", "fault"),
    [
        ("card,NVIDIA,40,40:;", None),
        ("card,NVIDIA,41,40:;", "101 of 100 devmem"),
        ("card,NVIDIA,40,41:;", "101 of 100 devcore"),
        ("elsewhere,NVIDIA,1,0:;", "of 0 devmem"),
        (None, "without a booking"),
    ],
)
def test_the_audit_sees_a_moment_of_overbooking(booking, fault):
    audit = Audit(lambda _: [{"id": "card", "devmem": 100, "devcore": 100, "count": 2}])
    first = bound("first", "card,NVIDIA,60,60:;")
    audit.observe(first)
    audit.observe(bound("second", booking))
    audit.observe(first, gone=True)
    assert fault in audit.faults[0] if fault else not audit.faults


@pytest.mark.parametrize(
    ("sizes", "fault"),
    [([40, 40, 40], None), ([41], "101 of 100 devmem"), ([40, 40, 40, 1], "101 of 100 devmem")],
)
def test_the_audit_lets_swappable_pods_take_turns(sizes, fault):
    audit = Audit(lambda _: [{"id": "card", "devmem": 100, "devcore": 100, "count": 9}])
    audit.observe(bound("fixed", "card,NVIDIA,60,0:;"))
    for number, size in enumerate(sizes):
        pod = bound(f"p{number}", f"card,NVIDIA,{size},0:;")
        pod["metadata"]["annotations"][SWAPPABLE] = "true"
        audit.observe(pod)
    assert fault in audit.faults[0] if fault else not audit.faults


def test_a_node_writes_none_of_the_machines_files(cluster):
    name = f"aliquot-{secrets.token_hex(8)}"
    private = ("/var/lib", "/var/log", "/usr/local", "/run", "/dev/shm", "/tmp")
    for folder in (*private, "/etc", "/opt"):
        path = Path(folder, name)
        written = cluster.script("on", "node1", "touch", path, check=False).returncode == 0
        assert written == (folder in private)
        assert not path.exists()
        assert not cluster.path_on("node2", path).exists()


def test_a_cluster_that_is_interrupted_as_it_starts_leaves_nothing(cluster, tmp_path):
    folder = tmp_path / "cluster"
    holder = Process([UP, "hold"], cluster.environment | {"K8S_STATE": str(folder)})
    try:
        wait_until((folder / "etcd.pid").exists, "a first daemon", PATIENCE)
        cgroups = [Path(each) for each in (folder / "cgroups").read_text().split()]
        holder.signal(signal.SIGINT)
    finally:
        holder.finish(PATIENCE)
    # The kernel lets a cgroup go only when no process is in it.
    assert cgroups
    assert [each for each in (folder, *cgroups) if each.exists()] == []
