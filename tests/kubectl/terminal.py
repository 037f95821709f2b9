"""A scene as an operator sees it: through the commands, and the API server's proxy for pods."""

import http.server
import json
import os
import socketserver
import subprocess
import threading

from harness import BUILD, TIMEOUT, wait_until
from harness.bookings import Scene, container

LABELS = {"app.kubernetes.io/name": "aliquot", "app.kubernetes.io/component": "scheduler"}


class _Tunnel(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_CONNECT(self):  # noqa: N802
        self.address = self.path
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = False

    def do_GET(self):  # noqa: N802
        answer = self.server.answers.get(self.address + self.path)
        if answer == "silence":
            self.rfile.read(1)
        if answer in (None, "silence"):
            self.close_connection = True
            return
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def log_message(self, *_):
        pass


class PodNetwork(socketserver.ThreadingUnixStreamServer):
    """Stands in for every pod. The API server refuses to proxy to loopback, so its traffic to pods
    is routed to this socket, and no packet goes to their addresses."""

    daemon_threads = True

    def __init__(self, folder):
        super().__init__(str(folder / "pods.sock"), _Tunnel)
        self.answers = {}  # By HOST:PORT/PATH.
        transport = {"uds": {"udsName": self.server_address}}
        connection = {"proxyProtocol": "HTTPConnect", "transport": transport}
        config = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }
        (folder / "egress.json").write_text(json.dumps(config))
        self.flag = f"--egress-selector-config-file={folder / 'egress.json'}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Terminal(Scene):
    NETWORK = "192.0.2"

    def __init__(self, server, network):
        super().__init__(server)
        self.network = network
        network.answers.clear()

    def serve_usage(self, node, answer):
        self.network.answers[f"{self.addresses[node]}:9999/usage"] = answer

    def install(self, *flags, device_config="nvidia: {}", ready="True"):
        """What `status` and `why` read of the chart."""
        data = {"metadata": {"name": "device"}, "data": {"device-config.yaml": device_config}}
        self.server.create(self.path("configmaps", self.system), data)
        extender = {**container("extender"), "args": ["--scheduler-name=aliquot-scheduler", *flags]}
        volumes = [{"name": "device-config", "configMap": {"name": "device"}}]
        status = {"conditions": [{"type": "Ready", "status": ready}]}
        self.pod("scheduler", extender, namespace=self.system, volumes=volumes, status=status)
        path = self.path("pods/scheduler", self.system)
        self.server.patch(path, {"metadata": {"labels": LABELS}})

    def run(self, *words, kubeconfig=None, program=(BUILD.aliquot,)):
        env = {
            "KUBECONFIG": str(kubeconfig or self.server.kubeconfig),
            "PATH": f"{BUILD.aliquot.parent}:{os.environ['PATH']}",
        }
        options = {"env": env, "capture_output": True, "text": True, "timeout": 2 * TIMEOUT}
        return subprocess.run([*program, *words], **options)

    def text(self, *words, **options):
        done = self.run(*words, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def json(self, *words, **options):
        return json.loads(self.text(*words, "-o", "json", **options))

    def user(self, *resources, namespace=None):
        """The kubeconfig of one who may get and list these, in a namespace or everywhere."""
        name = self.new_namespace()
        rbac = "/apis/rbac.authorization.k8s.io/v1"
        rule = {"apiGroups": [""], "resources": resources, "verbs": ["get", "list"]}
        self.server.create(f"{rbac}/clusterroles", {"metadata": {"name": name}, "rules": [rule]})
        binding = {
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": "user"}],
        }
        where = f"namespaces/{namespace}/rolebindings" if namespace else "clusterrolebindings"
        self.server.create(f"{rbac}/{where}", binding)
        token = self.server.account_token(name, "user")

        def is_allowed():
            spec = {
                "resourceAttributes": {"verb": "get", "resource": "pods", "namespace": self.team}
            }
            reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            return self.server.create(reviews, {"spec": spec}, token=token)["status"]["allowed"]

        wait_until(is_allowed)
        return self.server.write_kubeconfig(token)
