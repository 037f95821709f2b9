"""What an operator sees of a busy pod and a waiting one."""

import json
from urllib.parse import urlsplit

import pytest
from cluster.rig.cluster import NODES, PATIENCE
from cluster.rig.manifests import gpu_pod
from cluster.rig.prometheus import Prometheus, fetch, promtool
from cluster.rig.release import NAMESPACE
from deploy.chart import dashboard_queries
from harness import MiB, wait_until


class Scene:
    def __init__(self, space):
        self.busy = space.start(gpu_pod("busy", 4096, cores=30, cards=2, node="node1"))
        self.waiting = space.create(gpu_pod("waiting", 24001, node="node1"))
        self.waiting.wait_unschedulable()
        self.puppet = self.busy.puppet().open()
        self.puppet.alloc(1024 * MiB)
        assert not self.puppet.can_alloc(4096 * MiB)
        stream = self.puppet.stream()
        work = self.puppet.work(0.02, stream)
        self.loop = self.puppet.loop(work, f"cuStreamSynchronize {stream}")


@pytest.fixture
def scene(release, space):
    return Scene(space)


def test_prometheus_scrapes_both_parts_and_fills_the_dashboard(cluster, release, space, tmp_path):
    with Prometheus(cluster, tmp_path) as prometheus:

        def expect(query, values):
            wait_until(lambda: prometheus.values(query) == values, f"{query}: {values}", PATIENCE)

        expect('up{job="aliquot-agent"}', [1] * len(NODES))
        expect('up{job="aliquot-scheduler"}', [1] * len(release.schedulers()))
        scene = Scene(space)
        busy = f'{{namespace="{space.name}", pod="busy"}}'
        expect(f"hami_vgpu_memory_limit_bytes{busy}", [4096 * MiB] * 2)
        expect(f"sum(hami_vgpu_memory_used_bytes{busy})", [scene.puppet.used()])
        expect(f"max(hami_vgpu_memory_allocated_bytes{busy})", [4096 * MiB])
        expect(f"sum(aliquot_tenant_refused_allocations_total{busy})", [1])
        expect(f"sum(rate(aliquot_tenant_busy_seconds_total{busy}[1m])) > bool 0", [1])
        expect("sum(aliquot_tenant_unenforced_processes)", [0])
        expect("sum(aliquot_card_unmanaged_memory_bytes)", [0])
        expect("sum(aliquot_scheduler_leader)", [1])
        expect("max(aliquot_scheduler_waiting_pods)", [1])
        for query in dashboard_queries():
            wait_until(lambda query=query: prometheus.values(query), query, PATIENCE)

        (group,) = prometheus.api("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        expect("ALERTS", [])

        assert promtool("check", "config", prometheus.config).returncode == 0
        for target in prometheus.api("targets")["activeTargets"]:
            url = urlsplit(target["scrapeUrl"])
            checked = promtool("check", "metrics", stdin=fetch(url.hostname, url.port, url.path))
            # Its advice on naming cannot be taken for a name that is HAMi's.
            remarks = (checked.stdout + checked.stderr).splitlines()
            assert [each for each in remarks if not each.startswith("hami_gpu_shared_count ")] == []


def test_kubectl_aliquot_shows_use_and_explains_a_wait(cluster, space, scene):
    def ask(*arguments):
        return json.loads(cluster.run("kubectl", "aliquot", *arguments, "-o", "json"))

    def busy():
        pods = ask("status", "-n", space.name)["pods"]
        return next(each for each in pods if each["name"] == "busy")

    wait_until(lambda: any(card["used"]["compute"] for card in busy()["cards"]), "use", PATIENCE)
    cards = busy()["cards"]
    assert [card["booked"]["memoryMiB"] for card in cards] == [4096, 4096]
    assert sum(card["used"]["memoryMiB"] for card in cards) == scene.puppet.used() // MiB

    (option,) = ask("why", "-n", space.name, "waiting")["options"]
    (change,) = option["changes"]
    assert (change["resource"], change["to"]) == ("nvidia.com/gpumem", 24576 - 4096)
    assert space.create(gpu_pod("smaller", change["to"], node="node1")).wait_running()


def test_on_its_node_a_pod_is_shown_and_paused_by_name(cluster, release, space, scene):
    def aliquot(*arguments):
        agent = release.agent("node1")["metadata"]["name"]
        return cluster.run("kubectl", "exec", "-n", NAMESPACE, agent, "--", "aliquot", *arguments)

    def line():
        return next(each for each in aliquot("ps").splitlines() if f"{space.name}/busy" in each)

    assert "paused" not in line()
    aliquot("pause", f"{space.name}/busy")
    assert "paused" in line()
    aliquot("resume", f"{space.name}/busy")
    scene.loop.advance(2)
