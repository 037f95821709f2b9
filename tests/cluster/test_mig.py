"""Dynamic MIG, on a node that also has a whole card and a shared one."""

import json
import os

import pytest
from cluster.rig.cluster import PATIENCE
from cluster.rig.manifests import gpu_pod
from cluster.rig.pods import assert_has_own_grant, assert_held_to
from cluster.rig.release import NAMESPACE
from harness import BUILD, MiB, wait_until
from harness.mig import MigAdmin

NODE = "node1"
MODES = {"name": NODE, "devicemodes": {"mig": {"index": [0]}, "whole": {"index": [1]}}}

# The profiles of a whole card, half of one and a seventh, with their MiB.
PROFILES = {
    "A100": {"7g.40gb": 40192, "3g.20gb": 19968, "1g.5gb": 4864},
    "H100": {"7g.80gb": 81152, "3g.40gb": 40448, "1g.10gb": 9984},
}

SETTINGS = [
    "devicePlugin.nodeConfiguration.externalConfigName=card-modes",
    # Other cards than those of the other tests, and so other UUIDs.
    "devicePlugin.extraEnvs[0].name=ALIQUOT_SIM_MACHINE",
    # An agent reads this when it starts, so one that has lost the annotation crashes only once.
    "devicePlugin.podAnnotations.crash-at=instance-made",
    "devicePlugin.extraEnvs[1].name=ALIQUOT_CRASH_AT",
    "devicePlugin.extraEnvs[1].valueFrom.fieldRef.fieldPath=metadata.annotations['crash-at']",
]


def install(cluster, release, model):
    if not cluster.find(f"/api/v1/namespaces/{NAMESPACE}"):
        cluster.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    maps = f"/api/v1/namespaces/{NAMESPACE}/configmaps"
    if not cluster.find(f"{maps}/card-modes"):
        data = {"config.json": json.dumps({"nodeconfig": [MODES]})}
        cluster.create(maps, {"metadata": {"name": "card-modes"}, "data": data})
    machine = f"devicePlugin.extraEnvs[0].value={model}-$(NODE_NAME)"
    release.apply(f"simulate=3x{model}", *SETTINGS, machine)
    wait_until(lambda: "migProfiles" in cluster.cards(NODE)[0], "the profiles", PATIENCE)
    release.wait_ready()


def admin_of(cluster, node, model):
    size = {"A100": 40960, "H100": 81559}[model] * MiB
    (state,) = cluster.path_on(node, "/run/aliquot/tenants").glob(f".cards-*-3x{size}")
    own = {"LD_LIBRARY_PATH": str(BUILD.sim), "ALIQUOT_SIM_MACHINE": f"{model}-{node}"}
    cards = {"ALIQUOT_SIM": f"3x{model}", "ALIQUOT_SIM_STATE": str(state)}
    return MigAdmin(os.environ | own | cards)


def wait_for_agent(cluster, path, restarts, words):
    def has_said():
        (status,) = cluster.get(path)["status"]["containerStatuses"]
        is_back = status["restartCount"] == restarts and "running" in status["state"]
        return is_back and words in cluster.get(f"{path}/log")

    wait_until(has_said, f"the agent to say {words}", PATIENCE)


@pytest.mark.parametrize("model", PROFILES)
def test_instances_come_and_go_with_pods_and_outlive_no_crash(cluster, any_release, space, model):
    release, sizes = any_release, PROFILES[model]
    largest, half, seventh = sizes
    install(cluster, release, model)
    admin = admin_of(cluster, NODE, model)
    mig, whole, shared = cluster.cards(NODE)
    assert [(card["mode"], card["count"]) for card in (mig, whole, shared)] == [
        ("mig", 7),
        ("hami-core", 1),
        ("hami-core", 25),
    ]
    assert [admin.is_on(card) for card in range(3)] == [True, False, False]
    assert not admin_of(cluster, "node2", model).is_on(0)

    def pod_on(card, name, memory):
        annotations = {"nvidia.com/use-gpuuuid": card["id"]}
        return space.create(gpu_pod(name, memory, node=NODE, annotations=annotations))

    agent = f"/api/v1/namespaces/{NAMESPACE}/pods/{release.agent(NODE)['metadata']['name']}"
    cluster.patch(agent, {"metadata": {"annotations": {"crash-at": None}}})
    unlucky = pod_on(mig, "unlucky", sizes[half] + 1)
    unlucky.wait(lambda: unlucky.phase == "Failed", "to fail with the agent")
    cleared = f"destroyed the instance {largest} at 0"
    wait_until(lambda: not admin.instances(0), "the instance to be cleared", PATIENCE)
    wait_for_agent(cluster, agent, 1, cleared)
    # The kubelet may have started that one from the pod as it was before the patch.
    cluster.kill_container(cluster.get(agent), "agent")
    wait_for_agent(cluster, agent, 2, "offering nvidia.com/gpu")
    release.wait_ready()

    large, small = pod_on(mig, "large", sizes[half] - 4000), pod_on(mig, "small", 3000)
    on_whole, on_shared = pod_on(whole, "on-whole", 8000), pod_on(shared, "on-shared", 2000)
    assert_held_to(large.wait_running().puppet().open(), sizes[half])
    survivor = small.wait_running().puppet().open()
    assert_held_to(survivor, sizes[seventh])
    assert_has_own_grant(on_whole.wait_running(), 8000)
    assert_has_own_grant(on_shared.wait_running(), 2000)
    instances = {each.profile: each for each in admin.instances(0)}
    assert sorted(instances) == [seventh, half]
    for pod in (large, small):
        (booked,) = json.loads(
            pod.object["metadata"]["annotations"]["hami.io/vgpu-mig-allocations"]
        )
        made = instances[booked["profile"]]
        assert made.start == booked["placement"]["start"]
        assert pod.shell("echo $NVIDIA_VISIBLE_DEVICES") == made.uuid

    large.delete()
    left = [instances[seventh]]
    wait_until(lambda: admin.instances(0) == left, "its instance to go", PATIENCE)
    assert_held_to(survivor, sizes[seventh])
    space.clear()
    wait_until(lambda: not admin.instances(0), "the card to be empty", PATIENCE)
