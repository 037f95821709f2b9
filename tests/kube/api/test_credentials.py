"""Kubeconfigs, service accounts and exec plugins. The API server says who we were taken for."""

import base64
import json
import shutil
import subprocess

import pytest
from harness.api_client import ClientError
from harness.kubernetes import free_ports

PLUGIN_API = "client.authentication.k8s.io/v1"


def whoami(probe, **call):
    reviews = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    user = probe.call("create", reviews, body={"kind": "SelfSubjectReview"}, **call)
    return user["status"]["userInfo"]["username"].rpartition(":")[2]


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


@pytest.fixture
def kubeconfig(api_server, tmp_path):
    def write(user, **changes):
        cluster = {"server": api_server.url, "certificate-authority": str(api_server.certificate)}
        cluster |= {key.replace("_", "-"): value for key, value in changes.items()}
        config = {
            "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(config, indent=1))
        return tmp_path / "config"

    return write


@pytest.fixture
def connect(start, kubeconfig):
    def connect(user, **cluster):
        probe = start()
        probe.do("connect", kubeconfig=kubeconfig(user, **cluster))
        return probe

    return connect


@pytest.fixture
def plugin(tmp_path):
    """A user whose plugin is this script. Each run adds a line to the file `runs`."""

    def write(script, **settings):
        path = tmp_path / "plugin"
        path.write_text(
            f'#!/bin/sh\ncd {tmp_path}\necho "$KUBERNETES_EXEC_INFO" >>runs\n{script}\n'
        )
        path.chmod(0o755)
        return {"exec": {"apiVersion": PLUGIN_API, "command": "./plugin", **settings}}

    return write


def credential(**status):
    return json.dumps({"apiVersion": PLUGIN_API, "kind": "ExecCredential", "status": status})


def test_a_client_certificate_in_files_beside_the_kubeconfig(connect, api_server, tmp_path):
    shutil.copy(api_server.certificate, tmp_path / "a.crt")
    shutil.copy(api_server.key, tmp_path / "a.key")
    user = {"client-certificate": "a.crt", "client-key": "a.key"}
    assert whoami(connect(user, certificate_authority="a.crt")) == "certified"


def test_files_that_powershell_wrote(connect, api_server, tmp_path):
    for name, text in ("a.crt", api_server.certificate.read_text()), ("token", api_server.token):
        (tmp_path / name).write_text(text + "\n", encoding="utf-16", newline="\r\n")
    assert whoami(connect({"tokenFile": "token"}, certificate_authority="a.crt")) == "admin"


def test_inline_data_wins_over_files(connect, api_server):
    pem = encoded(api_server.certificate)
    user = {"client-certificate-data": pem, "client-key-data": encoded(api_server.key)}
    probe = connect(user, certificate_authority="absent", certificate_authority_data=pem)
    assert whoami(probe) == "certified"


def test_a_file_that_kubectl_wrote(start, api_server, tmp_path):
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(api_server.kubectl("config", "view", "--flatten"))
    probe = start(HOME=tmp_path)
    assert probe.do("connect") == "default"
    assert whoami(probe) == "admin"


def test_the_first_file_of_a_list_wins_and_a_context_can_be_chosen(start, api_server, tmp_path):
    first = tmp_path / "first"
    first.write_text(f"""
current-context: mine
contexts:
- name: mine
  context: {{cluster: test, user: masked, namespace: team}}
users:
- name: masked
  user: {{token: {api_server.token}, as: someone, as-groups: [a, b]}}
""")
    (tmp_path / "empty").touch()
    probe = start(KUBECONFIG=f"{tmp_path}/absent:{tmp_path}/empty:{first}::{api_server.kubeconfig}")
    assert (probe.do("connect"), whoami(probe)) == ("team", "someone")
    assert (probe.do("connect", context="test"), whoami(probe)) == ("default", "admin")
    with pytest.raises(ClientError, match='no context named "other"; the nearest is "'):
        probe.do("connect", context="other")


def test_a_service_account_follows_its_token(start, api_server, namespace, tmp_path):
    shutil.copy(api_server.certificate, tmp_path / "ca.crt")
    (tmp_path / "namespace").write_text(namespace)
    (tmp_path / "token").write_text("expired")
    probe = start(KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=api_server.port)
    assert probe.do("connect", account=tmp_path) == namespace
    with pytest.raises(ClientError, match="401"):
        whoami(probe)
    (tmp_path / "token").write_text(api_server.account_token(namespace, "agent") + "\n")
    assert whoami(probe) == "agent"


def test_a_replaced_token_is_used_within_the_same_call(connect, api_server, tmp_path):
    (tmp_path / "token").write_text("expired")
    probe = connect({"tokenFile": "token"})
    (tmp_path / "token").write_text(api_server.token)
    assert whoami(probe) == "admin"


def test_the_server_must_prove_itself(connect, api_server, tmp_path):
    user = {"token": api_server.token}
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout k -out other.crt"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    for cluster in (
        {"certificate_authority": None},
        {"certificate_authority": "other.crt"},
        {"tls_server_name": "other.invalid"},
    ):
        with pytest.raises(ClientError, match="certificate") as caught:
            whoami(connect(user, **cluster))
        assert caught.value.outcome == "not done"
    assert whoami(connect(user, tls_server_name="kubernetes.default.svc")) == "admin"
    unchecked = connect(user, certificate_authority=None, insecure_skip_tls_verify=True)
    assert whoami(unchecked) == "admin"


def test_only_the_kubeconfigs_proxy_is_used_for_loopback(start, kubeconfig, api_server):
    closed = f"http://127.0.0.1:{free_ports(1)[0]}"
    probe = start(HTTPS_PROXY=closed)
    probe.do("connect", kubeconfig=api_server.kubeconfig)
    assert whoami(probe) == "admin"
    probe.do("connect", kubeconfig=kubeconfig({"token": api_server.token}, proxy_url=closed))
    with pytest.raises(ClientError, match=f"port {closed.rpartition(':')[2]}"):
        whoami(probe, attempts=1)


@pytest.mark.parametrize(
    ("expiry", "runs"),
    [(None, 1), ("9999-01-01T00:00:00.5+02:00", 1), ("2001-01-01T00:00:00Z", 2)],
)
def test_a_plugin_runs_again_once_its_token_expires(
    connect, plugin, api_server, tmp_path, expiry, runs
):
    text = credential(token=api_server.token, expirationTimestamp=expiry)
    settings = {"args": [text[:9]], "env": [{"name": "REST", "value": text[9:]}]}
    probe = connect(plugin('echo "$1$REST"', provideClusterInfo=True, **settings))
    assert whoami(probe) == whoami(probe) == "admin"
    questions = (tmp_path / "runs").read_text().splitlines()
    assert len(questions) == runs
    cluster = json.loads(questions[0])["spec"]["cluster"]
    assert cluster["server"] == api_server.url
    assert cluster["certificate-authority-data"] == encoded(api_server.certificate)


def test_a_plugin_runs_again_after_a_rejection(connect, plugin, api_server, tmp_path):
    pair = {
        "clientCertificateData": api_server.certificate.read_text(),
        "clientKeyData": api_server.key.read_text(),
    }
    (tmp_path / "1").write_text(credential(token="revoked"))
    (tmp_path / "2").write_text(credential(**pair))
    assert whoami(connect(plugin("cat $(wc -l <runs)"))) == "certified"


@pytest.mark.parametrize(
    ("script", "settings", "message"),
    [
        ("exit 3", {}, "exited with status 3"),
        ("echo secret", {}, "did not print JSON$"),
        (f"echo '{credential()}'", {}, "neither a token nor"),
        ("exec yes", {}, "printed too much"),
        ("", {"command": "absent-plugin", "installHint": "Install it."}, "No such.*Install it"),
    ],
)
def test_a_plugin_that_fails_is_named(connect, plugin, script, settings, message):
    with pytest.raises(ClientError, match=f"credential plugin .*plugin .*{message}") as caught:
        whoami(connect(plugin(script, **settings)))
    assert caught.value.outcome == "not done"


def test_a_plugin_that_hangs_is_ended(connect, plugin):
    with pytest.raises(ClientError, match="did not finish in time"):
        whoami(connect(plugin("exec sleep 600")), timeout_ms=200)


@pytest.mark.parametrize(
    ("user", "cluster", "message"),
    [
        ({}, {"server": ""}, r"config:\d+: clusters\[0\].cluster.server: is missing"),
        ({}, {"server": "ftp://127.0.0.1"}, "not an http or https URL"),
        ({}, {"certificate_authority_data": "-----"}, "certificate-authority-data: is not base64"),
        ({}, {"certificate_authority": "absent"}, "cannot read .*/absent: No such file"),
        ({}, {"insecure_skip_tls_verify": True}, "beside a certificate authority"),
        ({"client-certificate": "a"}, {}, "client-key: is missing"),
        ({"token": "a\r\nHeader: b"}, {}, "the token holds a line break"),
        ({"tokenFile": "/dev/zero"}, {}, "larger than 16 MiB"),
        ({"auth-provider": {"name": "oidc"}}, {}, "auth-provider: is not supported"),
        ({"exec": {"apiVersion": "v0", "command": "a"}}, {}, "exec.apiVersion: must be"),
    ],
)
def test_a_bad_kubeconfig_is_refused_with_the_cause(connect, user, cluster, message):
    with pytest.raises(ClientError, match=message) as caught:
        connect(user, **cluster)
    assert caught.value.outcome == "config"


def test_no_configuration_at_all(start, tmp_path):
    with pytest.raises(ClientError, match=f"no cluster is configured: {tmp_path}/.kube/config"):
        start(HOME=tmp_path).do("connect")
