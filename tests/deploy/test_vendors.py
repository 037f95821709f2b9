"""What switching another vendor on changes in the chart."""

import pytest
import yaml
from deploy.chart import CHART, render
from deploy.release import ALLOCATED, asking, installed, refusal
from harness.kubernetes import pod
from harness.vendors import CASES, NAMES

EVERY = {f"devices.{name}": {"enabled": True, "users": [name]} for name in NAMES.split()}
COUNTED = ("cambricon.com/mlu.smlu.", "mthreads.com/sgpu-")


def managed(rendering):
    (extender,) = yaml.safe_load(rendering.file("config.yaml"))["extenders"]
    return [each["name"] for each in extender["managedResources"]]


def patches_nodes(rendering):
    rules = rendering.one("ClusterRole", "aliquot-scheduler")["rules"]
    return any("nodes" in rule["resources"] and "patch" in rule["verbs"] for rule in rules)


def test_the_chart_knows_every_resource_and_annotation_that_the_scheduler_does():
    rendering = render(EVERY)
    assert f"--vendors={NAMES.replace(' ', ',')}" in rendering.text
    hook = rendering.one("MutatingWebhookConfiguration")["webhooks"][0]["matchConditions"][-1]
    policy = rendering.one("ValidatingAdmissionPolicy", "aliquot-assignments")["spec"]
    guarded = policy["variables"][-1]["expression"].split(".filter")[0]
    names = managed(rendering)
    for case in CASES.values():
        for resource in case.asks | case.limits:
            assert f'"{resource}"' in hook["expression"]
            assert (resource in names) != resource.startswith(COUNTED), resource
        for key in {*case.lists, *case.more} - {"predicate-time"}:
            assert f'"{key}"' in guarded


@pytest.mark.parametrize("name", [None, "amd", "mthreads"])
def test_only_a_vendor_that_is_on_brings_its_resources_and_rights(name):
    rendering = render({key: value for key, value in EVERY.items() if key == f"devices.{name}"})
    assert patches_nodes(rendering) == ("amd.com/gpu" in rendering.text) == (name == "amd")


def test_the_scheduler_may_patch_nodes_only_for_a_lock():
    table = yaml.safe_load((CHART / "files/vendors.yaml").read_text())
    patching = {name for name, vendor in table.items() if vendor.get("patchesNodes")}
    assert patching == {case.vendor for case in CASES.values() if case.lock}


def test_hamis_values_and_device_config_rename_their_resources():
    on = {"devices.hygon.enabled": True, "devices.ascend.enabled": True}
    rendering = render(on | {"dcuResourceMem": "a.b/memory", "devices.ascend.hamiVnpuCore": True})
    config = yaml.safe_load(rendering.file("device-config.yaml"))
    assert config["hygon"] == {"resourceMemoryName": "a.b/memory"}
    assert config["vnpus"]["hamiVnpuCore"] is True
    assert "a.b/memory" in managed(rendering)

    content = "{nvidia: {}, vnpus: {configs: [{commonWord: X, resourceName: a.b/npu}]}}"
    names = managed(render(on | {"device-config.content": content}))
    assert {"a.b/npu", "huawei.com/X-memory"} <= set(names)
    assert "huawei.com/Ascend910A" not in names


def test_a_plugin_may_write_its_own_annotations_and_no_others(api_server, namespace):
    plugin = f"system:serviceaccount:{namespace}:plugin"
    token = api_server.account_token(namespace, "plugin")
    subjects = [{"kind": "User", "name": plugin}]
    role = {"kind": "ClusterRole", "name": "cluster-admin"}
    bindings = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings"
    api_server.create(
        bindings, {"metadata": {"name": "plugin"}, "roleRef": role, "subjects": subjects}
    )
    pods = f"/api/v1/namespaces/{namespace}/pods"
    api_server.create(pods, pod("job"))

    def is_refused(key, **options):
        change = {"metadata": {"annotations": {key: ";"}}}
        why = refusal(api_server.patch, f"{pods}/job?dryRun=All", change, **options)
        assert not why or "only the GPU scheduler may" in why
        return bool(why)

    with installed(
        api_server, EVERY | {"devices.hygon": {"enabled": True, "users": [plugin]}}
    ) as release:
        for key in ("hami.io/dcu-devices-to-allocate", "hami.io/bind-phase"):
            assert is_refused(key)
            assert not is_refused(key, token=token)
        for key in (ALLOCATED, "hami.io/vgpu-node", "hami.io/amd-devices-allocated"):
            assert is_refused(key, token=token)
        assert "gpu.aliquot.io" in release.try_pod(asking({"hygon.com/dcunum": 1}))
