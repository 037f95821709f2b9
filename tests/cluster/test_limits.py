"""A container is held to its grant, as seen from inside it."""

import pytest
from cluster.rig.cluster import PATIENCE
from cluster.rig.manifests import PORT, container, gpu_pod, plain_pod, pod
from cluster.rig.pods import assert_has_own_grant, assert_held_to, card_of
from harness import MiB, wait_until

pytestmark = pytest.mark.usefixtures("release")

RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 1234,
    "runAsGroup": 1234,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@pytest.mark.parametrize("security", [{}, RESTRICTED], ids=["root", "non-root, read-only"])
def test_the_limit_holds_whatever_the_environment(space, security):
    tenant = space.start(pod("tenant", container(memory=4096, cores=30, securityContext=security)))
    assert tenant.shell("id -u") == str(security.get("runAsUser", 0))
    assert ("Read-only" in tenant.shell("touch /tmp/file")) == bool(security)
    assert tenant.shell("echo $CUDA_DEVICE_MEMORY_LIMIT_0 $CUDA_DEVICE_SM_LIMIT") == "4096m 30"

    first = assert_has_own_grant(tenant, 4096)
    first.alloc(1024 * MiB)
    for prefix in ("env -i", "env CUDA_DEVICE_MEMORY_LIMIT_0=20g CUDA_DISABLE_CONTROL=1"):
        other = tenant.puppet(prefix).open()
        assert other.used() == first.used() > 1024 * MiB
        assert_held_to(other, 4096)
    for path in ("/etc/ld.so.preload", "/etc/aliquot/grant"):
        assert tenant.shell(f"test -s {path} && {{ (: >{path}) 2>&- || echo kept; }}") == "kept"


def test_two_cards_are_each_limited_and_a_plain_pod_sees_none(space):
    manifests = [gpu_pod("pair", 3000, cards=2), plain_pod("plain")]
    pair, plain = (each.wait_running() for each in space.create_at_once(manifests))
    puppet = pair.puppet()
    for device in (0, 1):
        assert_held_to(puppet.open(device), 3000)
    assert {card_of(puppet, 0), card_of(puppet, 1)} == set(pair.cards())
    assert plain.object["spec"]["schedulerName"] == "default-scheduler"
    assert plain.shell("echo $NVIDIA_VISIBLE_DEVICES; ls /etc/ld.so.preload 2>&-") == "void"


def test_init_containers_and_sidecars_get_their_own_grants(space):
    # All want both cards. The init step and the application would not fit at the same time.
    sidecar = container("sidecar", 2000, cards=2, port=PORT + 1, restartPolicy="Always")
    step = container("step", 20000, cards=2, port=PORT + 2)
    idle = container("idle", cards=0, port=PORT + 3)
    main = container("main", 12000, cards=2)
    job = space.create(pod("job", idle, main, initContainers=[sidecar, step], node="node1"))

    assert_held_to(job.puppet(port=PORT + 2).open(), 20000)
    helper = job.puppet(port=PORT + 1).open()
    assert_held_to(helper, 2000)
    neighbour = space.create(gpu_pod("neighbour", 10000, node="node1"))
    assert "CardInsufficientMemory" in neighbour.wait_unschedulable()

    job.shell("kill 1", port=PORT + 2)
    assert_held_to(job.wait_running().puppet().open(), 12000)
    assert_held_to(helper, 2000)
    assert job.shell("echo $NVIDIA_VISIBLE_DEVICES", port=PORT + 3) == "void"
    assert_has_own_grant(neighbour.wait_running(), 10000)

    # The sidecar still counts: without it this would fit on the other card.
    late = space.create(gpu_pod("late", 11500, node="node1"))
    assert "CardInsufficientMemory" in late.wait_unschedulable()


def test_a_restarted_container_has_its_grant_and_no_old_usage(cluster, space):
    tenant = space.start(gpu_pod("tenant", 4096))
    before = assert_has_own_grant(tenant, 4096)
    fresh = before.used()
    before.alloc(3000 * MiB)
    cluster.kill_container(tenant.object, "main")
    wait_until(lambda: tenant.restarts == 1, "the restart", PATIENCE)
    assert assert_has_own_grant(tenant, 4096).used() == fresh
