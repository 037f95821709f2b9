"""The scheduler's /metrics."""

import re
import subprocess

import pytest
from harness import ROOT, TIMEOUT, MiB, wait_until
from harness.bookings import container, turned_away
from harness.kubernetes import tool
from harness.monitor import Scrape
from harness.relay import Relay
from harness.scheduler import ALLOCATED, NODES, Scheduler
from scheduler.admission.webhook import pod, review

PROMTOOL = tool("helm").parents[2] / "prometheus/usr/bin/promtool"
AWKWARD_TYPE = 'NVIDIA "A\\10"\n{é}'


def scrape(scheduler):
    return Scrape(scheduler.request("GET", "/metrics", on="metrics")[1])


def until(scheduler, condition):
    return wait_until(
        lambda: condition(last := scrape(scheduler)) and last, "the metrics to change"
    )


def names_of(page):
    return set(re.findall(r"^# TYPE (\S+)", page.text, re.MULTILINE))


@pytest.fixture
def busy(scene):
    scene.node("a", cards=2)
    scene.node("b", card={"health": False, "type": AWKWARD_TYPE}, agent={"state": "draining"})
    booking = {ALLOCATED: ";a-1,NVIDIA,4096,30:;"}
    containers = container("log"), container(gpu=1, gpumem=4096, gpucores=30)
    scene.pod("job", *containers, annotations=booking, nodeName="a")
    scene.book("stranger", "a-1", 1024, 20, namespace=scene.system)
    scene.book("done", "a-1", 1024, 20, status={"phase": "Succeeded"})
    scene.quota("team", gpumem=8192)
    return scene


def test_hamis_series_have_its_names_labels_and_units(busy):
    card = {"node": "a", "device_uuid": "a-1", "device_index": "1", "device_type": "NVIDIA A10"}
    cores = card | {"device_cores": "100"}
    size = cores | {"device_memory_limit": "10240"}
    job = {
        "namespace": busy.team,
        "node": "a",
        "pod": "job",
        "container_index": "1",
        "device_uuid": "a-1",
    }
    quota = {"namespace": busy.team, "quota_name": "nvidia.com/gpumem"}
    expected = [
        ("gpu_memory_limit_bytes", "GPUDeviceMemoryLimit", card, 10240 * MiB),
        ("gpu_core_limit_ratio", "GPUDeviceCoreLimit", card, 100),
        ("gpu_memory_allocated_bytes", "GPUDeviceMemoryAllocated", cores, 5120 * MiB),
        ("gpu_core_allocated_ratio", "GPUDeviceCoreAllocated", card, 50),
        ("gpu_shared_count", "GPUDeviceSharedNum", card, 2),
        ("node_gpu_overview", "nodeGPUOverview", size, 5120 * MiB),
        ("node_gpu_memory_allocated_ratio", "nodeGPUMemoryPercentage", card, 0.5),
        ("vgpu_memory_allocated_bytes", "vGPUMemoryAllocated", job, 4096 * MiB),
        ("vgpu_core_allocated_ratio", "vGPUCoreAllocated", job, 30),
        ("resource_quota_used", "QuotaUsed", quota | {"limit": "8192"}, 4096),
        ("resource_quota_limit", None, quota, 8192),
    ]

    def older(name, labels):
        if name == "QuotaUsed":
            renamed = {"namespace": "quotanamespace", "quota_name": "quotaName"}
        elif name.startswith("vGPU"):
            renamed = {"namespace": "podnamespace", "node": "nodename", "pod": "podname"}
        else:
            renamed = {"node": "nodeid"}
        renamed |= {"device_index": "deviceidx", "container_index": "containeridx"}
        labels = {renamed.get(key, key.replace("_", "")): labels[key] for key in labels}
        if name == "nodeGPUMemoryPercentage":
            del labels["devicetype"]
        return labels

    def value(page, name, labels):
        return page.series.get((name, frozenset({"zone": "vGPU", **labels}.items())))

    with Scheduler(busy.server) as plain, Scheduler(busy.server, "--legacy-metrics") as legacy:
        now, both = scrape(plain.ready()), scrape(legacy.ready())
    for name, old_name, labels, amount in expected:
        assert (
            value(now, f"hami_{name}", labels) == value(both, f"hami_{name}", labels) == amount
        ), name
        if old_name:
            assert value(both, old_name, older(old_name, labels)) == amount, old_name
    assert names_of(both) - names_of(now) == {row[1] for row in expected} - {None}
    assert now("hami_gpu_shared_count", device_uuid="a-0") == 0
    ((labels, one),) = now.find("hami_build_info")
    assert (one, set(labels) - {"zone"}) == (
        1,
        {"version", "revision", "build_date", "go_version", "compiler", "platform"},
    )


def test_promtool_objects_only_to_hamis_names_and_the_manual_has_every_series(busy):
    with Scheduler(busy.server, "--legacy-metrics") as scheduler:
        page = scrape(scheduler.ready())
    assert page("hami_gpu_core_limit_ratio", node="b", device_type=AWKWARD_TYPE) == 100
    command = [PROMTOOL, "check", "metrics"]
    done = subprocess.run(command, input=page.text, capture_output=True, text=True, timeout=TIMEOUT)
    remarks = [line for line in (done.stdout + done.stderr).splitlines() if "camelCase" not in line]
    assert remarks == [
        "hami_gpu_shared_count non-histogram and non-summary metrics "
        'should not have "_count" suffix'
    ]

    manual = (ROOT / "docs/scheduler-metrics.md").read_text()
    for name in names_of(page) - {"hami_build_info"}:
        assert f"`{name.removeprefix('hami_').removeprefix('aliquot_scheduler_')}`" in manual


def test_health_and_waiting_pods(busy):
    busy.pod("late", container(gpu=3), status=turned_away("no room"))
    with Scheduler(busy.server) as scheduler:
        page = scrape(scheduler.ready())
        for name in ("node_usable", "card_healthy"):
            found = page.find(f"aliquot_scheduler_{name}")
            assert {(labels["node"], value) for labels, value in found} == {("a", 1), ("b", 0)}
        assert page("aliquot_scheduler_waiting_pods") == page("aliquot_scheduler_synced") == 1

        waited = page("aliquot_scheduler_longest_wait_seconds")
        busy.server.patch(busy.path("pods/late/status"), {"status": turned_away("still none")})
        busy.pod("later", container(gpu=3), status=turned_away("no room"))
        page = until(scheduler, lambda page: page("aliquot_scheduler_waiting_pods") == 2)
        assert page("aliquot_scheduler_longest_wait_seconds") > waited > 0

        busy.server.delete(busy.path("pods"))
        page = until(scheduler, lambda page: page("aliquot_scheduler_waiting_pods") == 0)
        assert page("aliquot_scheduler_longest_wait_seconds") == 0


def test_series_end_with_their_pod_quota_and_node(busy):
    server, failed = busy.server, {"status": {"phase": "Failed"}}
    with Scheduler(server) as scheduler:
        page = scrape(scheduler.ready())
        for labels, end in [
            ({"pod": "job"}, lambda: server.delete(busy.path("pods/job"))),
            (
                {"pod": "stranger"},
                lambda: server.patch(busy.path("pods/stranger/status", busy.system), failed),
            ),
            ({"namespace": busy.team}, lambda: server.delete(busy.path("resourcequotas"))),
            ({"node": "b"}, lambda: server.delete(f"{NODES}/b")),
        ]:
            before, ending = page, page.find(**labels)
            end()
            page = until(scheduler, lambda page, labels=labels: not page.find(**labels))
            assert page.series.keys() < before.series.keys()
            assert len(before.series) - len(page.series) == len(ending)
        assert page("hami_gpu_memory_allocated_bytes", device_uuid="a-1") == 0


def test_an_init_container_counts_at_its_peak_until_it_is_done(scene):
    def booked(page):
        slices = page.find("hami_vgpu_memory_allocated_bytes", namespace=scene.team)
        by_index = {labels["container_index"]: value / MiB for labels, value in slices}
        return page("hami_gpu_memory_allocated_bytes") / MiB, by_index

    scene.node("a")
    booking = {ALLOCATED: "a-0,NVIDIA,3000,0:;a-0,NVIDIA,1000,0:;"}
    first = [container("warm", gpu=1, gpumem=3000)]
    scene.pod(
        "job",
        container(gpu=1, gpumem=1000),
        initContainers=first,
        annotations=booking,
        nodeName="a",
    )
    with Scheduler(scene.server) as scheduler:
        assert booked(scrape(scheduler.ready())) == (3000, {"0": 3000, "1": 1000})
        done = [{"name": "warm", "state": {"terminated": {"exitCode": 0}}}]
        scene.server.patch(
            scene.path("pods/job/status"), {"status": {"initContainerStatuses": done}}
        )
        until(scheduler, lambda page: booked(page) == (1000, {"1": 1000}))


def test_of_several_quotas_the_one_with_least_left_is_shown(busy):
    busy.quota("tight", gpumem=5000, gpucores=0)
    busy.quota("loose", gpumem=9000)
    with Scheduler(busy.server) as scheduler:
        found = scrape(scheduler.ready()).find("hami_resource_quota_used", namespace=busy.team)
    assert {(labels["quota_name"], labels["limit"], used) for labels, used in found} == {
        ("nvidia.com/gpumem", "5000", 4096),
        ("nvidia.com/gpucores", "0", 30),
    }


def test_requests_are_timed_and_failures_counted_by_reason(busy):
    def waiting(name, **amounts):
        busy.pod(name, container(**amounts))
        return busy.server.get(busy.path(f"pods/{name}"))

    def counts(page, name, *labels):
        found = page.find(f"aliquot_scheduler_{name}")
        return {" ".join(own[key] for key in labels): value for own, value in found if value}

    small, large = waiting("small", gpu=1, gpumem=1), waiting("large", gpu=2, gpumem=9000)
    with Scheduler(busy.server) as scheduler:
        before = scrape(scheduler.ready())
        scheduler.filter(large, ["a", "absent"])
        scheduler.filter(small, ["a"])
        scheduler.prioritize(small, ["a"])
        assert scheduler.bind(small, "a") == ""
        scheduler.post("/webhook", review(pod(container(gpu=99))))
        for path in ("/filter", "/webhook"):
            scheduler.request("POST", path, b"{")
        page = scrape(scheduler)
    assert page("aliquot_scheduler_leader") == 1
    assert counts(page, "request_duration_seconds_count", "verb") == {
        "filter": 3,
        "prioritize": 1,
        "bind": 1,
        "webhook": 2,
    }
    assert page("aliquot_scheduler_request_duration_seconds_sum", verb="bind") > 0
    failures = ["filter no_fit", "filter bad_request", "webhook refused", "webhook bad_request"]
    assert counts(page, "failures_total", "verb", "reason") == dict.fromkeys(failures, 1)
    assert counts(page, "unschedulable_total", "reason") == {
        "ResourceQuotaNotFit": 1,
        "NodeUnregistered": 1,
    }
    # Each counter began at 0, so that rate() sees its first step.
    assert {key for key in page.series if key[0].startswith("aliquot_")} <= before.series.keys()


def test_a_replica_that_has_not_read_the_pods_shows_no_empty_cards(busy):
    with Relay(busy.server) as relay:
        relay.pods_flow.clear()
        with Scheduler(busy.server, kubeconfig=relay.kubeconfig) as scheduler:
            wait_until(lambda: "watching pods" in scheduler.request("GET", "/readyz")[1])
            page = scrape(scheduler)
            assert (page("aliquot_scheduler_synced"), page.find(node="a")) == (0, [])
            assert scheduler.request("GET", "/view.json", on="page")[0] == 503
            relay.pods_flow.set()
            page = until(scheduler, lambda page: page("aliquot_scheduler_synced"))
            assert page("hami_gpu_shared_count", device_uuid="a-1") == 2
