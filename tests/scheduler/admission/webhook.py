"""The real scheduler as a webhook of the real API server, which applies and checks its patches."""

import base64
import contextlib
import json
import secrets

from harness import wait_until
from harness.bookings import container
from harness.kubernetes import ApiError
from harness.scheduler import ALLOCATED, Scheduler

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


def pod(*containers, annotations=None, labels=None, **spec):
    metadata = {"name": "job", "annotations": annotations or {}, "labels": labels or {}}
    return {"metadata": metadata, "spec": {"containers": list(containers), **spec}}


def review(manifest, **request):
    request = {"uid": "7", "kind": {"kind": "Pod"}, "operation": "CREATE", **request}
    return {"apiVersion": "admission.k8s.io/v1", "request": {"object": manifest, **request}}


def entry(name, url, namespace, version="v1", bundle=None):
    """A webhook that fails closed, for one namespace."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"]}
    trust = {"caBundle": base64.b64encode(bundle).decode()} if bundle else {}
    return {
        "name": f"{name}.aliquot.io",
        "admissionReviewVersions": [version],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": f"{url}/webhook", **trust},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [
            rule | {"operations": ["CREATE"], "resources": ["pods"]},
            rule | {"operations": ["UPDATE"], "resources": ["pods/ephemeralcontainers"]},
        ],
    }


def refusal(api_server, namespace, manifest):
    """Why the API server would not create the pod, or None."""
    try:
        api_server.create(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", manifest)
    except ApiError as error:
        return json.loads(error.body)["message"].split("denied the request: ")[-1]
    return None


def is_in_force(api_server, namespace):
    forged = pod(container(), annotations={ALLOCATED: ";"})
    return "only the scheduler writes" in (refusal(api_server, namespace, forged) or "")


class Webhook(contextlib.ExitStack):
    """For a new namespace, which a flag may name as {namespace}. `settings` are device-config's."""

    def __init__(self, api_server, *flags, version="v1", **settings):
        super().__init__()
        self.api, self.namespace = api_server, api_server.new_namespace()
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"
        config = api_server.folder / f"{secrets.token_hex(4)}.yaml"
        config.write_text(json.dumps({"nvidia": settings}))
        with contextlib.ExitStack() as started:
            self.scheduler = started.enter_context(
                Scheduler(
                    api_server,
                    "--scheduler-name=aliquot-scheduler",
                    "--webhook-bind=127.0.0.1:0",
                    f"--cert_file={api_server.certificate}",
                    f"--key_file={api_server.key}",
                    f"--device-config-file={config}",
                    *(flag.format(namespace=self.namespace) for flag in flags),
                )
            ).ready()
            url, bundle = self.scheduler.urls["webhook"], api_server.certificate.read_bytes()
            webhooks = [entry("gpu", url, self.namespace, version, bundle)]
            metadata = {"name": self.namespace}
            api_server.create(CONFIGURATIONS, {"metadata": metadata, "webhooks": webhooks})
            started.callback(api_server.delete, f"{CONFIGURATIONS}/{self.namespace}")
            started.callback(api_server.delete, self.pods)
            wait_until(lambda: is_in_force(api_server, self.namespace), "the webhook to be called")
            self.push(started.pop_all())

    def admit(self, *containers, **more):
        """The spec that would be stored."""
        return self.api.create(f"{self.pods}?dryRun=All", pod(*containers, **more))["spec"]

    def refusal(self, *containers, **more):
        return refusal(self.api, self.namespace, pod(*containers, **more))

    def post(self, body):
        """The status and the text, with no API server between."""
        return self.scheduler.request("POST", "/webhook", body, on="webhook")

    def response(self, manifest, **request):
        status, text = self.post(review(manifest, **request))
        assert status == 200, text
        return json.loads(text)["response"]


def limits_of(spec, index=0, kind="containers"):
    limits = spec[kind][index]["resources"].get("limits", {})
    return {name.removeprefix("nvidia.com/"): amount for name, amount in limits.items()}


def env_of(spec, index=0, kind="containers"):
    """As NAME=VALUE, in order."""
    return [f"{each['name']}={each.get('value', '')}" for each in spec[kind][index].get("env", [])]
