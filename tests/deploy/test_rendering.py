"""What `helm template` makes of the values."""

import json
import re

import pytest
import yaml
from deploy.chart import CHART, helm, leaves, render, template
from harness import ROOT

GPU_OPERATOR = ROOT / "deploy/values-gpu-operator.yaml"
BESIDE = {"besideHami.enabled": True, "besideHami.nodeSelector": {"gpu": "aliquot"}}
OPTIONAL = {
    "prometheus.enabled": True,
    "dashboard.enabled": True,
    "scheduler.certManager.enabled": True,
}


def kube_scheduler_config(rendering):
    return yaml.safe_load(rendering.file("config.yaml"))


def host_paths(rendering):
    """By where the agent sees each, where the host has it."""
    volumes = {one["name"]: one for one in rendering.pod("DaemonSet")["spec"]["volumes"]}
    return {
        mount["mountPath"]: volumes[mount["name"]]["hostPath"]["path"]
        for mount in rendering.container("agent")["volumeMounts"]
        if "hostPath" in volumes[mount["name"]]
    }


@pytest.mark.parametrize(
    "flags", [[], ["--values", GPU_OPERATOR], [f"--set={key}=true" for key in OPTIONAL]]
)
def test_lint_is_clean(flags):
    done = helm("lint", "--strict", CHART, *flags)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("settings", [{}, OPTIONAL | BESIDE])
def test_rendering_is_repeatable_and_has_no_hooks_or_keys(settings):
    first = render(settings)
    assert first.text == render(settings, "--is-upgrade").text
    assert not re.search("helm.sh/hook|caBundle:", first.text)
    assert not any("data" in secret for secret in first.all("Secret"))


def test_the_chart_has_the_products_version():
    version = re.search(r"VERSION (\S+) LANGUAGES", (ROOT / "CMakeLists.txt").read_text())[1]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("version", "tag"),
    [
        ("v1.30.0", "v1.30.0"),
        ("v1.30.0-eks-036c24b", "v1.30.0"),
        ("v1.31.5-gke.1023000", "v1.31.5"),
        ("v1.32.3+k3s1", "v1.32.3"),
        ("1.33.1-aliyun.1+rke2r1", "v1.33.1"),
    ],
)
def test_a_vendors_suffix_stays_out_of_the_image_tag(version, tag):
    image = render({}, "--kube-version", version).container("kube-scheduler")["image"]
    assert image.endswith(f"/kube-scheduler:{tag}")


def test_on_gke_a_quota_admits_the_critical_pods():
    assert "system-node-critical]" in helm("template", CHART, "--kube-version=v1.31.1-gke.1").stdout
    assert not render().all("ResourceQuota")


def test_a_cluster_without_admission_policies_is_refused():
    assert "kubeVersion" in template({}, "--kube-version", "v1.29.9-eks-1").stderr


def test_one_registry_serves_both_images():
    rendering = render({"global.imageRegistry": "mirror.test:5000", "global.imageTag": "7"})
    assert rendering.container("agent")["image"] == "mirror.test:5000/aliquot:7"
    assert rendering.container("kube-scheduler")["image"].startswith("mirror.test:5000/kube-")


@pytest.mark.parametrize("release", ["prod", "1.2", "z" * 53])
def test_any_release_name_gives_valid_names_that_sort_before_hamis(release):
    rendering = render(OPTIONAL, release=release)
    for one in rendering.objects:
        assert re.fullmatch("[a-z][-a-z0-9]{,62}", one["metadata"]["name"])
        assert one["metadata"]["labels"]["app.kubernetes.io/instance"] == release
    assert rendering.one("MutatingWebhookConfiguration")["metadata"]["name"] < "hami-webhook"


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"devicePlugin.deviceSplitcount": 4}, "deviceSplitcount"),
        ({"devicePlugin.deviceSplitCount": 0}, "deviceSplitCount"),
        ({"devicePlugin.migStrategy": "both"}, "migStrategy"),
        ({"devicePlugin.deviceListStrategy": "cdi"}, "deviceListStrategy"),
        ({"devicePlugin.stateDir": "state"}, "stateDir"),
        ({"devicePlugin.nvidiaNodeSelector": {"gpu": True}}, "nvidiaNodeSelector/gpu"),
        ({"devicePlugin.updateStrategy.rollingUpdate.maxSurge": 1}, "maxSurge"),
        ({"devicePlugin.libPath": "/opt/vgpu"}, "global.gpuHookPath: set that to /opt"),
        ({"devicePlugin.createRuntimeClass": True}, "runtimeClassName"),
        ({"devicePlugin.nodeConfiguration.config": "{"}, "nodeConfiguration.config"),
        ({"device-config.content": "nvidia: ["}, "device-config.content"),
        ({"devices.vastai.enabled": True}, "devices.vastai.users"),
        ({"simulate": "two"}, "simulate"),
        ({"simulate": "17x24GiB"}, "simulate"),
        ({"simulate": "2x24Gigs"}, "simulate"),
        ({"schedulerName": "default-scheduler"}, "schedulerName"),
        ({"enforcement.unenforcedNamespaces": ["a,b"]}, "unenforcedNamespaces"),
        ({"scheduler.leaderElect": False}, "scheduler.replicas must be 1"),
        ({"scheduler.replicas": 1, "scheduler.kubeScheduler.enabled": False}, "clientCAConfigMap"),
        ({"scheduler.admissionWebhook.caBundle": "PEM"}, "caBundle"),
        ({"besideHami.enabled": True}, "besideHami.nodeSelector"),
        (BESIDE | {"schedulerName": "hami-scheduler"}, "HAMi still answers"),
    ],
)
def test_a_bad_value_is_refused_by_name(settings, named):
    done = template(settings)
    assert done.returncode != 0
    assert named in done.stderr


def test_hamis_values_reach_the_programs():
    nodes = json.dumps({"nodeconfig": [{"name": "a", "devicesplitcount": 2}]}, indent=2)
    rendering = render(
        {
            "schedulerName": "hami-scheduler",
            "resourceMem": "example.com/memory",
            "global.imagePullSecrets": ["one", {"name": "two"}],
            "scheduler.overwriteEnv": "false",
            "scheduler.nodeLabelSelector": {"pool": "a", "gpu": "on"},
            "scheduler.defaultSchedulerPolicy.gpuSchedulerPolicy": "topology-aware",
            "devicePlugin.deviceMemoryScaling": 1.5,
            "devicePlugin.preConfiguredDeviceMemory": 2_000_000,
            "devicePlugin.nodeConfiguration.config": f"  {nodes}\n",
            "devicePlugin.libPath": "/usr/local/vgpu",
            "devicePlugin.extraEnvs": {},
            "devicePlugin.nvidiaDriverRoot": None,
            "devices.nvidia.libCudaLogLevel": 0,
        }
    )
    config = rendering.file("device-config.yaml")
    for line in (
        'resourceMemoryName: "example.com/memory"',
        "overwriteEnv: false",
        "deviceMemoryScaling: 1.5",
        "preConfiguredDeviceMemory: 2000000",
        "libCudaLogLevel: 0",
    ):
        assert f"  {line}\n" in config
    assert json.loads(rendering.file("config.json")) == json.loads(nodes)
    assert "--node-label-selector=gpu=on,pool=a" in rendering.container("extender")["args"]
    assert {"name": "ENABLE_TOPOLOGY_SCORE", "value": "true"} in rendering.container("agent")["env"]
    assert len(kube_scheduler_config(rendering)["profiles"]) == 1
    for kind in ("Deployment", "DaemonSet"):
        assert rendering.pod(kind)["spec"]["imagePullSecrets"] == [{"name": "one"}, {"name": "two"}]


def test_a_replaced_device_config_renames_the_resources_everywhere():
    rendering = render(
        {"device-config.content": "nvidia:\n  resourceCountName: example.com/vgpu\n"}
    )
    (extender,) = kube_scheduler_config(rendering)["extenders"]
    assert extender["managedResources"][0]["name"] == "example.com/vgpu"
    webhook = rendering.one("MutatingWebhookConfiguration")["webhooks"][0]
    condition = webhook["matchConditions"][-1]["expression"]
    assert '"example.com/vgpu"' in condition and '"nvidia.com/gpu"' not in condition


@pytest.mark.parametrize(
    ("settings", "restarted"),
    [
        ({"devices.nvidia.defaultCores": 5}, {"Deployment", "DaemonSet"}),
        ({"scheduler.kubeScheduler.qps": 7}, {"Deployment"}),
        ({"devicePlugin.nodeConfiguration.config": "{}"}, {"DaemonSet"}),
        ({"prometheus.enabled": True}, set()),
    ],
)
def test_a_changed_setting_restarts_those_who_read_it(settings, restarted):
    old, new = render(), render(settings)
    assert {one for one in ("Deployment", "DaemonSet") if old.pod(one) != new.pod(one)} == restarted


def test_every_host_path_follows_the_settings():
    rendering = render(
        {
            "global.gpuHookPath": "/data/hook/",
            "devicePlugin.stateDir": "/data/my state",
            "devicePlugin.runtimeDir": "/run/tenants",
            "devicePlugin.pluginPath": "/data/kubelet/device-plugins/",
            "devicePlugin.nvidiaDriverRoot": "/data/driver",
        }
    )
    same = ["/data/hook/aliquot", "/data/my state", "/run/tenants", "/run/aliquot/broker"]
    assert host_paths(rendering) == {path: path for path in same} | {
        "/var/lib/kubelet/device-plugins": "/data/kubelet/device-plugins",
        "/var/lib/kubelet/pod-resources": "/data/kubelet/pod-resources",
        "/driver-parent": "/data",
    }
    flags = {"--hook-path=/data/hook", "--state-dir=/data/my state", "--runtime-dir=/run/tenants"}
    flags |= {"--nvidia-driver-root=/data/driver", "--driver-root-ctr-path=/driver-parent/driver"}
    assert flags <= set(rendering.container("agent")["args"])
    assert "--hook-path=/data/hook" in rendering.container("extender")["args"]


def test_only_cdi_shows_the_agent_the_hosts_root_and_the_spec_folder():
    values = {
        "devicePlugin.deviceListStrategy": "cdi-annotations,cdi-cri",
        "devicePlugin.deviceIDStrategy": "index",
        "devicePlugin.cdiSpecDir": "/etc/cdi/",
        "devicePlugin.nvidiaDevRoot": "/",
        "devicePlugin.mofedEnabled": True,
    }
    rendering = render(values, "--values", GPU_OPERATOR)
    assert host_paths(rendering).items() >= {("/host", "/"), ("/cdi", "/etc/cdi")}
    flags = set(rendering.container("agent")["args"])
    assert flags >= {"--host-root=/host", "--cdi-spec-dir=/cdi", "--nvidia-dev-root=/"}
    assert flags >= {"--device-list-strategy=cdi-annotations,cdi-cri", "--device-id-strategy=index"}
    assert "--nvidia-cdi-hook-path=/usr/local/nvidia/toolkit/nvidia-ctk" in flags
    assert [flag for flag in flags if flag.endswith("-enabled")] == ["--mofed-enabled"]

    simulated = render(values | {"simulate": "2x24GiB"})
    assert "/host" not in host_paths(simulated)
    assert "--device-list-strategy=envvar" in simulated.container("agent")["args"]


def test_gpu_pods_and_the_agent_use_the_operators_runtime():
    rendering = render({}, "--values", GPU_OPERATOR)
    agent = rendering.pod("DaemonSet")["spec"]
    assert agent["runtimeClassName"] == "nvidia"
    assert 'runtimeClassName: "nvidia"' in rendering.file("device-config.yaml")
    assert agent["nodeSelector"] == {"nvidia.com/gpu.deploy.device-plugin": "true"}


def test_simulated_cards_need_nothing_of_nvidias():
    rendering = render({"simulate": "2x24GiB"}, "--values", GPU_OPERATOR)
    assert "--simulate=2x24GiB" in rendering.container("agent")["args"]
    assert not re.search('NVIDIA_|/run/nvidia|runtimeClassName: "nvidia"', rendering.text)


def test_beside_hami_its_name_and_nodes_are_left_to_it():
    def names(rendering):
        return [one["schedulerName"] for one in kube_scheduler_config(rendering)["profiles"]]

    beside = render(BESIDE)
    assert names(render()) == ["aliquot-scheduler", "hami-scheduler"]
    assert names(beside) == ["aliquot-scheduler"]
    assert beside.pod("DaemonSet")["spec"]["nodeSelector"] == {"gpu": "aliquot"}


def test_one_scheduler_never_blocks_a_drain_or_overlaps_itself():
    assert render().one("PodDisruptionBudget")["spec"]["maxUnavailable"] == 1
    alone = render({"scheduler.replicas": 1, "scheduler.leaderElect": False})
    assert not alone.all("PodDisruptionBudget")
    assert alone.one("Deployment")["spec"]["strategy"] == {"type": "Recreate"}


def test_cert_manager_issues_what_the_webhook_trusts_and_serves():
    rendering = render({"scheduler.certManager.enabled": True})
    webhooks = rendering.one("MutatingWebhookConfiguration")
    source = webhooks["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    certificate = rendering.one("Certificate", source.removeprefix("gpu-system/"))["spec"]
    service = webhooks["webhooks"][0]["clientConfig"]["service"]
    assert certificate["dnsNames"] == [f"{service['name']}.{service['namespace']}.svc"]
    mounted = {"name": "tls", "secret": {"secretName": certificate["secretName"]}}
    assert mounted in rendering.pod("Deployment")["spec"]["volumes"]
    assert not re.search("kind: Secret|secrets|mutatingwebhookconfigurations", rendering.text)


def test_every_value_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    documented, prefix = set(), ""
    for cell in re.findall(r"^\| (.*?) \|", page, re.MULTILINE):
        names = re.findall("`(.*?)`", cell)
        if cell.startswith("Value"):
            prefix = "".join(names)
        else:
            documented |= {prefix + name for name in names}
    values = set(leaves(yaml.safe_load((CHART / "values.yaml").read_text())))

    def covers(name, value):
        return f"{value}.".startswith(f"{name}.")

    assert {one for one in values if not any(covers(name, one) for name in documented)} == set()
    assert {name for name in documented if not any(covers(name, one) for one in values)} == set()
