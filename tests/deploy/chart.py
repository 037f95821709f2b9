"""The chart, as Helm renders and installs it."""

import functools
import json
import re
import subprocess
import tempfile

import yaml
from harness import ROOT
from harness.kubernetes import START_TIMEOUT, tool

CHART = ROOT / "deploy/aliquot"
NAMESPACE = "gpu-system"
PROMTOOL = tool("helm").parents[2] / "prometheus/usr/bin/promtool"


def helm(*arguments, values=None):
    command = [tool("helm"), *arguments, *([] if values is None else ["--values=-"])]
    with tempfile.TemporaryDirectory() as home:
        return subprocess.run(
            command,
            input=json.dumps(values),
            env={"HOME": home},
            capture_output=True,
            text=True,
            timeout=START_TIMEOUT,
        )


def nested(settings):
    """{"a.b": 1} as {"a": {"b": 1}}."""
    values = {}
    for path, value in settings.items():
        *parents, last = path.split(".")
        functools.reduce(lambda at, key: at.setdefault(key, {}), parents, values)[last] = value
    return values


def template(settings=None, *flags, release="aliquot"):
    return helm("template", release, CHART, "-n", NAMESPACE, *flags, values=nested(settings or {}))


class Rendering:
    def __init__(self, done):
        assert done.returncode == 0, done.stderr
        self.text = done.stdout
        self.objects = [one for one in yaml.load_all(self.text, yaml.CSafeLoader) if one]

    def all(self, kind):
        return [one for one in self.objects if one["kind"] == kind]

    def one(self, kind, name=None):
        (found,) = [one for one in self.all(kind) if name in (None, one["metadata"]["name"])]
        return found

    def pod(self, kind):
        return self.one(kind)["spec"]["template"]

    def container(self, name):
        pod = self.pod("DaemonSet" if name == "agent" else "Deployment")
        (found,) = [one for one in pod["spec"]["containers"] if one["name"] == name]
        return found

    def file(self, name):
        (text,) = [one["data"][name] for one in self.all("ConfigMap") if name in one["data"]]
        return text


def render(settings=None, *flags, **options):
    return Rendering(template(settings, *flags, **options))


def leaves(tree, prefix=""):
    """The dotted path of each value that is not a map with something in it."""
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key


def dashboard_queries():
    """As Grafana sends them when every variable is All."""
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    return [re.sub(r"\$\w+", ".*", one.replace("$__rate_interval", "1m")) for one in queries]
