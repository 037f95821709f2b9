"""What the agent reports of tenants that behave."""

import os
import re
import shutil
import signal
import socket
import subprocess

import pytest
from harness import ROOT, GiB, MiB, wait_until
from harness.files import record_of
from harness.monitor import NODE, Monitor
from harness.pod_folders import Container

pytestmark = pytest.mark.sim_only

USED, LIMIT = "hami_vgpu_memory_used_bytes", "hami_vgpu_memory_limit_bytes"
UTILISATION = "hami_container_device_utilization_ratio"
LAST_KERNEL = "hami_container_last_kernel_elapsed_seconds"
BUSY, BORROWED, WAITING = (
    f"aliquot_tenant_{kind}_seconds_total" for kind in ("busy", "borrowed", "waiting")
)
REFUSED = "aliquot_tenant_refused_allocations_total"
UNENFORCED = "aliquot_tenant_unenforced_processes"
UNMANAGED = "aliquot_card_unmanaged_memory_bytes"


def test_a_pod_that_has_not_touched_the_gpu_has_its_limit_and_no_use(machine):
    machine.simulate("2x24GiB")
    monitor = Monitor(machine).ready()
    Container(machine, "research/trainer-0/main", {1: (4 * GiB, 30), 0: (2 * GiB, 0)})
    scrape = monitor.shows(LIMIT, 4 * GiB, vdevice_index="0")
    labels = {"namespace": "research", "pod": "trainer-0", "container": "main", "zone": "vGPU"}
    first = labels | {"vdevice_index": "0", "device_uuid": machine.uuid(1)}
    second = labels | {"vdevice_index": "1", "device_uuid": machine.uuid(0)}
    assert scrape.find(LIMIT) == [(first, 4 * GiB), (second, 2 * GiB)]
    for name in (USED, UTILISATION, BUSY, BORROWED, WAITING, REFUSED, UNENFORCED):
        assert scrape.find(name) == [(first, 0), (second, 0)]
    assert scrape("aliquot_tenant_compute_share_ratio", **first) == 0.3
    assert scrape("aliquot_card_memory_granted_bytes", device_index="1") == 4 * GiB
    assert not scrape.find(LAST_KERNEL)
    assert [value for _, value in scrape.find("aliquot_unreadable_files")] == [0] * 4


def test_pods_on_one_card_each_show_their_own_use(machine):
    monitor = Monitor(machine, window=0.5).ready()
    puppets = {}
    for pod, (size, share) in {"a": (GiB, 10), "b": (2 * GiB, 40), "idle": (3 * GiB, 20)}.items():
        puppets[pod] = Container(machine, f"team/{pod}/main", {0: (4 * GiB, share)}).puppet()
        puppets[pod].alloc(size)
    puppets["a"].busy()
    puppets["b"].busy()
    scrape = monitor.until(
        lambda s: (
            7 < (s(UTILISATION, pod="a") or 0) < 13
            and 33 < (s(UTILISATION, pod="b") or 0) < 45
            and s("hami_host_gpu_memory_used_bytes") == machine.used()
        )
    )
    assert scrape(UTILISATION, pod="idle") == scrape(WAITING, pod="idle") == 0
    assert scrape(WAITING, pod="a") > 0
    assert scrape(BORROWED, pod="a") == 0
    for pod, puppet in puppets.items():
        assert scrape(USED, pod=pod) == machine.processes()[puppet.pid]
        kinds = scrape.find("aliquot_tenant_memory_bytes", pod=pod)
        parts = [f"hami_vgpu_memory_{kind}_bytes" for kind in ("context", "module", "buffer")]
        assert sum(value for _, value in kinds) == scrape(USED, pod=pod)
        assert sum(scrape(part, pod=pod) for part in parts) == scrape(USED, pod=pod)
    assert scrape("aliquot_tenant_memory_bytes", pod="idle", kind="buffers") == 3 * GiB
    assert scrape("aliquot_tenant_processes", pod="a", tier="own-pid") == 1
    assert scrape("aliquot_card_tenants") == 3
    assert scrape("aliquot_card_compute_granted_ratio") == 0.7
    assert scrape(UNMANAGED) == 0


def test_utilisation_of_many_processes_stays_in_range_and_falls_to_zero(machine):
    machine.simulate(context="2MiB")
    monitor = Monitor(machine).ready()
    container = Container(machine, "team/ranks/main", {0: (4 * GiB, 20)}, policy="borrow")
    puppets = [container.puppet() for _ in range(9)]
    loops = [puppet.busy() for puppet in puppets]
    counted = [0]

    def utilisation(scrape):
        counted.append(scrape(BUSY) or 0)
        assert counted[-1] >= counted[-2]
        assert 0 <= (scrape(UTILISATION) or 0) <= 100
        return scrape(UTILISATION) or 0

    monitor.until(lambda s: utilisation(s) > 60 and 0 < s(BORROWED) < s(BUSY))
    for loop in loops[:3]:
        loop.stop()
    for puppet in puppets[3:6]:
        puppet.process.signal(signal.SIGSTOP)
    for puppet in puppets[6:]:
        puppet.kill()
    monitor.until(lambda s: utilisation(s) == 0 and s("aliquot_tenant_processes") == 6)
    for puppet in puppets:
        puppet.kill()
    scrape = monitor.until(lambda s: utilisation(s) == s(USED) == 0 and s(LAST_KERNEL) >= 1)
    assert scrape(BUSY) > 0
    assert not scrape.find("aliquot_tenant_processes")


def test_counters_include_what_ran_while_no_agent_did(machine):
    container = Container(machine, "team/job/main", {0: (GiB, 50)})
    for _ in range(2):
        puppet = container.puppet()
        assert not puppet.can_alloc(2 * GiB)
        puppet(f"repeat 200 {puppet.work(0.001)} ; cuCtxSynchronize")
        wait_until(lambda p=puppet: not record_of(machine, p).claims_the_card, "its last charge")
        puppet.kill()
    scrape = Monitor(machine).scrape()
    assert scrape(REFUSED) == 2
    assert scrape(BUSY) > 0.3
    assert scrape(WAITING) > 0
    assert scrape(UTILISATION) == 0
    again = Monitor(machine).scrape()
    assert [again(name) for name in (BUSY, WAITING)] == [scrape(BUSY), scrape(WAITING)]


def test_labels_stay_while_values_change_and_series_go_with_their_pod(machine):
    monitor = Monitor(machine, "--legacy-metrics").ready()
    empty = monitor.scrape()
    container = Container(machine, "team/job/main", {0: (4 * GiB, 50)})
    puppet = container.puppet()
    puppet.busy()
    before = monitor.until(lambda scrape: scrape(UTILISATION))
    puppet.alloc(GiB)
    assert not puppet.can_alloc(4 * GiB)
    assert machine.aliquot("pause", "team/job").returncode == 0
    after = monitor.until(lambda s: s("aliquot_tenant_paused") == s(REFUSED) == 1)
    assert after(USED) == before(USED) + GiB
    assert after.series.keys() == before.series.keys()
    puppet.kill()
    container.remove()
    monitor.until(lambda scrape: scrape.series.keys() == empty.series.keys())


def test_changes_show_in_a_pod_that_has_long_been_the_same(machine):
    container = Container(machine, "team/job/main", {0: (2 * GiB, 0)})
    monitor = Monitor(machine)

    def after_some_readings():
        readings = set()
        wait_until(lambda: readings.add(monitor.usage()["window_seconds"]) or len(readings) > 4)

    after_some_readings()
    first = container.puppet()
    monitor.shows("aliquot_tenant_processes", 1)
    after_some_readings()
    container.puppet()
    monitor.shows("aliquot_tenant_processes", 2)
    after_some_readings()
    first.kill()
    monitor.shows("aliquot_tenant_processes", 1)
    assert machine.aliquot("set", container.name, "--memory", "3GiB").returncode == 0
    monitor.shows(LIMIT, 3 * GiB)


def test_a_pod_that_replaces_one_of_its_name_takes_over_the_series(machine):
    monitor = Monitor(machine)
    for memory in range(1, 5):
        container = Container(machine, "team/db-0/main", {0: (memory * GiB, 0)})
        os.utime(container.folder / "pod", (memory, memory))
        monitor.shows(LIMIT, memory * GiB)
    assert len({tenant["uid"] for tenant in monitor.usage()["tenants"]}) == 4


def test_an_init_container_counts_only_while_it_uses_a_card(machine):
    monitor = Monitor(machine).ready()
    main = Container(machine, "team/job/main", {0: (2 * GiB, 30)})
    init = Container(machine, "team/job/fetch", {0: (3 * GiB, 10)}, uid=main.uid, init=True)
    puppet = init.puppet()
    scrape = monitor.shows(LIMIT, 3 * GiB, container="fetch")
    assert scrape("aliquot_card_memory_granted_bytes") == 3 * GiB
    assert scrape("aliquot_card_compute_granted_ratio") == 0.3
    puppet.kill()
    scrape = monitor.shows(LIMIT, None, container="fetch")
    assert scrape("aliquot_card_memory_granted_bytes") == 2 * GiB


def test_a_nested_tenant_is_part_of_its_outer_one(machine):
    outer = machine.aliquot_run("--name", "outer", "--memory", "4GiB")
    inner = machine.aliquot_run("--name", "inner", "--memory", "1GiB")
    puppet = machine.puppet(under=[*outer, *inner]).open()
    assert not puppet.can_alloc(2 * GiB)
    puppet.busy()
    scrape = Monitor(machine).until(lambda scrape: scrape(UTILISATION))
    own = {"container": "outer", "zone": "vGPU"}
    assert scrape.find(REFUSED) == [
        (own | {"vdevice_index": "0", "device_uuid": machine.uuid()}, 1)
    ]
    assert scrape(USED) == machine.processes()[puppet.pid]


def test_a_tenant_of_hamis_variables_keeps_the_counts_of_ended_processes(machine):
    monitor = Monitor(machine)
    env = machine.tenant(memory=2 * GiB)
    first, second = (machine.puppet(env).open() for _ in range(2))
    assert not first.can_alloc(2 * GiB)
    first.busy()
    busy = monitor.until(lambda s: s(REFUSED) == 1 and s(BUSY) > 0.1)(BUSY)
    first.kill()
    assert not second.can_alloc(2 * GiB)
    scrape = monitor.until(lambda s: s(REFUSED) == 2 and s("aliquot_tenant_processes") == 1)
    assert scrape(BUSY) >= busy


def test_processes_without_the_library_are_their_tenants_and_others_nobodys(machine):
    machine.simulate("2x24GiB")
    machine.runtime = machine.folder / "run time"
    machine.env["ALIQUOT_RUNTIME_DIR"] = str(machine.runtime)
    monitor = Monitor(machine).ready()
    container = Container(machine, "team/static/main", {0: (GiB, 0)})
    static = container.puppet_without_library()
    static.alloc(2 * GiB)
    container.puppet_without_library(device=1)
    run = machine.aliquot_run("--name", "job", "--memory", "1GiB", "--gpu", "0")
    unloaded = machine.puppet(under=[*run, "env", "-u", "LD_PRELOAD"]).open()
    # Naming a tenant is not enough to be counted as its process.
    claims = (container.home / "grant", machine.runtime / "job/private/guess/grant")
    strangers = [machine.puppet({"ALIQUOT_GRANT": claim}).open() for claim in claims]

    held = machine.processes()
    unmanaged = sum(held[stranger.pid] for stranger in strangers)
    scrape = monitor.shows(UNMANAGED, unmanaged, device_index="0")
    for name, puppet in (("main", static), ("job", unloaded)):
        labels = {"container": name, "device_uuid": machine.uuid(0)}
        assert scrape(UNENFORCED, **labels) == 1
        assert scrape(USED, **labels) == held[puppet.pid]
        assert scrape("aliquot_tenant_memory_bytes", kind="untracked", **labels) == held[puppet.pid]
    assert scrape(UNENFORCED, device_uuid=machine.uuid(1)) == 1
    static.kill()
    monitor.shows(UNENFORCED, 0, container="main", vdevice_index="0")


def test_video_use_goes_to_the_tenant_whose_process_it_is(machine):
    conditions = machine.folder / "conditions"
    conditions.write_text("card 0 video 30 40\n")
    machine.simulate(conditions=conditions)
    Container(machine, "team/video/main", {0: (GiB, 0)}).puppet()
    Container(machine, "team/other/main", {0: (GiB, 0)}).puppet()
    scrape = Monitor(machine).shows("aliquot_tenant_encoder_utilization_ratio", 0.3, pod="video")
    assert scrape("aliquot_tenant_decoder_utilization_ratio", pod="video") == 0.4
    assert scrape("aliquot_tenant_decoder_utilization_ratio", pod="other") == 0
    assert scrape("aliquot_card_encoder_utilization_ratio") == 0.3


def test_the_older_names_come_only_when_asked_for(machine):
    Container(machine, "team/job/main", {0: (GiB, 0)}).puppet().alloc(64 * MiB)
    assert not Monitor(machine).ready().scrape().find("HostGPUMemoryUsage")
    scrape = Monitor(machine, "--legacy-metrics").ready().scrape()
    both = {"deviceuuid": machine.uuid(), "zone": "vGPU"}
    card = {"nodeid": NODE, "deviceidx": "0", "devicetype": "NVIDIA-Aliquot Simulated GPU"}
    own = {"podnamespace": "team", "podname": "job", "ctrname": "main", "vdeviceid": "0"}
    assert scrape.find("HostGPUMemoryUsage") == [(both | card, machine.used())]
    assert scrape.find("vGPU_device_memory_limit_in_bytes") == [(both | own, GiB)]
    for name in ("vGPU_device_memory_usage_in_bytes", "Device_memory_desc_of_container"):
        assert scrape.find(name) == [(both | own, scrape(USED))]


def test_usage_has_the_same_figures_as_json(machine):
    container = Container(machine, "team/job/main", {0: (4 * GiB, 30)})
    puppet = container.puppet()
    puppet.busy()
    monitor = Monitor(machine, window=0.5).ready()

    def settled():
        usage = monitor.usage()
        return usage if 25 < usage["cards"][0]["compute_used_percent"] < 35 else None

    usage = wait_until(settled, "the share to show")
    (card,), (tenant,) = usage["cards"], usage["tenants"]
    (own,) = tenant.pop("cards")
    assert (usage["version"], usage["node"], usage["driver_problem"]) == (1, NODE, None)
    assert tenant == container.labels | {
        "name": container.name,
        "uid": container.uid,
        "state": "running",
        "swappable": False,
        "parked": False,
        "pinned": False,
    }
    assert own["memory_used_bytes"] == machine.processes()[puppet.pid]
    assert card["memory_used_bytes"] == machine.used()
    for each in (own, card):
        assert each["uuid"] == machine.uuid()
        assert (each["memory_granted_bytes"], each["compute_granted_percent"]) == (4 * GiB, 30)
    assert card["compute_used_percent"] == own["compute_used_percent"] > 0


@pytest.fixture
def everything(machine):
    """A scrape that has a series of every family."""
    if os.geteuid() != 0:
        pytest.skip("the broker needs root")
    broker = machine.folder / "broker/socket"
    monitor = Monitor(machine, "--legacy-metrics", broker=broker).ready()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(broker))
        client.send(b"HPID\0\1\0\1")
        client.recv(12)
    Container(machine, 'team/a"b\\c{d}/caf\udce9', {0: (GiB, 30)}).puppet().busy()
    machine.puppet(under=machine.aliquot_run("--swappable", "--memory", "2GiB"))
    return monitor.until(
        lambda s: (
            s.find(LAST_KERNEL)
            and s.find("aliquot_tenant_parked")
            and s("aliquot_broker_answer_seconds_count") == 1
        )
    )


def test_promtool_accepts_the_metrics(everything):
    tools = subprocess.check_output([ROOT / "scripts/setup.sh", "where"], text=True).strip()
    promtool = shutil.which("promtool", path=f"{tools}/prometheus/usr/bin:{os.environ['PATH']}")
    if not promtool:
        pytest.skip("needs promtool")
    result = subprocess.run(
        [promtool, "check", "metrics"], input=everything.text, capture_output=True, text=True
    )
    # It finds fault only with the style of HAMi's older names.
    complaints = (result.stdout + result.stderr).strip().splitlines()
    assert [
        line for line in complaints if not re.match(r"(Host|vGPU_)\w+ .*snake_case", line)
    ] == []
    assert complaints
    assert everything(LIMIT, pod='a"b\\c{d}', container="caf\ufffd") == GiB


def test_the_manual_lists_the_families_that_there_are(everything):
    listed, prefix = set(), None
    for row in re.findall(r"(?m)^\| (`.*) \|$", (ROOT / "docs/metrics.md").read_text()):
        cells = row.split(" | ")
        if heading := re.fullmatch(r"`(\w+_)` \+", cells[0]):
            prefix = heading[1]
        elif prefix:
            listed |= {prefix + name for name in re.findall(r"`(\w+)`", cells[0])}
            listed |= set(re.findall(r"`(\w+)`", "".join(cells[2:])) if prefix == "hami_" else ())
    served = {name for name, _ in everything.series}
    served = {re.sub(r"_(bucket|sum|count)$", "", name) for name in served}
    assert served == {name for name in listed if not name.startswith("aliquot_plugin_")}
