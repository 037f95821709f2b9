"""The chart reads values and files as people save them, and as its programs do."""

import json

import pytest
import yaml
from cli.test_plan import node, run
from deploy.chart import CHART, leaves, render, template

MOST = 9_999_999
PORT = (1, 65535)
RANGES = {
    "devices.nvidia.defaultMemory": (0, MOST),
    "devices.nvidia.defaultCores": (0, 100),
    "devices.nvidia.defaultGPUNum": (0, 256),
    "devices.nvidia.memoryFactor": (1, MOST),
    "devices.nvidia.libCudaLogLevel": (0, 4),
    "scheduler.replicas": (1, MOST),
    "scheduler.swapFactor": (1, 100),
    "scheduler.kubeScheduler.qps": (1, MOST),
    "scheduler.kubeScheduler.burst": (1, MOST),
    "scheduler.kubeScheduler.percentageOfNodesToScore": (0, 100),
    "scheduler.kubeScheduler.extenderWeight": (1, MOST),
    "scheduler.admissionWebhook.customURL.port": PORT,
    "scheduler.service.httpPort": PORT,
    "scheduler.service.schedulerPort": PORT,
    "scheduler.service.monitorPort": PORT,
    "devicePlugin.service.httpPort": PORT,
    "devicePlugin.deviceSplitCount": (1, 1000),
    "devicePlugin.deviceMemoryScaling": (0.01, 100),
    "devicePlugin.deviceCoreScaling": (0.01, 100),
    "devicePlugin.preConfiguredDeviceMemory": (0, MOST),
    "devicePlugin.drainSeconds": (0, 3600),
    "devicePlugin.minResidencySeconds": (0, 3600),
}
EVERY_PORT = {
    "scheduler.admissionWebhook.customURL.enabled": True,
    "scheduler.service.type": "NodePort",
    "devicePlugin.service.type": "NodePort",
}

NODE_CONFIG = "devicePlugin.nodeConfiguration.config"
AS_YAML = "nvidia:\n  resourceMemoryName: example.com/memory\n"
AS_JSON = json.dumps(yaml.safe_load(AS_YAML) | {"x-why": "https://example.com/*"}, indent="\t")
SAVED = {
    "windows": "\ufeff" + AS_YAML.replace("\n", "\r\n"),
    "empty-documents": f"---\n# Ours\n--- # This one\n{AS_YAML}...\n---\n",
    "directive": f"%YAML 1.1\n---\n{AS_YAML}",
    "anchor": "x-a: &a {resourceMemoryName: example.com/memory}\nnvidia: {<<: *a}",
    "flow": "{nvidia: {resourceMemoryName: example.com/memory}, x-why: https://example.com/a}",
    "json-escapes": AS_JSON.replace("/", "\\/"),
    "json": "\ufeff" + AS_JSON,
    "json-comments": f"// Ours\n{AS_JSON[:-2]}, /* and\n no more */ }} // The end",
}


def test_every_number_of_the_charts_own_has_a_range():
    values = yaml.safe_load((CHART / "values.yaml").read_text())

    def is_number(path):
        value = values
        for key in path.split("."):
            value = value.get(key, {})
        return type(value) in (int, float)

    numbers = {path for path in leaves(values) if is_number(path) and "Context." not in path}
    assert numbers == set(RANGES) - {"devices.nvidia.libCudaLogLevel"}


@pytest.mark.parametrize("end", [0, 1], ids=["least", "most"])
def test_numbers_in_quotes_give_the_same_chart(end):
    plain = {name: ends[end] for name, ends in RANGES.items()}
    quoted = {name: str(value) for name, value in plain.items()}
    assert render(EVERY_PORT | quoted).text == render(EVERY_PORT | plain).text


@pytest.mark.parametrize("written", [int, str])
@pytest.mark.parametrize(("end", "step"), [(0, -1), (1, 1)], ids=["least", "most"])
def test_a_number_past_its_range_is_refused_by_name(written, end, step):
    done = template({name: written(int(ends[end] + step)) for name, ends in RANGES.items()})
    assert [name for name in RANGES if name.replace(".", "/") not in done.stderr] == []


@pytest.mark.parametrize("name", SAVED)
def test_a_device_config_that_the_programs_read_gives_its_names(name, tmp_path):
    rendering = render({"device-config.content": SAVED[name]})
    (extender,) = yaml.safe_load(rendering.file("config.yaml"))["extenders"]
    assert "example.com/memory" in [each["name"] for each in extender["managedResources"]]
    (tmp_path / "config").write_text(rendering.file("device-config.yaml"))
    result = run([node("a")], "--device-config-file", tmp_path / "config")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "text",
    ['\ufeff{"nodeconfig": []}\r\n', '// Ours\n{"nodeconfig": [],}', "---\nnodeconfig: []", "# No"],
)
def test_a_node_config_reaches_the_agent_as_it_was_saved(text):
    assert render({NODE_CONFIG: text}).file("config.json") == text


def test_a_key_of_the_writers_own_can_hold_an_anchor(tmp_path):
    (tmp_path / "values").write_text("x-tag: &tag '7'\nglobal: {imageTag: *tag}")
    saved = template({}, "-f", tmp_path / "values")
    assert saved.stdout == render({"global.imageTag": "7"}).text, saved.stderr


def test_a_null_node_config_is_none():
    assert render({NODE_CONFIG: None}).text == render().text


@pytest.mark.parametrize(
    ("value", "text", "words"),
    [
        ("device-config.content", "nvida: {}", "nvidia is missing"),
        ("device-config.content", "# Nothing yet", "nvidia is missing"),
        ("device-config.content", f"{AS_YAML}---\nhygon: {{}}", "has a second document"),
        (NODE_CONFIG, "nodeconfig: []\n---\nnodeconfig: []", "has a second document"),
    ],
)
def test_a_file_that_would_stop_the_programs_is_refused(value, text, words):
    assert f"{value}: {words}" in template({value: text}).stderr
