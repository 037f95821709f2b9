"""Rights, policies and the webhook's conditions on a real API server, with the webhook down."""

import re

import pytest
from deploy.chart import NAMESPACE
from deploy.release import ALLOCATED, PODS, asking, installed, refusal
from harness import ROOT, wait_until
from harness.kubernetes import pod

GPU = {"nvidia.com/gpu": 1}
IGNORE = {"hami.io/webhook": "ignore"}
GUARDED = "only the GPU scheduler may"


def assignment_keys():
    """Read from the code, so that a new one cannot be left unguarded."""
    header = "".join(path.read_text() for path in (ROOT / "src/kube").glob("*.h"))
    values = dict(re.findall(r'(k\w+) = "(.*?)"', header))
    listed = re.search(r"kAssignmentKeys\[\] = {(.*?)}", header, re.DOTALL)[1]
    return [values[name] for name in re.findall(r"\w+", listed)]


@pytest.fixture(scope="module")
def release(api_server):
    settings = {"scheduler.admissionWebhook.whitelistNamespaces": ["kube-public"]}
    with installed(api_server, settings) as release:
        for name in ("a", "b"):
            api_server.create("/api/v1/nodes", {"metadata": {"name": name}})
        yield release


@pytest.fixture
def pods(namespace):
    return f"/api/v1/namespaces/{namespace}/pods"


def binding(name, annotations):
    return {"metadata": {"name": name, "annotations": annotations}, "target": {"name": "a"}}


@pytest.mark.parametrize("place", ["containers", "initContainers"])
@pytest.mark.parametrize("side", ["limits", "requests"])
@pytest.mark.parametrize("resource", ["gpu", "gpumem", "gpumem-percentage", "gpucores"])
def test_a_gpu_pod_is_refused_while_the_webhook_is_down(release, place, side, resource):
    body = pod("trainer")
    second = {"name": "gpu", "image": "none", "resources": {side: {f"nvidia.com/{resource}": "1"}}}
    body["spec"].setdefault(place, []).append(second)
    assert 'failed calling webhook \\"gpu.aliquot.io' in release.try_pod(body)


@pytest.mark.parametrize(
    "limits", [{}, {"cpu": 1}, {"nvidia.com/gpu": 0}, {"nvidia.com/gpumem": "0Gi"}, {"a.b/gpu": 1}]
)
def test_other_pods_pass_while_the_webhook_is_down(release, limits):
    assert release.try_pod(asking(limits)) == ""


def test_a_pod_without_containers_gets_the_usual_error(release):
    assert "spec.containers: Required" in release.try_pod({"metadata": {"name": "a"}, "spec": {}})


def test_a_namespace_can_skip_the_webhook_but_no_pod_by_itself(release, api_server, namespace):
    assert release.try_pod(asking(GPU, labels=IGNORE)) != ""
    assert release.try_pod(asking(GPU), "kube-public") == ""
    assert release.try_pod(asking(GPU), namespace) != ""
    api_server.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": IGNORE}})
    wait_until(lambda: release.try_pod(asking(GPU), namespace) == "")


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet"])
def test_our_own_pods_never_wait_for_the_webhook(release, kind):
    spec = release.rendering.pod(kind)["spec"]
    container = spec["containers"][0] | {"resources": {"limits": GPU}}
    body = {"metadata": {"name": "ours"}, "spec": spec | {"containers": [container]}}
    assert release.try_pod(body, NAMESPACE) == ""
    assert "gpu.aliquot.io" in release.try_pod(body, "default")


def test_the_scheduler_meets_the_restricted_pod_security_standard(release, api_server):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    body = {"metadata": {"generateName": "restricted-", "labels": labels}}
    namespace = api_server.create("/api/v1/namespaces", body)["metadata"]["name"]

    def attempt(kind):
        spec = release.rendering.pod(kind)["spec"]
        return release.try_pod({"metadata": {"name": "ours"}, "spec": spec}, namespace)

    assert "violates PodSecurity" in attempt("DaemonSet")
    assert attempt("Deployment") == ""


@pytest.mark.parametrize("key", assignment_keys())
def test_no_pod_is_created_with_an_assignment(release, key):
    body = asking(GPU, labels=IGNORE, annotations={key: ""})
    body["spec"]["nodeName"] = "a"
    assert f"metadata.annotations[{key}]: {GUARDED}" in release.try_pod(body, "kube-public")


@pytest.mark.parametrize("route", ["p/binding", "../bindings"])
def test_an_owner_cannot_bind_with_an_assignment(release, api_server, pods, route):
    api_server.create(pods, pod("p"))
    path = f"{pods}/{route}".replace("pods/../", "")
    assert GUARDED in refusal(api_server.create, path, binding("p", {ALLOCATED: "mine"}))
    assert refusal(api_server.create, path, binding("p", {"note": "mine"})) == ""


@pytest.mark.parametrize("route", ["p", "p/status"])
def test_the_schedulers_assignment_cannot_be_edited(release, api_server, pods, route):
    api_server.create(pods, pod("p"))
    token = release.token("scheduler")
    api_server.create(f"{pods}/p/binding", binding("p", {ALLOCATED: "small"}), token=token)

    def edit(annotations):
        body = {"metadata": {"annotations": annotations}}
        return refusal(api_server.patch, f"{pods}/{route}", body)

    for annotations in ({ALLOCATED: "large"}, {ALLOCATED: None}, None, {"hami.io/bind-phase": ""}):
        assert GUARDED in edit(annotations)
    assert edit({"note": "mine", "hami.io/gpu-scheduler-policy": "spread"}) == ""
    api_server.delete(f"{pods}/p")


def test_an_agent_changes_only_its_own_nodes_annotations(release, api_server):
    token = release.agent_token("a")

    def patch(node, body, token=token):
        return refusal(api_server.patch, f"/api/v1/nodes/{node}", body, token=token)

    note = {"metadata": {"annotations": {"aliquot.io/agent": "{}"}}}
    assert patch("a", note) == ""
    assert "only its own node" in patch("b", note)
    assert "only its own node" in patch("a", note, release.token("agent"))
    assert "no spec or label" in patch("a", {"spec": {"unschedulable": True}})
    assert "no spec or label" in patch("a", {"metadata": {"labels": {"pool": "secret"}}})
    assert "forbidden" in refusal(api_server.create, PODS, pod("p"), token=token)


WEBHOOKS = "admissionregistration.k8s.io/mutatingwebhookconfigurations"


@pytest.mark.parametrize(
    ("component", "allowed", "denied"),
    [
        ("scheduler", "patch pods", "create pods"),
        ("scheduler", "watch nodes", "patch nodes"),
        ("scheduler", "watch resourcequotas", "patch resourcequotas"),
        ("scheduler", "create pods:binding", "create pods:exec"),
        ("scheduler", f"patch {WEBHOOKS} - aliquot-webhook", f"patch {WEBHOOKS} - hami-webhook"),
        (
            "scheduler",
            f"get secrets {NAMESPACE} aliquot-scheduler-tls",
            f"list secrets {NAMESPACE}",
        ),
        (
            "scheduler",
            f"update coordination.k8s.io/leases {NAMESPACE} aliquot-scheduler",
            "update coordination.k8s.io/leases kube-system hami-scheduler",
        ),
        ("agent", "watch pods", "patch pods"),
        ("agent", "patch nodes", "patch nodes:status"),
        ("agent", "create events", f"get secrets {NAMESPACE} aliquot-scheduler-tls"),
    ],
)
def test_rights_end_at_what_is_needed(release, component, allowed, denied):
    assert release.may(component, allowed)
    assert not release.may(component, denied)
