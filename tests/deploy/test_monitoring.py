"""The alerts, the dashboard and the ServiceMonitors."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from deploy.chart import CHART, PROMTOOL, dashboard_queries, render

ALERTS = CHART / "files/alerts.yaml"


@pytest.fixture(scope="module")
def rendering():
    labels = {"release": "monitoring"}
    return render(
        {"prometheus.enabled": True, "prometheus.labels": labels, "dashboard.enabled": True}
    )


def promtool(*arguments):
    done = subprocess.run([PROMTOOL, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def check_rules(folder, rules):
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    promtool("check", "rules", "--lint-fatal", folder / "rules.yaml")


def test_the_rendered_rules_are_the_files_and_valid(rendering, tmp_path):
    rules = rendering.one("PrometheusRule")["spec"]
    assert rules == yaml.safe_load(ALERTS.read_text())
    check_rules(tmp_path, rules)


def test_alerts_fire_for_faults_and_not_for_their_lookalikes():
    promtool("test", "rules", Path(__file__).with_name("alert_cases.yaml"))


def test_the_dashboards_queries_are_valid(rendering, tmp_path):
    assert json.loads(rendering.file("aliquot.json"))["panels"]
    rules = [{"record": f"q{n}", "expr": query} for n, query in enumerate(dashboard_queries())]
    check_rules(tmp_path, {"groups": [{"name": "dashboard", "rules": rules}]})


def test_each_service_monitor_finds_one_service_and_its_metrics_port(rendering):
    ports = set()
    for monitor in rendering.all("ServiceMonitor"):
        wanted = monitor["spec"]["selector"]["matchLabels"].items()
        (service,) = [
            one["spec"]
            for one in rendering.all("Service")
            if wanted <= one["metadata"]["labels"].items()
        ]
        (pod,) = [
            one
            for one in map(rendering.pod, ("Deployment", "DaemonSet"))
            if service["selector"].items() <= one["metadata"]["labels"].items()
        ]
        (endpoint,) = monitor["spec"]["endpoints"]
        (target,) = [one for one in service["ports"] if one["name"] == endpoint["port"]]
        container = pod["spec"]["containers"][0]
        (port,) = [one for one in container["ports"] if one["name"] == target["targetPort"]]
        assert f"--metrics-bind-address=:{port['containerPort']}" in container["args"]
        assert endpoint["honorLabels"]
        assert monitor["metadata"]["labels"]["release"] == "monitoring"
        ports.add(port["containerPort"])
    assert ports == {9394, 9395}
