"""The chart with the DRA driver, alone and beside the device plugin."""

import pytest
from deploy.chart import NAMESPACE, render, template
from deploy.release import Release, refusal
from deploy.test_rendering import host_paths
from harness import wait_until

ALONE = {"dra.enabled": True, "scheduler.enabled": False}
SLICES = "/apis/resource.k8s.io/v1/resourceslices"
CLAIMS = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims"


def test_alone_it_is_the_agent_and_a_class():
    rendering = render(ALONE | {"prometheus.enabled": True}, "--kube-version=1.37.0")
    assert sorted(one["kind"] for one in rendering.objects) == [
        "ClusterRole",
        "ClusterRoleBinding",
        "ConfigMap",
        "ConfigMap",
        "DaemonSet",
        "DeviceClass",
        "PrometheusRule",
        "Service",
        "ServiceAccount",
        "ServiceMonitor",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    ]
    flags = rendering.container("agent")["args"]
    assert "--dra" in flags and "--device-plugin" not in flags
    assert "AliquotAgentDown" in rendering.text and "AliquotSchedulerDown" not in rendering.text


@pytest.mark.parametrize("by_default, through", [(True, "dra"), (False, "device-plugin")])
def test_beside_the_scheduler_the_agent_has_both(by_default, through):
    flags = render({"dra.enabled": True, "dra.byDefault": by_default}).container("agent")["args"]
    assert {"--dra", "--device-plugin", f"--offer-through={through}"} <= set(flags)


@pytest.mark.parametrize("simulate", ["", "2x24GiB"])
def test_the_agent_sees_the_kubelets_registry_and_the_spec_folder(simulate):
    moved = {"devicePlugin.pluginPath": "/data/kubelet/device-plugins", "simulate": simulate}
    paths = host_paths(render(ALONE | moved))
    assert paths["/var/lib/kubelet/plugins_registry"] == "/data/kubelet/plugins_registry"
    assert paths["/cdi"] == "/var/run/cdi"
    assert ("/host" in paths) == (not simulate)


@pytest.mark.parametrize(
    "settings, flags, message",
    [
        ({"scheduler.enabled": False}, [], "needs dra.enabled"),
        (ALONE | {"dra.byDefault": False}, [], "needs dra.enabled and dra.byDefault"),
        (ALONE | {"devicePlugin.enabled": False}, [], "needs devicePlugin.enabled"),
        (ALONE, ["--kube-version=1.33.4"], "needs Kubernetes 1.34"),
    ],
)
def test_what_cannot_work_is_refused(settings, flags, message):
    assert message in template(settings, *flags).stderr


def test_an_agent_may_write_only_its_own_slices(api_server):
    def try_slice(node, driver="gpu.aliquot.io"):
        pool = {"name": node, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": node, "pool": pool}
        body = {"metadata": {"name": "trial"}, "spec": spec}
        return refusal(api_server.create, f"{SLICES}?dryRun=All", body, token=token)

    release = Release(api_server, ALONE)
    release.upgrade()
    try:
        token = release.agent_token("own")
        wait_until(lambda: "its own node's slices" in try_slice("other"), "the policy")
        assert "its own node's slices" in try_slice("own", "net.example.com")
        assert try_slice("own") == ""
        assert release.may("agent", "get resource.k8s.io/resourceclaims default")
        for request in (
            "patch nodes",
            "patch pods",
            "update resource.k8s.io/resourceclaims:status",
        ):
            assert not release.may("agent", request)
    finally:
        release.helm("uninstall", "aliquot")
        api_server.delete(f"/api/v1/namespaces/{NAMESPACE}/pods")


def test_a_claim_that_the_scheduler_would_get_wrong_is_refused(api_server):
    def part(count=1):
        memory = {"requests": {"memory": "4Gi"}}
        return {"deviceClassName": "gpu.aliquot.io", "count": count, "capacity": memory}

    def is_refused(requests, among=None):
        """`among` names the requests that are kept apart: all of them if it is empty."""
        distinct = {"distinctAttribute": "gpu.aliquot.io/uuid", "requests": among}
        devices = {"requests": requests, "constraints": [] if among is None else [distinct]}
        claim = {"metadata": {"name": "trial"}, "spec": {"devices": devices}}
        answer = refusal(api_server.create, f"{CLAIMS}?dryRun=All", claim)
        assert answer == "" or "needs the constraint distinctAttribute" in answer
        return answer != ""

    two, three = ({"name": "a", "exactly": part(count)} for count in (2, 3))
    singles = [{"name": name, "exactly": part()} for name in "bcd"]
    either = {"name": "a", "firstAvailable": [part(2) | {"name": "two"}, part() | {"name": "one"}]}
    whole = {"name": "a", "exactly": {"deviceClassName": "gpu.aliquot.io", "count": 3}}
    release = Release(api_server, ALONE)
    release.upgrade()
    try:
        wait_until(lambda: is_refused([two]), "the policy")
        assert is_refused([three], []) and is_refused([either]) and is_refused([either], ["a/one"])
        assert is_refused([two, *singles], []) and is_refused([two, *singles], ["a", "b"])
        assert not is_refused([two], []) and not is_refused([two, *singles], ["a"])
        assert not is_refused([either], ["a"]) and not is_refused([either], ["a/two"])
        assert not is_refused(singles, []) and not is_refused([whole])
    finally:
        release.helm("uninstall", "aliquot")
