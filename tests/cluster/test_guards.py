"""What the installed webhooks and policy keep a pod's owner from doing."""

import pytest
from cluster.rig.audit import BOOKING
from cluster.rig.manifests import container, gpu_pod, plain_pod, pod
from cluster.rig.pods import Witness, assert_has_own_grant
from cluster.rig.release import SCHEDULER_NAME
from harness import wait_until
from harness.kubernetes import ApiError

pytestmark = pytest.mark.usefixtures("release")

SKIP_WEBHOOK = {"hami.io/webhook": "ignore"}


@pytest.fixture
def owner(cluster, space):
    """The token of a user who may do anything to the namespace's pods."""
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{space.name}"
    resources = ["pods", "pods/status", "pods/binding", "bindings"]
    rule = {"apiGroups": [""], "resources": resources, "verbs": ["*"]}
    cluster.create(f"{rbac}/roles", {"metadata": {"name": "owner"}, "rules": [rule]})
    binding = {
        "metadata": {"name": "owner"},
        "roleRef": {"kind": "Role", "name": "owner"},
        "subjects": [{"kind": "ServiceAccount", "name": "owner"}],
    }
    cluster.create(f"{rbac}/rolebindings", binding)
    return cluster.account_token(space.name, "owner")


def test_an_owner_cannot_forge_a_booking(cluster, space, owner):
    tenant = space.start(gpu_pod("tenant", 1000))
    waiting = space.create(gpu_pod("waiting", 1000, node="nowhere"))
    forged = {BOOKING: f"{tenant.cards()[0]},NVIDIA,20000,0:;"}
    pods = f"{space.path}/pods"
    bypass = gpu_pod("new", 1000, annotations=forged, nodeName=tenant.node)
    binding = {"metadata": {"name": "waiting", "annotations": forged}, "target": {"name": "node1"}}

    cluster.patch(tenant.path, {"metadata": {"annotations": {"note": "mine"}}}, token=owner)
    cluster.patch(space.path, {"metadata": {"labels": SKIP_WEBHOOK}})
    unchanged = gpu_pod("probe", 1000, nodeName=tenant.node)
    wait_until(lambda: not space.refusal(unchanged), "the namespace to skip the webhook")
    for write, path, body in (
        (cluster.create, pods, bypass),
        (cluster.patch, tenant.path, {"metadata": {"annotations": forged}}),
        (cluster.patch, tenant.path, {"metadata": {"annotations": {BOOKING: None}}}),
        (cluster.patch, f"{tenant.path}/status", {"metadata": {"annotations": forged}}),
        (cluster.create, f"{waiting.path}/binding", binding),
        (cluster.create, f"{space.path}/bindings", binding),
    ):
        with pytest.raises(ApiError, match="ValidatingAdmissionPolicy"):
            write(path, body, token=owner)
    assert_has_own_grant(tenant, 1000)


def test_an_owner_cannot_switch_the_limit_off(cluster, space):
    loose = container(memory=1000, env=[{"name": "CUDA_DISABLE_CONTROL", "value": "true"}])
    assert "CUDA_DISABLE_CONTROL" in space.refusal(pod("loose", loose))
    labelled = pod("loose", loose, labels=SKIP_WEBHOOK, schedulerName=SCHEDULER_NAME)
    assert "CUDA_DISABLE_CONTROL" in space.refusal(labelled)

    cluster.patch(space.path, {"metadata": {"labels": SKIP_WEBHOOK}})
    wait_until(lambda: not space.refusal(labelled), "the namespace to skip the webhook")
    unseen = space.create(labelled)
    unseen.wait(lambda: "CUDA_DISABLE_CONTROL" in str(unseen.object["status"]), "to be refused")
    assert not unseen.node


def test_with_the_webhook_down_only_gpu_pods_are_refused(cluster, release, space):
    witness = Witness(space.create(gpu_pod("witness", Witness.MEMORY)))
    with release.without_schedulers():
        assert "failed calling webhook" in space.refusal(gpu_pod("new", 1000))
        space.start(plain_pod("plain"))
        witness.assert_undisturbed()
    assert_has_own_grant(space.start(gpu_pod("new", 1000)), 1000)
