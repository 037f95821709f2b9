"""aliquot-scheduler and kube-scheduler, against the API server of harness.kubernetes.

def test_a_pod_is_placed(api_server, namespace):
    api_server.create(NODES, gpu_node("a"))
    pod = api_server.create(f"/api/v1/namespaces/{namespace}/pods", gpu_pod("job", memory=4096))
    with Scheduler(api_server).ready() as scheduler:
        assert scheduler.filter(pod, ["a"])["NodeNames"] == ["a"]
        assert scheduler.bind(pod, "a") == ""
"""

import http.client
import json
import os
import re
import secrets
import ssl
from urllib.parse import urlsplit

from harness.build import BUILD
from harness.kubernetes import tool
from harness.process import TIMEOUT, Process, wait_until

NODES = "/api/v1/nodes"
REGISTER = "hami.io/node-nvidia-register"
AGENT = "aliquot.io/agent"
ALLOCATED = "hami.io/vgpu-devices-allocated"
RESOURCES = [f"nvidia.com/{name}" for name in ("gpu", "gpumem", "gpumem-percentage", "gpucores")]


def agent_state(state="serving", **more):
    return json.dumps({"version": 1, "state": state, **more})


def gpu_node(name, cards=1, memory=10_000, slots=10, model="NVIDIA A10", labels=None, agent=True):
    """A node without a kubelet. Its cards are NAME-0, NAME-1 and so on."""
    card = {"count": slots, "devmem": memory, "devcore": 100, "type": model, "health": True}
    register = [{"id": f"{name}-{index}", "index": index, **card} for index in range(cards)]
    annotations = {REGISTER: json.dumps(register)}
    if agent:
        annotations[AGENT] = agent_state() if agent is True else agent
    room = {"cpu": "64", "memory": "256Gi", "pods": "250", "nvidia.com/gpu": str(cards * slots)}
    labels = {"kubernetes.io/hostname": name, **(labels or {})}
    return {
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def gpu_container(name="main", cards=1, memory=None, cores=None, **more):
    amounts = {"nvidia.com/gpu": cards, "nvidia.com/gpumem": memory, "nvidia.com/gpucores": cores}
    limits = {key: str(amount) for key, amount in amounts.items() if amount is not None}
    return {"name": name, "image": "none", "resources": {"limits": limits}, **more}


def gpu_pod(name, cards=1, memory=None, cores=None, annotations=None, labels=None, **spec):
    containers = [gpu_container("main", cards, memory, cores)]
    return {
        "metadata": {"name": name, "annotations": annotations or {}, "labels": labels or {}},
        "spec": {"schedulerName": "aliquot-scheduler", "containers": containers, **spec},
    }


class _Server(Process):
    def __init__(self, command, env):
        super().__init__(["setpriv", "--pdeathsig=KILL", *command], {"PATH": os.defpath, **env})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Scheduler(_Server):
    """It listens on free ports. `urls` has them by "extender", "webhook", "metrics" and "page".

    Later flags replace earlier ones. Its own certificate is not checked here.
    """

    def __init__(self, api_server, *flags, kubeconfig=None, env=None):
        listeners = ("--http_bind", "--metrics-bind-address", "--page-bind")
        command = [
            BUILD.folder / "bin/aliquot-scheduler",
            f"--kubeconfig={kubeconfig or api_server.kubeconfig}",
            *(f"{flag}=127.0.0.1:0" for flag in listeners),
            *flags,
        ]
        super().__init__(command, env or {})
        self.urls = wait_until(self._announced, "the scheduler to listen")
        self.url = self.urls["extender"]

    def ready(self):
        wait_until(lambda: self.request("GET", "/readyz")[0] == 200, "the scheduler to be ready")
        return self

    def request(self, method, path, body=None, on="extender", source=None, tls=None):
        """The status and the text. A body other than bytes is sent as JSON."""
        url = urlsplit(self.urls[on])
        host = url.hostname or "127.0.0.1"
        options = {"timeout": TIMEOUT, "source_address": source and (source, 0)}
        if url.scheme == "https":
            tls = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            connection = http.client.HTTPSConnection(host, url.port, context=tls, **options)
        else:
            connection = http.client.HTTPConnection(host, url.port, **options)
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        try:
            connection.request(method, path, body, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def post(self, path, body):
        status, text = self.request("POST", path, body)
        assert status == 200, text
        return json.loads(text)

    def filter(self, pod, nodes):
        return self.post("/filter", {"Pod": pod, "Nodes": None, "NodeNames": nodes})

    def prioritize(self, pod, nodes):
        scores = self.post("/prioritize", {"Pod": pod, "NodeNames": nodes})
        return dict.fromkeys(nodes, 0) | {item["Host"]: item["Score"] for item in scores}

    def bind(self, pod, node):
        """The error, which is empty for success."""
        metadata = pod["metadata"]
        order = {"PodName": metadata["name"], "PodNamespace": metadata["namespace"]}
        return self.post("/bind", {**order, "PodUID": metadata["uid"], "Node": node})["Error"]

    def metric(self, name, **labels):
        """The sum of the series of that name that have these labels."""
        _, page = self.request("GET", "/metrics", on="metrics")
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", page, re.MULTILINE)
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(value) for had, value in series if all(item in had for item in wanted))

    def _announced(self):
        assert self.poll() is None, self.stderr
        urls = dict(re.findall(r"serving (?:the )?(\w+) on (\S+)\n", self.stderr))
        return "extender" in urls and urls


class KubeScheduler(_Server):
    """The real one, set up as the chart does. Without `extender` it places by CPU and memory."""

    def __init__(self, api_server, extender=None, name="aliquot-scheduler", percentage=100):
        scorers = ("NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality")
        profile = {
            "schedulerName": name,
            "plugins": {"score": {"disabled": [{"name": scorer} for scorer in scorers]}},
            "pluginConfig": [{"name": "PodTopologySpread", "args": {"defaultingType": "List"}}],
        }
        connection = {"kubeconfig": str(api_server.kubeconfig), "qps": 500, "burst": 1000}
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": connection,
            "leaderElection": {"leaderElect": False},
            "percentageOfNodesToScore": percentage,
            "profiles": [profile],
        }
        if extender:
            verbs = {f"{verb}Verb": verb for verb in ("filter", "prioritize", "bind")}
            managed = [{"name": each, "ignoredByScheduler": True} for each in RESOURCES]
            settings = {"nodeCacheCapable": True, "weight": 1, "httpTimeout": "30s"}
            config["extenders"] = [
                {"urlPrefix": extender, "managedResources": managed, **verbs, **settings}
            ]
        path = api_server.folder / f"{secrets.token_hex(4)}.json"
        path.write_text(json.dumps(config))
        super().__init__([tool("kube-scheduler"), f"--config={path}", "--secure-port=0"], {})
