"""The cluster of up.sh: its API, its nodes, and a clock that leaves out other programs' load."""

import ctypes
import http.client
import json
import os
import ssl
import subprocess
import threading
import time
from pathlib import Path

from harness import BUILD, ROOT, Process
from harness.kubernetes import START_TIMEOUT, ApiServer

UP = ROOT / "tests/cluster/up.sh"
NODES = ("node1", "node2")
CONTROL_ADDRESS = "10.244.0.1"
CLONE_NEWNET = 0x40000000

# Only a fault takes this long, even on a loaded machine.
PATIENCE = 120


class Cluster(ApiServer):
    """Inside `with`, this process is on the cluster's network, and so reaches pods and services.

    A cluster that already runs in `folder` is used and left running.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.certificate, self.key = self.folder / "tls.crt", self.folder / "tls.key"
        self.kubeconfig = self.folder / "admin.conf"
        self.environment = {
            **os.environ,
            "K8S_STATE": str(folder),
            "K8S_NODES": str(len(NODES)),
            "PATH": f"{BUILD.aliquot.parent}:{os.environ['PATH']}",
        }
        self._holder = self._server = None
        self._local = threading.local()

    def __enter__(self):
        self._home_network = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        try:
            if not self.folder.exists():
                self._holder = Process([UP, "hold"], self.environment)
                assert self._holder.read_line(2 * START_TIMEOUT), self._holder.stderr
            with open(f"/proc/{self._first_pid('control')}/ns/net") as network:
                join_network(network.fileno())
        except BaseException:
            self.__exit__()
            raise
        self.token = json.loads(self.kubeconfig.read_text())["users"][0]["user"]["token"]
        return self

    def __exit__(self, *_):
        join_network(self._home_network)
        os.close(self._home_network)
        if self._holder:
            done = self._holder.finish(2 * START_TIMEOUT)
            assert not self.folder.exists(), done.stderr

    def script(self, *arguments, check=True):
        """Runs up.sh. Returns what it printed, or with `check=False` all about it."""
        command = [str(word) for word in (UP, *arguments)]
        done = subprocess.run(
            command,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=2 * START_TIMEOUT,
        )
        assert not check or done.returncode == 0, f"{arguments}: {done.stdout}{done.stderr}"
        return done.stdout if check else done

    def run(self, *command, **options):
        return self.script("run", *command, **options)

    def path_on(self, node, path):
        """Where this process finds a node's file."""
        return Path(f"/proc/{self._first_pid(node)}/root{path}")

    def cards(self, node):
        """As the node registers them."""
        annotations = self.get(f"/api/v1/nodes/{node}")["metadata"]["annotations"]
        return json.loads(annotations.get("hami.io/node-nvidia-register", "[]"))

    def label(self, node, labels):
        self.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": labels}})

    def powerful_token(self, account):
        """Of that account in kube-system, which is made an administrator."""
        bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
        binding = {
            "metadata": {"name": account},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": account}],
        }
        if not self.find(f"{bindings}/{account}"):
            self.create(bindings, binding)
        return self.account_token("kube-system", account)

    def kill_container(self, pod, name):
        """SIGKILL, after which the kubelet starts it again."""
        (status,) = (each for each in pod["status"]["containerStatuses"] if each["name"] == name)
        task = status["containerID"].removeprefix("containerd://")
        self.script("on", pod["spec"]["nodeName"], "ctr", "tasks", "kill", "-s", "KILL", task)

    def clock(self):
        """Seconds, which stand still while the cluster has work but other programs have the CPU.

        The cluster's own processes waiting for each other, or for the CPU, count in full. Where
        the kernel keeps no pressure figures, this is the ordinary clock.
        """
        for cgroup in (self.folder / "cgroups").read_text().split():
            try:
                full = (Path(cgroup) / "cpu.pressure").read_text().splitlines()[1]
            except (OSError, IndexError):
                continue
            return time.monotonic() - int(full.rpartition("total=")[2]) / 1e6
        return time.monotonic()

    def connect(self, timeout=PATIENCE):
        trust = ssl.create_default_context(cafile=self.certificate)
        return http.client.HTTPSConnection(CONTROL_ADDRESS, 6443, timeout=timeout, context=trust)

    def _first_pid(self, part):
        return int((self.folder / f"{part}.pid").read_text())


def join_network(descriptor):
    """For this thread and those that it starts."""
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot join the network namespace")
