"""The certificate that the scheduler makes, keeps in a Secret and has the API server trust."""

import base64
import contextlib
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT, wait_until
from harness.scheduler import Scheduler
from scheduler.admission.webhook import CONFIGURATIONS, entry, is_in_force
from scheduler.tls.certificates import issue, served


class Installation(contextlib.ExitStack):
    def __init__(self, api_server, namespace):
        super().__init__()
        self.api, self.namespace = api_server, namespace
        self.secrets = f"/api/v1/namespaces/{namespace}/secrets"
        self.configuration = f"{CONFIGURATIONS}/{namespace}"

    def start(self, *flags, namespace=None):
        scheduler = Scheduler(
            self.api,
            "--webhook-bind=127.0.0.1:0",
            "--tls-secret=tls",
            "--tls-dns-name=127.0.0.1,webhook.example",
            f"--webhook-configuration={self.namespace}",
            *flags,
            env={"POD_NAMESPACE": namespace or self.namespace},
        )
        return self.enter_context(scheduler)

    def register(self, scheduler):
        """As Helm does: two webhooks, with no bundle."""
        url = scheduler.urls["webhook"]
        webhooks = [entry(name, url, self.namespace) for name in ("gpu", "other")]
        body = {"metadata": {"name": self.namespace}, "webhooks": webhooks}
        if self.api.find(self.configuration):
            return self.api.patch(self.configuration, body)
        self.callback(self.api.delete, self.configuration)
        return self.api.create(CONFIGURATIONS, body)

    def store(self, **entries):
        strings = {key.replace("_", "."): text for key, text in entries.items()}
        self.api.create(self.secrets, {"metadata": {"name": "tls"}, "stringData": strings})

    def secret(self):
        data = (self.api.find(f"{self.secrets}/tls") or {}).get("data", {})
        return {key: base64.b64decode(text).decode() for key, text in data.items()}

    def bundle(self):
        """Empty unless both webhooks have the same."""
        webhooks = self.api.get(self.configuration)["webhooks"]
        first, second = (each["clientConfig"].get("caBundle", "") for each in webhooks)
        return base64.b64decode(first).decode() if first == second else ""

    def await_trust(self):
        wait_until(lambda: is_in_force(self.api, self.namespace), "the API server to trust it")


@pytest.fixture
def installation(api_server, namespace):
    with Installation(api_server, namespace) as installation:
        yield installation


def verifies(scheduler, bundle, name):
    url = urlsplit(scheduler.urls["webhook"])
    with socket.create_connection((url.hostname, url.port), TIMEOUT) as plain:
        try:
            ssl.create_default_context(cadata=bundle).wrap_socket(
                plain, server_hostname=name
            ).close()
        except ssl.SSLCertVerificationError:
            return False
    return True


def test_a_certificate_is_made_trusted_and_kept_over_a_restart(installation):
    scheduler = installation.start().ready()
    installation.register(scheduler)
    installation.await_trust()
    secret = installation.secret()
    assert sorted(secret) == ["ca.crt", "tls.crt", "tls.key"]
    assert served(scheduler) == secret["tls.crt"] == installation.bundle()
    assert verifies(scheduler, secret["ca.crt"], "webhook.example")
    assert not verifies(scheduler, secret["ca.crt"], "other.example")

    scheduler.kill()
    assert served(installation.start().ready()) == secret["tls.crt"]


def test_a_bundle_that_an_upgrade_clears_comes_back_and_nothing_else_changes(installation):
    scheduler = installation.start().ready()
    for _ in range(2):
        rendered = installation.register(scheduler)["webhooks"]
        assert wait_until(installation.bundle) == served(scheduler)
        webhooks = installation.api.get(installation.configuration)["webhooks"]
        for each in webhooks:
            del each["clientConfig"]["caBundle"]
        assert webhooks == rendered
    installation.await_trust()


@pytest.mark.parametrize("rendered_empty", [False, True])
def test_replicas_that_race_agree_on_one_certificate(installation, rendered_empty):
    if rendered_empty:
        installation.store()
    pool = installation.enter_context(ThreadPoolExecutor(4))  # A process ends with its thread.
    replicas = [each.ready() for each in pool.map(lambda _: installation.start(), range(4))]
    assert {served(each) for each in replicas} == {installation.secret()["ca.crt"]}

    # This time they are woken by the same event.
    first = served(replicas[0])
    installation.register(replicas[0])
    installation.api.delete(f"{installation.secrets}/tls")
    wait_until(lambda: all(served(each) != first for each in replicas), "a new certificate")
    wait_until(
        lambda: {served(each) for each in replicas} == {installation.bundle()}, "one of them"
    )
    assert installation.secret()["ca.crt"] == installation.bundle()
    assert not any("cannot keep" in each.stderr for each in replicas)


def test_a_successor_is_trusted_before_it_is_served(installation, tmp_path):
    old = issue(tmp_path, days=2)
    installation.store(tls_crt=old.certificate, tls_key=old.key)
    scheduler = installation.start().ready()
    assert served(scheduler) != old.certificate  # It lacks a name, so it is replaced at once.
    old = served(scheduler)
    scheduler.kill()

    # To one that wants four years, a year is less than a third.
    scheduler = installation.start(f"--tls-lifetime={4 * 365 * 86400}").ready()
    installation.register(scheduler)
    successor = installation.secret()["next.crt"]
    assert wait_until(installation.bundle) == old + successor
    installation.await_trust()
    assert served(scheduler) == old

    # One that wants twenty seconds gives the API server only one to learn of the successor.
    hasty = installation.start("--tls-lifetime=20")
    wait_until(lambda: served(scheduler) == successor, "the successor")
    assert served(hasty.ready()) == successor
    assert installation.bundle() == old + successor
    assert "next.key" not in installation.secret()
    installation.register(hasty)
    wait_until(installation.bundle)
    installation.await_trust()


def test_time_alone_brings_a_new_certificate_and_takes_the_old_from_the_bundle(installation):
    installation.register(installation.start("--tls-lifetime=2"))
    first = wait_until(installation.secret)["tls.crt"]
    wait_until(lambda: (bundle := installation.bundle()) and first not in bundle, "the renewal")


def test_a_damaged_secret_is_mended(installation, tmp_path):
    installation.store(
        tls_crt=issue(tmp_path).certificate,
        tls_key="junk",
        next_crt="junk",
        ca_crt="junk",
        other="kept",
    )
    scheduler = installation.start().ready()
    secret = installation.secret()
    assert served(scheduler) == secret["tls.crt"] == secret["ca.crt"]
    assert ("next.crt" in secret, secret["other"]) == (False, "kept")


def test_replicas_with_different_names_do_not_undo_each_others_work(installation):
    first = installation.start().ready()
    second = installation.start("--tls-dns-name=new.example").ready()
    wait_until(lambda: served(first) == served(second), "one certificate")
    for name in ("webhook.example", "new.example"):
        assert verifies(first, installation.secret()["ca.crt"], name)


def test_a_replica_without_a_certificate_is_not_ready_and_says_why(installation):
    late = f"{installation.namespace}-late"
    scheduler = installation.start(namespace=late)
    wait_until(lambda: f'"{late}" not found' in scheduler.request("GET", "/readyz")[1], "the cause")
    status, text = scheduler.request("GET", "/readyz")
    assert (status, "no certificate from Secret tls yet" in text) == (503, True)
    installation.api.create("/api/v1/namespaces", {"metadata": {"name": late}})
    scheduler.ready()
