"""Installing, upgrading and removing the chart on a real API server."""

import base64
import json
from urllib.parse import urlsplit

import yaml
from deploy.release import ALLOCATED, SECRET, WEBHOOKS, asking, installed
from harness import wait_until
from harness.kubernetes import pod
from harness.scheduler import Scheduler


def differences(rendered, live, path=""):
    """Where the server holds something other than what was rendered. It may hold more keys."""
    if isinstance(rendered, dict) and isinstance(live, dict):
        for key, value in rendered.items():
            yield from differences(value, live.get(key), f"{path}.{key}")
    elif isinstance(rendered, list) and isinstance(live, list) and len(rendered) == len(live):
        for index, pair in enumerate(zip(rendered, live, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif rendered != live:
        yield path, rendered, live


def live_objects(server, manifest):
    options = ["--ignore-not-found", "--output=json", "--filename=-"]
    text = server.kubectl("get", *options, stdin=manifest)
    return json.loads(text)["items"] if text else []


def test_nothing_fights_the_rendered_fields_or_the_schedulers(api_server):
    with installed(api_server, {"dashboard.enabled": True}) as release:
        manifest = release.helm("get", "manifest", "aliquot")
        bundle = base64.b64encode(api_server.certificate.read_bytes()).decode()
        webhooks = api_server.get(WEBHOOKS)["webhooks"]
        for webhook in webhooks:
            webhook["clientConfig"]["caBundle"] = bundle
        token = release.token("scheduler")
        api_server.patch(WEBHOOKS, {"webhooks": webhooks}, token=token)
        api_server.patch(SECRET, {"data": {"ca.crt": bundle}}, token=token)

        release.upgrade({"scheduler.admissionWebhook.podOptOut": True})
        opted_out = asking({"nvidia.com/gpu": 1}, labels={"hami.io/webhook": "ignore"})
        wait_until(lambda: not release.try_pod(opted_out), "the label to take effect")
        release.helm("rollback", "aliquot")

        assert api_server.get(WEBHOOKS)["webhooks"] == webhooks
        assert api_server.get(SECRET)["data"] == {"ca.crt": bundle}
        rendered = list(yaml.load_all(manifest, yaml.CSafeLoader))
        assert list(differences(rendered, live_objects(api_server, manifest))) == []


def test_after_uninstalling_nothing_is_left_or_blocks_a_pod(api_server):
    with installed(api_server) as release:
        manifest = release.helm("get", "manifest", "aliquot")
        release.helm("uninstall", "aliquot")
        assert live_objects(api_server, manifest) == []
        body = asking({"nvidia.com/gpu": 1}, annotations={ALLOCATED: "kept"})
        wait_until(lambda: release.try_pod(body) == "", "a GPU pod to be admitted")


def test_a_webhook_that_is_not_trusted_stops_only_gpu_pods(api_server):
    files = (f"--cert_file={api_server.certificate}", f"--key_file={api_server.key}")
    with Scheduler(api_server, *files, "--webhook-bind=127.0.0.1:0").ready() as scheduler:
        address = {"enabled": True, "port": urlsplit(scheduler.urls["webhook"]).port}
        settings = {
            "scheduler.patch.enabled": False,
            "scheduler.admissionWebhook.customURL": address,
        }
        with installed(api_server, settings) as release:
            assert "x509" in release.try_pod(asking({"nvidia.com/gpu": 1}))
            assert release.try_pod(pod("plain")) == ""
