"""What the webhook writes into a pod, and which pods it leaves alone."""

import pytest
from harness.bookings import container
from scheduler.admission.webhook import Webhook, env_of, limits_of, pod

OURS = "aliquot-scheduler"
HIDDEN = ["NVIDIA_VISIBLE_DEVICES=void"]


@pytest.mark.parametrize(
    ("written", "added"),
    [
        ({"gpu": 1}, {"gpucores": "100"}),
        ({"gpu": 2, "gpumem": 4096, "gpucores": 30}, {}),
        ({"gpumem": "4Gi"}, {"gpu": "1"}),
        ({"gpucores": 30}, {"gpu": "1"}),
        ({"gpumem_percentage": 50}, {"gpu": "1"}),
        ({"gpumem_percentage": 100}, {"gpu": "1", "gpucores": "100"}),
        ({"gpu": 1, "gpucores": 0}, {}),
    ],
)
def test_a_gpu_pod_gets_our_scheduler_and_hamis_defaults(webhook, written, added):
    main = container(**written)
    spec = webhook.admit(main)
    assert spec["schedulerName"] == OURS
    assert limits_of(spec) == limits_of({"containers": [main]}) | added
    assert env_of(spec) == []


def test_each_kind_of_container_is_treated_by_itself(webhook):
    first = [container("fetch"), container("warm", gpumem=100, priority=0)]
    spec = webhook.admit(container("log"), container(gpu=1), initContainers=first)
    assert env_of(spec, 0, "initContainers") == env_of(spec, 0) == HIDDEN
    assert env_of(spec, 1, "initContainers") == ["CUDA_TASK_PRIORITY=0"]
    assert limits_of(spec, 1, "initContainers")["gpu"] == "1"
    assert (env_of(spec, 1), limits_of(spec, 1)["gpucores"]) == ([], "100")

    sidecar = container("serve", gpumem=100, restartPolicy="Always")
    assert webhook.admit(container(), initContainers=[sidecar])["schedulerName"] == OURS


@pytest.mark.parametrize(
    "main",
    [
        container(),
        container(gpu=0),
        container(env={"NVIDIA_VISIBLE_DEVICES": "all"}),
        container(
            env={
                "NVIDIA_VISIBLE_DEVICES": {
                    "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}
                }
            }
        ),
        container()
        | {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": v} for v in ("none", "0")]},
    ],
)
def test_a_container_that_asks_for_no_card_sees_none(webhook, main):
    spec = webhook.admit(main)
    assert spec["containers"][0]["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
    assert spec["schedulerName"] == "default-scheduler"


def test_an_amount_that_brings_no_card_shows_none(webhook):
    """The kubelet ignores resources that its node does not offer, so this pod would run."""
    spec = webhook.admit(container(gpumem=1), schedulerName="other", nodeName="a")
    assert env_of(spec) == HIDDEN


@pytest.mark.parametrize(
    "main",
    [
        container(securityContext={"privileged": True}),
        container(resources={"limits": {"nvidia.com/mig-1g.5gb": "1"}}),
        container(resources={"limits": {"volcano.sh/vgpu-number": "1"}}),
    ],
)
def test_cards_that_come_from_elsewhere_are_not_hidden(webhook, main):
    assert env_of(webhook.admit(main)) == []


@pytest.mark.parametrize(
    ("flags", "settings"),
    [([], {"overwriteEnv": False}), (["--infrastructure-namespaces=a,{namespace}"], {})],
)
def test_an_administrator_can_leave_cards_in_sight(api_server, flags, settings):
    with Webhook(api_server, *flags, **settings) as webhook:
        assert env_of(webhook.admit(container())) == []


def test_each_debug_container_sees_no_card(webhook):
    webhook.api.create(webhook.pods, pod(container(gpu=1)))
    debuggers = []
    for name in ("first", "second"):
        change = {"spec": {"ephemeralContainers": [*debuggers, {"name": name, "image": "none"}]}}
        spec = webhook.api.patch(f"{webhook.pods}/job/ephemeralcontainers", change)["spec"]
        debuggers = spec["ephemeralContainers"]
        assert env_of(spec, -1, "ephemeralContainers") == HIDDEN
    webhook.api.delete(webhook.pods)


def test_a_gpu_container_cannot_choose_its_cards(webhook):
    main = container(gpu=1, env={"A": "1", "NVIDIA_VISIBLE_DEVICES": "all", "B": "2"})
    assert env_of(webhook.admit(main)) == ["A=1", "B=2"]
    assert webhook.response(pod(main))["warnings"] == [
        "env NVIDIA_VISIBLE_DEVICES in container main: "
        "removed, since the scheduler chooses the cards"
    ]


@pytest.mark.parametrize("flags", [[], ["--allow-disable-control"]])
def test_cards_are_shown_again_to_a_container_that_has_come_to_ask(api_server, flags):
    hidden = {"A": "1", "NVIDIA_VISIBLE_DEVICES": "void", "B": "2"}
    instance = {"limits": {"nvidia.com/mig-1g.5gb": "1"}}
    with Webhook(api_server, *flags) as webhook:
        for main in (container(gpu=1, env=hidden), container(resources=instance, env=hidden)):
            assert env_of(webhook.admit(main)) == ["A=1", "B=2"]
            assert not webhook.response(pod(main)).get("warnings")


def test_a_container_with_another_makers_card_may_hide_nvidias(webhook):
    intel = {"limits": {"gpu.intel.com/i915": "1"}}
    main = container(resources=intel, env={"NVIDIA_VISIBLE_DEVICES": "void"})
    assert env_of(webhook.admit(main)) == HIDDEN


def test_amounts_that_do_not_mean_what_they_say_get_a_warning(webhook):
    response = webhook.response(pod(container(gpumem=100, gpumem_percentage=50, gpucores=200)))
    assert response["allowed"]
    assert [warning.split()[0] for warning in response["warnings"]] == [
        "nvidia.com/gpumem-percentage",
        "nvidia.com/gpucores",
    ]


def test_near_misses_of_our_names_get_a_warning(webhook):
    slips = pod(container(gpu=1, gpucore=10), annotations={"nvidia.com/use-gpuUUID": "GPU-1"})
    assert [warning.split()[-1] for warning in webhook.response(slips)["warnings"]] == [
        "nvidia.com/use-gpuuuid?",
        "nvidia.com/gpucores?",
    ]


def test_an_unknown_policy_gets_a_warning(webhook):
    slip = pod(container(gpu=1), annotations={"hami.io/gpu-scheduler-policy": "bipack"})
    (warning,) = webhook.response(slip)["warnings"]
    assert "bipack" in warning and warning.endswith("did you mean binpack?")


def test_another_scheduler_is_respected(webhook):
    spec = webhook.admit(container(gpu=1), schedulerName="volcano")
    assert (spec["schedulerName"], limits_of(spec), env_of(spec)) == ("volcano", {"gpu": "1"}, [])
    (warning,) = webhook.response(pod(container(gpu=1), schedulerName="volcano"))["warnings"]
    assert warning.startswith("spec.schedulerName: ")


@pytest.mark.parametrize("name", ["default-scheduler", "hami-scheduler", OURS])
def test_the_default_name_and_hamis_become_ours(webhook, name):
    spec = webhook.admit(container(gpumem=100), schedulerName=name)
    assert (spec["schedulerName"], limits_of(spec)["gpu"]) == (OURS, "1")


def test_the_default_scheduler_can_count_as_a_choice(api_server):
    with Webhook(api_server, "--force-overwrite-default-scheduler=false") as webhook:
        assert webhook.admit(container(gpu=1))["schedulerName"] == "default-scheduler"
        assert (
            webhook.admit(container(gpu=1), schedulerName="hami-scheduler")["schedulerName"] == OURS
        )


def test_without_a_name_of_our_own_pods_keep_theirs(api_server):
    with Webhook(api_server, "--scheduler-name=") as webhook:
        spec = webhook.admit(container(gpumem=100))
        assert (spec["schedulerName"], limits_of(spec)["gpu"]) == ("default-scheduler", "1")


def test_only_the_webhooks_configuration_lets_a_label_opt_out(webhook):
    labels = {"hami.io/webhook": "ignore"}
    spec = webhook.admit(container(gpumem=100), container("other"), labels=labels)
    assert (limits_of(spec)["gpu"], env_of(spec, 1)) == ("1", HIDDEN)
    privileged = container(gpu=1, securityContext={"privileged": True})
    assert "privileged" in webhook.refusal(privileged, labels=labels)


def test_beside_hami_only_pods_for_our_pool_are_touched(api_server):
    def among(*pools):
        rule = {"key": "pool", "operator": "In", "values": pools}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}

    with Webhook(api_server, "--beside-hami", "--claim-node-selector=pool=new") as webhook:
        for ours, spec in [
            (True, {"schedulerName": OURS}),
            (True, {"nodeSelector": {"pool": "new"}}),
            (True, {"nodeSelector": {"pool": "new"}, "schedulerName": "hami-scheduler"}),
            (True, {"affinity": among("new")}),
            (False, {}),
            (False, {"schedulerName": "hami-scheduler"}),
            (False, {"nodeSelector": {"pool": "old"}}),
            (False, {"affinity": among("new", "old")}),
            (False, {"nodeSelector": {"pool": "new"}, "schedulerName": "volcano"}),
        ]:
            stored = webhook.admit(container(gpu=1), container("log"), **spec)
            assert (stored["schedulerName"] == OURS, env_of(stored, 1) == HIDDEN) == (ours, ours), (
                spec
            )


def test_the_device_config_applies_and_a_second_review_adds_nothing(api_server):
    classes = "/apis/node.k8s.io/v1/runtimeclasses"
    settings = {
        "resourceCountName": "example.com/card",
        "defaultGPUNum": 2,
        "gpuCorePolicy": "force",
        "runtimeClassName": "configured",
    }
    with Webhook(api_server, **settings) as webhook:
        for name in ("configured", "own"):
            api_server.create(classes, {"metadata": {"name": name}, "handler": name})
            webhook.callback(api_server.delete, f"{classes}/{name}")
        sources = [{"configMapRef": {"name": "settings"}}]
        weaker = {"GPU_CORE_UTILIZATION_POLICY": "default"}
        spec = webhook.admit(
            container(gpumem=100, priority=2, env=weaker, envFrom=sources), container("log")
        )
        assert limits_of(spec) == {"example.com/card": "2", "gpumem": "100", "priority": "2"}
        assert env_of(spec) == [
            "ALIQUOT_GRANT=",
            "CUDA_TASK_PRIORITY=2",
            "GPU_CORE_UTILIZATION_POLICY=force",
        ]
        assert spec["runtimeClassName"] == "configured"
        assert webhook.response({"spec": spec}) == {"uid": "7", "allowed": True}

        assert (
            webhook.admit(container(gpumem=1), runtimeClassName="own")["runtimeClassName"] == "own"
        )
        assert "runtimeClassName" not in webhook.admit(container())


def test_the_older_version_of_the_review_is_answered_in_kind(api_server):
    with Webhook(api_server, version="v1beta1") as webhook:
        assert webhook.admit(container(gpumem=100))["schedulerName"] == OURS
        older = {"apiVersion": "admission.k8s.io/v1beta1", "request": {"uid": "7"}}
        assert '"apiVersion":"admission.k8s.io/v1beta1"' in webhook.post(older)[1]
