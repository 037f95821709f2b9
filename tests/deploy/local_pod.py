"""A container of the chart as a process of this machine, with the chart's flags and files.

Its paths move under a temporary folder, and its ports to free ones on loopback.
"""

import http.client
import re
import ssl
import tempfile
from pathlib import Path

from deploy.chart import NAMESPACE
from harness import BUILD, TIMEOUT, wait_until
from harness.kubernetes import free_ports, tool
from harness.process import Process

PORTS = (8080, 8443, 9393, 9394, 9395, 9396, 10259)


def new_ports():
    return dict(zip(PORTS, free_ports(len(PORTS)), strict=True))


class LocalContainer:
    def __init__(self, rendering, name, ports):
        self.spec = rendering.container(name)
        self.ports = ports
        self._folder = tempfile.TemporaryDirectory(prefix="pod-")  # Short enough for sockets.
        self.root = Path(self._folder.name)
        self.process = None
        pod = rendering.pod("DaemonSet" if name == "agent" else "Deployment")["spec"]
        volumes = {one["name"]: one for one in pod["volumes"]}
        for mount in self.spec["volumeMounts"]:
            self.path(mount["mountPath"]).mkdir(parents=True, exist_ok=True)
            source = volumes[mount["name"]].get("configMap", {}).get("name")
            for files in rendering.all("ConfigMap"):
                if files["metadata"]["name"] == source:
                    for file, text in files["data"].items():
                        (self.path(mount["mountPath"]) / file).write_text(self._local_ports(text))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            print(self.process.stderr)
        self._folder.cleanup()

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def start(self, *more_flags):
        name = Path(self.spec["command"][0]).name
        program = tool(name) if name == "kube-scheduler" else BUILD.folder / "bin" / name
        flags = [
            self._local_ports(one).replace("=/", f"={self.root}/") for one in self.spec["args"]
        ]
        fields = {"metadata.name": name, "metadata.namespace": NAMESPACE, "spec.nodeName": "a"}
        env = {
            one["name"]: one.get("value") or fields[one["valueFrom"]["fieldRef"]["fieldPath"]]
            for one in self.spec.get("env", [])
        }
        self.process = Process([program, *flags, *more_flags], env)

    def passes(self, probe):
        """As the kubelet judges the container's "livenessProbe" or another."""
        assert self.process.poll() is None, self.process.stderr
        request = self.spec[probe]["httpGet"]
        named = {one["name"]: one["containerPort"] for one in self.spec.get("ports", [])}
        address = ("127.0.0.1", self.ports[named.get(request["port"], request["port"])])
        if request.get("scheme") == "HTTPS":
            unchecked = ssl._create_unverified_context()
            connection = http.client.HTTPSConnection(*address, timeout=TIMEOUT, context=unchecked)
        else:
            connection = http.client.HTTPConnection(*address, timeout=TIMEOUT)
        try:
            connection.request("GET", request["path"])
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()

    def wait_for(self, probe):
        wait_until(lambda: self.passes(probe), f"{self.spec['name']}'s {probe}", 2 * TIMEOUT)

    def _local_ports(self, text):
        pattern = rf"(?:127\.0\.0\.1)?:({'|'.join(map(str, PORTS))})\b"
        return re.sub(pattern, lambda found: f"127.0.0.1:{self.ports[int(found[1])]}", text)
