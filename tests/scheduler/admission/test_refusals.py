"""A pod that cannot work, or could loosen its limit, is refused with the field named."""

import pytest
from harness import wait_until
from harness.bookings import container
from scheduler.admission.webhook import Webhook, env_of, pod

SLICE = {"gpu": 1, "gpumem": 4096, "gpucores": 30}
ELSEWHERE = {"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "value"}}}
LOOSER = [
    ("CUDA_DISABLE_CONTROL", "true"),
    ("CUDA_DISABLE_CONTROL", "1"),
    ("CUDA_DISABLE_CONTROL", ELSEWHERE),
    ("CUDA_DISABLE_CONTROL", "$(OTHER)"),
    ("CUDA_DEVICE_MEMORY_LIMIT", "4097m"),
    ("CUDA_DEVICE_MEMORY_LIMIT_0", "0"),
    ("CUDA_DEVICE_MEMORY_LIMIT_0", "junk"),
    ("CUDA_DEVICE_SM_LIMIT", "31"),
    ("CUDA_DEVICE_SM_LIMIT_0", "0"),
    ("GPU_CORE_UTILIZATION_POLICY", "DISABLE"),
    ("CUDA_TASK_PRIORITY", "0"),
    ("ALIQUOT_GRANT", "/mine"),
    ("LD_PRELOAD", "libjemalloc.so:/usr/lib/libcuda.so.1"),
]


def mounting(path, **amounts):
    return container(volumeMounts=[{"name": "mine", "mountPath": path}], **amounts)


VOLUMES = [{"name": "mine", "emptyDir": {}}]


@pytest.mark.parametrize(
    ("amounts", "field", "words"),
    [
        ({"gpumem_percentage": 101}, "gpumem-percentage", "must be an integer between 0 and 100"),
        ({"gpumem_percentage": -1}, "gpumem-percentage", "must be an integer between 0 and 100"),
        ({"gpu": "500m"}, "gpu", "must be an integer"),
        ({"gpu": 33}, "gpu", "at most 32 cards"),
        ({"gpu": "9e30"}, "gpu", "at most 32 cards"),
        ({"gpumem": "16G"}, "gpumem", "write Mi or Gi"),
        ({"gpumem": -5}, "gpumem", "whole number of MiB"),
        ({"gpucores": -5}, "gpucores", "0 or more"),
        ({"gpu": 0, "gpumem": 100}, "gpumem", "nvidia.com/gpu is 0"),
        ({"gpu": 0, "gpucores": 10}, "gpucores", "nvidia.com/gpu is 0"),
        ({"priority": 1}, "priority", "asks for no card"),
        ({"gpu": 1, "priority": 10**12}, "priority", "must be at most"),
    ],
)
def test_amounts_out_of_range_or_in_contradiction(webhook, amounts, field, words):
    message = webhook.refusal(container("log"), initContainers=[container("warm", **amounts)])
    assert message.startswith(f"nvidia.com/{field} in container warm: ")
    assert words in message


@pytest.mark.parametrize(
    "annotations",
    [
        {"nvidia.com/use-gputype": "A100", "nvidia.com/nouse-gputype": "a10"},
        {"nvidia.com/use-gpuuuid": "GPU-a,GPU-b", "nvidia.com/nouse-gpuuuid": "GPU-b"},
        {"nvidia.com/use-gpuuuid": "GPU-a,GPU-a"},
        {"nvidia.com/vgpu-mode": "shared"},
        {"hami.io/device-scoring-weights": "slot=0,core=0,memory=0"},
    ],
)
def test_annotations_that_no_card_could_satisfy(webhook, annotations):
    field = next(iter(annotations))
    assert webhook.refusal(container(gpu=2), annotations=annotations).startswith(f"{field}: ")
    assert webhook.refusal(container(), annotations=annotations) is None


def test_lists_that_leave_a_card_or_are_blank_pass(webhook):
    lists = {"use-gputype": "A10, H100", "nouse-gputype": "A10", "use-gpuuuid": " "}
    annotations = {f"nvidia.com/{key}": value for key, value in lists.items()}
    assert webhook.refusal(container(gpu=2), annotations=annotations) is None


def test_a_gpu_pod_that_is_privileged_or_names_its_node(webhook):
    helper = container("helper", securityContext={"privileged": True})
    for where in ({"initContainers": [helper]}, {"containers": [container(gpu=1), helper]}):
        manifest = pod(container(gpu=1))
        manifest["spec"] |= where
        status = webhook.response(manifest)["status"]
        assert status["code"] == 403
        assert status["message"].startswith(
            "securityContext.privileged: container helper is privileged"
        )
    message = webhook.refusal(container(gpu=1), nodeName="a")
    assert message.startswith("spec.nodeName: pod has node assigned")
    assert webhook.refusal(helper, nodeName="a") is None


def test_a_pod_without_containers(webhook):
    assert webhook.refusal() == "spec.containers: pod has no containers"


@pytest.mark.parametrize(
    "key",
    [
        "vgpu-devices-allocated",
        "vgpu-devices-to-allocate",
        "vgpu-mig-allocations",
        "vgpu-node",
        "vgpu-time",
        "bind-time",
        "bind-phase",
    ],
)
def test_no_pod_brings_its_own_assignment(webhook, key):
    for way in (
        {},
        {"schedulerName": "other", "nodeName": "a"},
        {"labels": {"hami.io/webhook": "ignore"}},
    ):
        message = webhook.refusal(container(gpu=1), annotations={f"hami.io/{key}": ""}, **way)
        assert message.startswith(f"metadata.annotations[hami.io/{key}]: ")


@pytest.mark.parametrize(("name", "value"), LOOSER)
def test_a_variable_that_could_loosen_a_limit(webhook, name, value):
    message = webhook.refusal(container(env={name: value}, **SLICE))
    assert message.startswith(f"env {name} in container main: ")
    assert "--allow-disable-control" in message


def test_variables_that_tighten_a_limit_or_have_none_to_loosen_pass(webhook):
    tighter = {
        "CUDA_DISABLE_CONTROL": "false",
        "CUDA_DEVICE_MEMORY_LIMIT_0": "4g",
        "CUDA_DEVICE_SM_LIMIT": "30",
        "GPU_CORE_UTILIZATION_POLICY": "force",
        "CUDA_TASK_PRIORITY": "2",
    }
    spec = webhook.admit(container(env=tighter, **SLICE), container("log", env=dict(LOOSER)))
    assert env_of(spec) == [f"{name}={value}" for name, value in tighter.items()]


@pytest.mark.parametrize(
    "path",
    [
        "/etc/ld.so.preload",
        "etc/../etc//ld.so.preload",
        "/etc/aliquot/grant",
        "/var/run/aliquot",
        "/opt/aliquot/lib/libaliquot.so",
        "/usr/local/vgpu/",
        "/run/nvidia-container-devices/all",
    ],
)
def test_a_mount_over_what_sets_the_limit(webhook, path):
    message = webhook.refusal(mounting(path, **SLICE), volumes=VOLUMES)
    assert message.startswith(f'volumeMounts in container main: "{path}" would change')
    message = webhook.refusal(container(terminationMessagePath=path, **SLICE))
    assert message.startswith("terminationMessagePath in container main: ")


@pytest.mark.parametrize("path", ["/etc", "/etc/aliquot-settings", "/usr/local/vgpus"])
def test_mounts_above_and_beside_it_pass(webhook, path):
    assert webhook.refusal(mounting(path, **SLICE), volumes=VOLUMES) is None


def test_a_pod_that_skips_the_webhook_is_stopped_by_the_extender(webhook):
    def error(main):
        manifest = pod(main)
        manifest["metadata"] |= {"namespace": "default", "uid": "7"}
        return webhook.scheduler.filter(manifest, ["a"])["Error"]

    for name, value in (("CUDA_DISABLE_CONTROL", "true"), ("NVIDIA_VISIBLE_DEVICES", "all")):
        loose = container(env={name: value}, **SLICE | {"gpu": 1})
        assert error(loose).startswith(f"env {name} in container main: ")
    assert error(container(gpumem=100)).startswith("nvidia.com/gpu in container main: ")


def test_an_administrator_can_allow_loosening_but_not_forging(api_server):
    with Webhook(api_server, "--allow-disable-control") as webhook:
        for name, value in LOOSER:
            assert webhook.refusal(container(env={name: value}, **SLICE)) is None
        assert webhook.refusal(mounting("/etc/ld.so.preload", **SLICE), volumes=VOLUMES) is None
        forged = {"hami.io/vgpu-node": "a"}
        assert "hami.io/vgpu-node" in webhook.refusal(container(**SLICE), annotations=forged)


def test_a_pod_that_alone_is_over_a_quota(api_server):
    def verdict(*containers, **more):
        return (
            webhook.response(pod(*containers, **more), namespace=webhook.namespace)
            .get("status", {})
            .get("message", "")
        )

    with Webhook(api_server) as webhook:
        quotas = f"/api/v1/namespaces/{webhook.namespace}/resourcequotas"
        hard = {"limits.nvidia.com/gpumem": "4000", "limits.nvidia.com/gpucores": "50"}
        api_server.create(quotas, {"metadata": {"name": "team"}, "spec": {"hard": hard}})
        webhook.callback(api_server.delete, quotas)
        assert wait_until(lambda: webhook.refusal(container(gpu=2, gpumem=2001))) == (
            "nvidia.com/gpumem: exceeding resource quota team: "
            "the pod needs 4002 MiB, and the namespace may have 4000 MiB"
        )
        assert verdict(container(gpu=1)).startswith("nvidia.com/gpucores: exceeding")

        large = container("first", gpumem=4000)
        assert verdict(container(gpumem=4000), initContainers=[large]) == ""
        assert "needs 4001" in verdict(
            container(gpumem=1), initContainers=[large | {"restartPolicy": "Always"}]
        )

        api_server.patch(f"{quotas}/team", {"spec": {"hard": {"limits.nvidia.com/gpumem": "0"}}})
        assert "allows no card memory" in wait_until(
            lambda: verdict(container(gpumem_percentage=1))
        )
        assert verdict(container()) == ""
