"""A real etcd and kube-apiserver on loopback, with RBAC and no controllers.

def test_a_label_is_kept(api_server, namespace):
    pods = f"/api/v1/namespaces/{namespace}/pods"
    api_server.create(pods, pod("trainer"))
    api_server.patch(f"{pods}/trainer", {"metadata": {"labels": {"team": "a"}}})
    assert api_server.get(f"{pods}/trainer")["metadata"]["labels"] == {"team": "a"}
"""

import contextlib
import functools
import http.client
import itertools
import json
import os
import secrets
import socket
import ssl
import subprocess
import threading
import time
from pathlib import Path

from harness.build import ROOT
from harness.process import TIMEOUT, Process, wait_until

START_TIMEOUT = 180


@functools.cache
def tool(name):
    """etcd, kubectl, helm and the like."""
    where = subprocess.check_output([ROOT / "scripts/setup.sh", "where"], text=True)
    return Path(where.strip()) / "kubernetes/bin" / name


# Below those that the kernel gives out, and in a stretch that no other worker of this run has.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 16
_PORTS = itertools.cycle(range(12000 + 1000 * _WORKER + os.getpid() % 500, 13000 + 1000 * _WORKER))


def _is_free(port):
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind(("", port))
        return True
    return False


def free_ports(count):
    return list(itertools.islice(filter(_is_free, _PORTS), count))


def pod(name, **metadata):
    """The least that the API server accepts."""
    containers = [{"name": "main", "image": "none"}]
    return {"metadata": {"name": name, **metadata}, "spec": {"containers": containers}}


class ApiError(AssertionError):
    def __init__(self, request, status, body):
        super().__init__(f"{request}: {status} {body}")
        self.status = status
        self.body = body


class ApiClient:
    """Calls are an administrator's, or with `token=` its bearer's. They raise ApiError.

    A subclass provides `token` and `_connection()`.
    """

    def request(self, method, path, body=None, content_type="application/json", token=None):
        """The answer, parsed if it is JSON."""
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": content_type}
        connection = self._connection()
        try:
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            answer = connection.getresponse()
            text = answer.read().decode()
        except BaseException:
            connection.close()
            raise
        if answer.status >= 300:
            raise ApiError(f"{method} {path}", answer.status, text)
        return json.loads(text) if "json" in answer.getheader("Content-Type", "") else text

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def find(self, path, **options):
        """None if there is no such object."""
        try:
            return self.get(path, **options)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def create(self, collection, body, **options):
        return self.request("POST", collection, body, **options)

    def update(self, path, body, **options):
        return self.request("PUT", path, body, **options)

    def patch(self, path, body, **options):
        return self.request("PATCH", path, body, "application/merge-patch+json", **options)

    def delete(self, path, grace=0, **options):
        """An object or a collection. With a grace period, a bound pod stays, terminating."""
        return self.request("DELETE", path, {"gracePeriodSeconds": grace}, **options)

    def new_namespace(self):
        body = {"metadata": {"generateName": "test-"}}
        return self.create("/api/v1/namespaces", body)["metadata"]["name"]

    def account_token(self, namespace, name):
        """Of a service account, which is made if need be."""
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        if not self.find(f"{accounts}/{name}"):
            self.create(accounts, {"metadata": {"name": name}})
        return self.create(f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]


class ApiServer(ApiClient):
    """The two processes, with their files in `folder`.

    `certificate` (with `key`) is the server's, its authority and an administrator's, all in one.
    Pods need no service account, and new nodes get no not-ready taint.
    """

    def __init__(self, folder, flags=()):
        self.folder = Path(folder)
        self.certificate, self.key = self.folder / "tls.crt", self.folder / "tls.key"
        self.token = secrets.token_hex(16)
        self.port, self._etcd_port, self._peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.flags = list(flags)
        self._etcd = self._server = None
        self._local = threading.local()
        self._make_certificate()
        self._tls = ssl.create_default_context(cafile=self.certificate)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig(self.token)

    def __enter__(self):
        try:
            self._start_etcd()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        if self._etcd:
            self._etcd.kill()

    def start(self):
        """On the same port and with the same objects as before. Returns once it is ready."""
        self._server = self._spawn(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            "--permit-address-sharing",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--client-ca-file={self.certificate}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=Node,RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self.flags,
        )
        wait_until(self._is_ready, "the API server", START_TIMEOUT)

    def stop(self):
        """As in a crash. A test that shares the server must start it again."""
        if self._server:
            self._server.kill()

    def restart(self):
        self.stop()
        self.start()

    def write_kubeconfig(self, token, url=None):
        cluster = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path = self.folder / f"{secrets.token_hex(4)}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, stdin=None):
        """What it printed. It must succeed."""
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        command = [tool("kubectl"), *options, *arguments]
        done = subprocess.run(
            command, input=stdin, env={}, capture_output=True, text=True, timeout=START_TIMEOUT
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def connect(self):
        return http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=TIMEOUT, context=self._tls
        )

    def _connection(self):
        """One for each thread and run of the server, which closes one that is idle for 90 s."""
        local = self._local
        if time.monotonic() > getattr(local, "good_until", 0) or local.server is not self._server:
            local.server, local.connection = self._server, self.connect()
        local.good_until = time.monotonic() + 30
        return local.connection

    def _is_ready(self):
        for process in (self._etcd, self._server):
            assert process.poll() is None, process.stderr[-4000:]
        try:
            return self.get("/readyz") and self.get("/api/v1/namespaces/default")
        except (OSError, http.client.HTTPException, ApiError):
            return False

    def _spawn(self, name, *flags):
        command = ["setpriv", "--pdeathsig=KILL", tool(name), *flags]
        return Process(command, {"PATH": os.environ["PATH"], "GOGC": "400"}, cwd=self.folder)

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._etcd = self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
        )

    def _make_certificate(self):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        names = "subjectAltName=IP:127.0.0.1,DNS:kubernetes.default.svc"
        subject = ["-subj", "/O=system:masters/CN=certified", "-addext", names]
        files = ["-keyout", self.key, "-out", self.certificate]
        subprocess.run([*command.split(), *subject, *files], check=True, capture_output=True)
