"""The chart installed on a real API server that has no controllers, so none of its pods run."""

import contextlib
import re

from deploy.chart import CHART, NAMESPACE, helm, nested, render
from harness import wait_until
from harness.kubernetes import ApiError, pod

ALLOCATED = "hami.io/vgpu-devices-allocated"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/aliquot-webhook"
SECRET = f"/api/v1/namespaces/{NAMESPACE}/secrets/aliquot-scheduler-tls"
PODS = "/api/v1/namespaces/default/pods"


def asking(limits, name="asks", **metadata):
    body = pod(name, **metadata)
    body["spec"]["containers"][0]["resources"] = {"limits": limits}
    return body


def refusal(call, *arguments, **options):
    """The API server's answer if it refused, else ""."""
    try:
        call(*arguments, **options)
    except ApiError as error:
        return error.body
    return ""


class Release:
    def __init__(self, server, settings):
        self.server = server
        self.settings = settings
        self.rendering = render(settings)

    def helm(self, *arguments, values=None):
        where = ["-n", NAMESPACE, "--kubeconfig", self.server.kubeconfig]
        done = helm(*arguments, *where, values=values)
        assert done.returncode == 0, done.stderr
        assert "Warning" not in done.stderr, done.stderr
        return done.stdout

    def upgrade(self, changes=None):
        values = nested(self.settings | (changes or {}))
        self.helm("upgrade", "aliquot", CHART, "--install", "--create-namespace", values=values)

    def try_pod(self, body, namespace="default"):
        """Why the pod would be refused, or ""."""
        return refusal(self.server.create, f"/api/v1/namespaces/{namespace}/pods?dryRun=All", body)

    def guards(self):
        """Whether the webhook and the policy, which take effect late, each refuse a pod."""
        forged = pod("forged", annotations={ALLOCATED: ""})
        ours = asking({"nvidia.com/gpu": 1})
        ours["spec"]["schedulerName"] = "aliquot-scheduler"
        return bool(self.try_pod(ours)), bool(self.try_pod(forged))

    def token(self, component):
        return self.server.account_token(NAMESPACE, f"aliquot-{component}")

    def agent_token(self, node):
        """As the kubelet of that node gets for the agent's pod."""
        body = pod(f"agent-{node}")
        body["spec"] |= {"nodeName": node, "serviceAccountName": "aliquot-agent"}
        base = f"/api/v1/namespaces/{NAMESPACE}"
        if not self.server.find(f"{base}/pods/agent-{node}"):
            self.server.create(f"{base}/pods", body)
        bound = {"boundObjectRef": {"kind": "Pod", "apiVersion": "v1", "name": f"agent-{node}"}}
        answer = self.server.create(f"{base}/serviceaccounts/aliquot-agent/token", {"spec": bound})
        return answer["status"]["token"]

    def may(self, component, request):
        """`request` is "VERB [GROUP/]RESOURCE[:SUBRESOURCE] [NAMESPACE [NAME]]"."""
        verb, what, namespace, name = [*request.split(), "", ""][:4]
        group, resource, below = re.fullmatch(r"(?:(.*)/)?(\w+):?(.*)", what).groups("")
        attributes = {"verb": verb, "group": group, "resource": resource, "subresource": below}
        spec = {
            "user": f"system:serviceaccount:{NAMESPACE}:aliquot-{component}",
            "resourceAttributes": attributes | {"namespace": namespace.strip("-"), "name": name},
        }
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self.server.create(reviews, {"spec": spec})["status"]["allowed"]


@contextlib.contextmanager
def installed(server, settings=None):
    release = Release(server, settings or {})
    release.upgrade()
    try:
        wait_until(lambda: all(release.guards()), "the webhook and the policy")
        yield release
    finally:
        release.helm("uninstall", "aliquot", "--ignore-not-found")
        for namespace in ("default", NAMESPACE):
            server.delete(f"/api/v1/namespaces/{namespace}/pods")
        server.delete("/api/v1/nodes")
        server.delete(f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases")
        wait_until(lambda: not any(release.guards()), "the end of the webhook and the policy")
