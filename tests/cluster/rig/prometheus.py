"""A real Prometheus, which finds its targets by the chart's ServiceMonitors."""

import http.client
import json
import subprocess
from urllib.parse import urlencode

from cluster.rig.cluster import PATIENCE
from cluster.rig.release import NAME, NAMESPACE
from harness import Process, wait_until
from harness.kubernetes import free_ports

from deploy import chart


def fetch(host, port, path):
    connection = http.client.HTTPConnection(host, port, timeout=PATIENCE)
    try:
        connection.request("GET", path)
        answer = connection.getresponse()
        text = answer.read().decode()
    finally:
        connection.close()
    assert answer.status == 200, text
    return text


def promtool(*arguments, stdin=None):
    command = [chart.PROMTOOL, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=PATIENCE)


def job(cluster, monitor):
    """What the Prometheus Operator makes of a ServiceMonitor, but scraping more often.

    Debian's Prometheus cannot ask Kubernetes for targets, so they are looked up here.
    """
    (endpoint,) = monitor["spec"]["endpoints"]
    labels = ",".join(map("=".join, monitor["spec"]["selector"]["matchLabels"].items()))
    query = urlencode({"labelSelector": labels})
    services = cluster.get(f"/api/v1/namespaces/{NAMESPACE}/endpoints?{query}")["items"]
    targets = [
        {
            "targets": [f"{address['ip']}:{port['port']}"],
            "labels": {"namespace": NAMESPACE, "pod": address["targetRef"]["name"]},
        }
        for service in services
        for subset in service["subsets"]
        for port in subset["ports"]
        for address in subset["addresses"]
        if port["name"] == endpoint["port"]
    ]
    return {
        "job_name": monitor["metadata"]["name"],
        "honor_labels": endpoint.get("honorLabels", False),
        "scrape_interval": "1s",
        "static_configs": targets,
    }


class Prometheus:
    def __init__(self, cluster, folder):
        rendering = chart.render({"prometheus.enabled": True}, release=NAME)
        (folder / "rules.yaml").write_text(json.dumps(rendering.one("PrometheusRule")["spec"]))
        config = {
            "global": {"evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [job(cluster, each) for each in rendering.all("ServiceMonitor")],
        }
        self.config = folder / "prometheus.yaml"
        self.config.write_text(json.dumps(config))
        (self._port,) = free_ports(1)

    def __enter__(self):
        command = [
            *("setpriv", "--pdeathsig=KILL", chart.PROMTOOL.with_name("prometheus")),
            f"--config.file={self.config}",
            f"--web.listen-address=127.0.0.1:{self._port}",
            "--storage.tsdb.path=data",
        ]
        self._process = Process(command, {"PATH": "/usr/bin:/bin"}, cwd=self.config.parent)
        try:
            wait_until(self._is_ready, "Prometheus", PATIENCE)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()

    def api(self, name, **arguments):
        text = fetch("127.0.0.1", self._port, f"/api/v1/{name}?{urlencode(arguments)}")
        return json.loads(text)["data"]

    def values(self, query):
        """Without NaN, which is no data."""
        samples = (each["value"][1] for each in self.api("query", query=query)["result"])
        return [float(sample) for sample in samples if sample != "NaN"]

    def _is_ready(self):
        assert self._process.poll() is None, self._process.stderr
        try:
            return fetch("127.0.0.1", self._port, "/-/ready")
        except (OSError, AssertionError):
            return False
