"""`aliquot set pod/NAME`, as seen from inside the pod. Cards have 24576 MiB."""

import json

import pytest
from cluster.rig.manifests import gpu_pod
from cluster.rig.pods import assert_has_own_grant, assert_held_to
from harness import BUILD, MiB

pytestmark = pytest.mark.usefixtures("release")


def run_set(pod, *words):
    command = [BUILD.aliquot, "set", f"pod/{pod.name}", "-n", pod.namespace.name, "--timeout=2m"]
    return pod.namespace.cluster.run(*command, *words, check=False)


def resize(pod, *words):
    done = run_set(pod, *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(pod, *words):
    done = run_set(pod, *words)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    return done.stderr


def test_a_running_program_grows_and_shrinks_within_room_quota_and_what_it_holds(cluster, space):
    tenant = space.start(gpu_pod("tenant", 4096, cores=20))
    program = assert_has_own_grant(tenant, 4096)
    same_card = {"nvidia.com/use-gpuuuid": tenant.cards()[0]}

    assert "memory 4096 MiB -> 16384 MiB" in resize(tenant, "--memory=16GiB", "--compute=50")
    assert_held_to(program, 16384)
    assert "compute=50" in tenant.shell("cat /etc/aliquot/grant")
    assert tenant.shell("echo $CUDA_DEVICE_MEMORY_LIMIT_0") == "4096m"
    neighbour = space.create(gpu_pod("neighbour", 12288, annotations=same_card))
    assert "CardInsufficientMemory" in neighbour.wait_unschedulable()

    program.alloc(6144 * MiB)
    assert "which is more than 4096 MiB" in refusal(tenant, "--memory=4GiB")
    assert_held_to(program, 16384)
    assert not neighbour.node

    resize(tenant, "--memory=8GiB")
    assert_held_to(program, 8192)
    assert_has_own_grant(neighbour.wait_running(), 12288)
    assert "it can have at most 12288 MiB" in refusal(tenant, "--memory=13GiB")

    quota = {"hard": {"limits.nvidia.com/gpumem": str(12288 + 10240)}}
    cluster.create(f"{space.path}/resourcequotas", {"metadata": {"name": "team"}, "spec": quota})
    # The card has no room for this, so it is refused even before the scheduler sees the quota.
    tenant.wait(lambda: "at most 10240 MiB" in refusal(tenant, "--memory=13GiB"), "to meet quota")
    assert "quota" in refusal(tenant, "--memory=11GiB")
    assert_held_to(program, 8192)

    request = f"aliquot.io/resize={json.dumps({'memoryMiB': 10240})}"
    cluster.run("kubectl", "annotate", "--overwrite", "-n", space.name, "pod", "tenant", request)
    tenant.wait(lambda: program.total() == 10240 * MiB, "to be resized by an annotation")

    cluster.kill_container(tenant.object, "main")
    tenant.wait(lambda: tenant.restarts, "to restart")
    assert_has_own_grant(tenant, 10240)
