"""The real programs take the chart's flags and files, and can work with its rights alone."""

import contextlib
import json
import re
import shutil

import pytest
from deploy.chart import CHART, render
from deploy.later_webhook import later_webhook, to_be_patched
from deploy.local_pod import LocalContainer, new_ports
from deploy.release import ALLOCATED, PODS, asking, installed
from harness import wait_until
from harness.kubernetes import pod

COMMON = {
    "legacyMetrics": True,
    "enforcement.allowDisableControl": True,
    "enforcement.unenforcedNamespaces": ["a", "b"],
    "besideHami.enabled": True,
    "besideHami.nodeSelector": {"gpu": "aliquot", "pool": "a"},
    "scheduler.defaultSchedulerPolicy.gpuSchedulerPolicy": "binpack,topology-aware",
    "devices.nvidia.libCudaLogLevel": 2,
    # The ends of what the chart accepts.
    "devices.nvidia.defaultGPUNum": 256,
    "devices.nvidia.defaultMemory": 9_999_999,
    "devices.nvidia.memoryFactor": 9_999_999,
    "devicePlugin.deviceSplitCount": 1000,
    "devicePlugin.deviceMemoryScaling": 100,
    "devicePlugin.deviceCoreScaling": 0.01,
    "devicePlugin.preConfiguredDeviceMemory": 9_999_999,
    "devices.ascend.enabled": True,
    "devices.hygon.enabled": True,
}
# Between them, these make the chart pass every flag that it knows.
VARIANTS = {
    "extender": [
        COMMON
        | {
            "scheduler.nodeLabelSelector": {"gpu": "on", "pool": "a"},
            "scheduler.forceOverwriteDefaultScheduler": False,
            "scheduler.admissionWebhook.customURL.enabled": True,
        },
        {
            "scheduler.certManager.enabled": True,
            "scheduler.replicas": 1,
            "scheduler.kubeScheduler.enabled": False,
            "scheduler.clientCAConfigMap": "clients",
        },
    ],
    "agent": [
        COMMON | {"simulate": "2x24GiB", "devicePlugin.broker": False},
        {
            "devicePlugin.nvidiaDriverRoot": "/run/nvidia/driver",
            "devicePlugin.passDeviceSpecsEnabled": True,
            "devicePlugin.deviceListStrategy": "envvar,volume-mounts,cdi-cri",
            "devicePlugin.nvidiaHookPath": "none",
            "devicePlugin.nvidiaDevRoot": "/",
            "devicePlugin.gdsEnabled": True,
            "devicePlugin.mofedEnabled": True,
            "devicePlugin.gdrcopyEnabled": True,
            "dra.enabled": True,
            "dra.byDefault": False,
        },
    ],
}


@pytest.fixture(scope="module")
def ports():
    return new_ports()


@pytest.fixture(scope="module")
def release(api_server, ports):
    url = {"scheduler.admissionWebhook.customURL": {"enabled": True, "port": ports[8443]}}
    with installed(api_server, url | {"dra.enabled": True}) as release:
        api_server.create("/api/v1/nodes", {"metadata": {"name": "a"}})
        yield release


@contextlib.contextmanager
def extender(release, rendering, ports):
    server = release.server
    with LocalContainer(rendering, "extender", ports) as container:
        files = {"tls/tls.crt": server.certificate, "client-ca/ca.crt": server.certificate}
        for inside, source in (files | {"tls/tls.key": server.key}).items():
            if container.path(inside).parent.exists():
                shutil.copy(source, container.path(inside))
        container.start("--kubeconfig", server.write_kubeconfig(release.token("scheduler")))
        container.wait_for("readinessProbe")
        yield container
        assert "forbidden" not in container.process.stderr


@contextlib.contextmanager
def kube_scheduler(release, ports):
    with LocalContainer(release.rendering, "kube-scheduler", ports) as container:
        credentials = release.server.write_kubeconfig(release.token("scheduler"))
        config = container.path("/config/config.yaml")
        key = "clientConnection:\n"
        config.write_text(config.read_text().replace(key, f"{key}  kubeconfig: {credentials}\n"))
        container.start("--bind-address=127.0.0.1", f"--secure-port={ports[10259]}")
        container.wait_for("livenessProbe")
        yield container
        assert "forbidden" not in container.process.stderr


def add_gpu_node(server, name):
    card = {"id": f"GPU-{name}", "count": 10, "devmem": 24576, "devcore": 100}
    annotations = {
        "hami.io/node-nvidia-register": json.dumps([card | {"type": "NVIDIA A10", "health": True}]),
        "aliquot.io/agent": json.dumps({"version": 1, "state": "serving"}),
    }
    room = {"cpu": "8", "memory": "8Gi", "pods": "110", "nvidia.com/gpu": "10"}
    node = {"metadata": {"name": name, "annotations": annotations}}
    server.create("/api/v1/nodes", node | {"status": {"capacity": room, "allocatable": room}})


@pytest.mark.parametrize(("name", "folder"), [("extender", "scheduler"), ("agent", "agent")])
def test_the_variants_cover_every_flag_of_the_chart(name, folder):
    known = set(re.findall(r"--[\w-]+", (CHART / f"templates/{folder}/_config.tpl").read_text()))
    arguments = [one for each in VARIANTS[name] for one in render(each).container(name)["args"]]
    assert known == {one.partition("=")[0] for one in arguments}


@pytest.mark.parametrize("settings", VARIANTS["extender"])
def test_the_scheduler_becomes_ready(release, settings):
    with extender(release, render(settings), new_ports()) as container:
        assert container.passes("startupProbe") and container.passes("livenessProbe")


@pytest.mark.parametrize("settings", VARIANTS["agent"])
def test_the_agent_lives_and_says_what_it_waits_for(release, api_server, settings):
    api_server.patch("/api/v1/nodes/a", {"metadata": {"annotations": None}})
    with LocalContainer(render(settings), "agent", new_ports()) as agent:
        agent.start(
            f"--kubeconfig={api_server.write_kubeconfig(release.agent_token('a'))}",
            f"--broker-socket={agent.path('/run/aliquot/broker/broker.sock')}",
        )
        agent.wait_for("livenessProbe")

        def state():
            annotations = api_server.get("/api/v1/nodes/a")["metadata"].get("annotations", {})
            return annotations.get("aliquot.io/agent", "")

        missing = "kubelet" if "simulate" in settings else "kubelet|NVML|libnvidia-ml|driver"
        wait_until(lambda: re.search(missing, state()), f"the node to name {missing}")
        assert not agent.passes("readinessProbe")
        assert not re.search("forbidden|unknown", agent.process.stderr)


def test_pods_are_admitted_and_bound_under_both_names(release, api_server, ports):
    add_gpu_node(api_server, "gpu")
    with extender(release, release.rendering, ports), kube_scheduler(release, ports):
        wait_until(lambda: not release.guards()[0], "the API server to trust the webhook")
        for name in ("default-scheduler", "hami-scheduler"):
            body = asking({"nvidia.com/gpumem": 4096}, name)
            body["spec"]["schedulerName"] = name
            api_server.create(PODS, body)

            def labelled(path=f"{PODS}/{name}"):
                metadata = api_server.get(path)["metadata"]
                return "hami.io/vgpu-node" in metadata.get("labels", {}) and metadata

            assert wait_until(labelled)["annotations"][ALLOCATED] == "GPU-gpu,NVIDIA,4096,0:;"

        hidden = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
        assert api_server.create(PODS, pod("plain"))["spec"]["containers"][0]["env"] == hidden
        debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "none"}]}}
        debugged = api_server.patch(f"{PODS}/hami-scheduler/ephemeralcontainers", debug)
        assert debugged["spec"]["ephemeralContainers"][0]["env"] == hidden


def test_a_request_that_a_later_webhook_adds_or_removes_counts(release, api_server, ports):
    def admitted(body, path, value):
        spec = api_server.create(f"{PODS}?dryRun=All", to_be_patched(body, path, value))["spec"]
        return spec["schedulerName"], ["env" in each for each in spec["containers"]]

    limits = {"nvidia.com/gpumem": "4096"}
    resources = "/spec/containers/0/resources"
    serving = {"name": "serve", "image": "none", "resources": {"limits": limits}}
    with extender(release, release.rendering, ports), later_webhook(api_server):
        wait_until(lambda: not release.guards()[0], "the API server to trust the webhook")
        wait_until(lambda: admitted(pod("a"), "/spec/schedulerName", "b")[0] == "b", "the other")
        assert admitted(pod("a"), resources, {"limits": limits}) == ("aliquot-scheduler", [False])
        both = ("aliquot-scheduler", [True, False])
        assert admitted(pod("a"), "/spec/containers/-", serving) == both
        assert admitted(asking(limits, "a"), resources, {})[1] == [True]
