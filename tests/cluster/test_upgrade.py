"""Upgrading, rolling back and uninstalling under running pods."""

import hashlib

from cluster.rig import images
from cluster.rig.cluster import NODES
from cluster.rig.manifests import gpu_pod, plain_pod
from cluster.rig.pods import Witness, assert_has_own_grant
from harness import BUILD


def digest(data):
    return hashlib.sha256(data).hexdigest()


def library_in(pod):
    return pod.shell("sha256sum $(cat /etc/ld.so.preload)").split()[0]


def test_upgrade_and_rollback_leave_running_pods_alone(cluster, release, space):
    old = BUILD.library.read_bytes()
    new = old + b"the next version"
    images.load_product_with_library(cluster, "second", new)
    first = Witness(space.create(gpu_pod("first", Witness.MEMORY, node="node1")))
    holder = space.start(gpu_pod("holder", 20000, cards=2, node="node2"))
    waiter = space.create(gpu_pod("waiter", 8000, node="node2"))
    waiter.wait_unschedulable()

    release.apply("image.tag=second")
    second = Witness(space.create(gpu_pod("second", Witness.MEMORY, node="node1")))
    first.assert_undisturbed()
    assert (library_in(first.pod), library_in(second.pod)) == (digest(old), digest(new))

    release.roll_back()
    third = space.start(gpu_pod("third", 1000, node="node1"))
    assert_has_own_grant(third, 1000)
    first.assert_undisturbed()
    second.assert_undisturbed()
    assert (library_in(second.pod), library_in(third)) == (digest(new), digest(old))

    # A restart mounts the library anew, so the old agent must have kept the newer one's copy.
    cluster.kill_container(second.pod.object, "main")
    second.pod.wait(lambda: second.pod.restarts == 1, "to restart")
    assert_has_own_grant(second.pod, Witness.MEMORY)

    # Three generations of schedulers have known of the holder, and of who waits for it.
    assert not waiter.node
    holder.delete()
    assert_has_own_grant(waiter.wait_running(), 8000)


def test_after_uninstalling_nothing_blocks_pods(cluster, release, space):
    witness = Witness(space.create(gpu_pod("witness", Witness.MEMORY)))
    release.uninstall()
    witness.assert_undisturbed()

    space.start(plain_pod("plain"))
    unserved = space.create(gpu_pod("unserved", 1000))
    assert unserved.object["spec"]["schedulerName"] == "default-scheduler"
    kinds = "mutatingwebhookconfigurations,validatingadmissionpolicies"
    kinds += ",validatingadmissionpolicybindings,clusterroles,clusterrolebindings"
    assert "aliquot" not in cluster.run("kubectl", "get", kinds, "--output=name")
    for name in NODES:
        node = cluster.get(f"/api/v1/nodes/{name}")
        assert not node["spec"].get("taints")
        assert "hami.io/mutex.lock" not in node["metadata"]["annotations"]
