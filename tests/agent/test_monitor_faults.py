"""The monitor goes on when tenants' files are damaged, or the driver is gone."""

import os
import signal
import socket
import struct

import pytest
from harness import GiB
from harness.damage import overwrite
from harness.monitor import Monitor
from harness.pod_folders import Container

pytestmark = pytest.mark.sim_only

USED, LIMIT = "hami_vgpu_memory_used_bytes", "hami_vgpu_memory_limit_bytes"
BUSY = "aliquot_tenant_busy_seconds_total"
UNREADABLE = "aliquot_unreadable_files"


def cut(path):
    os.truncate(path, 20)


def half_write(path):
    overwrite(path, 0, bytes(2))


def from_the_future(path):
    if path.name in ("grant", "pod"):
        path.write_text(path.read_text().replace(" 1\n", " 99\n", 1))
    else:
        overwrite(path, 8 if path.name == "ledger" else 4, struct.pack("I", 99))


def file_of(container, kind):
    if kind == "record":
        return next((container.folder / "board").iterdir())
    return container.home / kind if kind == "ledger" else container.folder / kind


@pytest.mark.parametrize("kind", ["record", "ledger", "grant", "pod"])
def test_a_bad_file_is_skipped_and_counted(machine, kind):
    monitor = Monitor(machine).ready()
    sound = Container(machine, "team/sound/main", {0: (GiB, 0)}).puppet()
    container = Container(machine, "team/damaged/main", {0: (2 * GiB, 0)})
    puppet = container.puppet(mounted=True)
    held = machine.processes()
    held = {"sound": held[sound.pid], "damaged": held[puppet.pid]}
    os.kill(puppet.pid, signal.SIGSTOP)  # Its own mappings would not survive the cuts.
    path = file_of(container, kind)
    whole = path.read_bytes()
    labels = {"container": container.name} if kind == "pod" else {"pod": "damaged"}

    for damage in (cut, half_write, from_the_future):
        damage(path)
        if (kind, damage) == ("ledger", half_write):
            overwrite(path, 2, b"?")  # Zeros alone are a ledger that is just being made.
        scrape = monitor.until(
            lambda s: s(UNREADABLE, kind=kind) == 1 and s(USED, **labels) == held["damaged"]
        )
        assert sum(value for _, value in scrape.find(UNREADABLE)) == 1
        assert scrape(USED, pod="sound") == held["sound"]
        assert scrape(LIMIT, **labels) == (None if kind == "grant" else 2 * GiB)
        assert scrape("aliquot_tenant_unenforced_processes", **labels) == 0
        assert len(monitor.usage()["tenants"]) == 2
        overwrite(path, 0, whole)
        os.truncate(path, len(whole))
        monitor.until(
            lambda s: s(UNREADABLE, kind=kind) == 0 and s(USED, pod="damaged") == held["damaged"]
        )


def test_counters_go_on_from_the_records_while_the_ledger_is_unreadable(machine):
    monitor = Monitor(machine)
    container = Container(machine, "team/job/main", {0: (2 * GiB, 0)})
    container.puppet().busy()
    before = monitor.until(lambda scrape: (scrape(BUSY) or 0) > 0.2)(BUSY)
    (container.home / "ledger").unlink()
    os.mkfifo(container.home / "ledger")
    during = monitor.shows(UNREADABLE, 1, kind="ledger")(BUSY)
    assert during >= before
    monitor.until(lambda scrape: scrape(BUSY) > during)


def test_a_tenant_cannot_pass_anothers_ledger_off_as_its_own(machine):
    run = machine.aliquot_run("--name", "job", "--memory", "1GiB")
    machine.puppet(under=run).open()
    other = Container(machine, "team/other/main", {0: (GiB, 0)})
    assert not other.puppet().can_alloc(GiB)
    private = machine.runtime / "job/private"
    private.rename(machine.folder / "moved")
    private.symlink_to(other.folder / "private")
    scrape = Monitor(machine).scrape()
    assert scrape("aliquot_tenant_refused_allocations_total", container="job") == 0
    assert scrape("aliquot_tenant_refused_allocations_total", pod="other") == 1


@pytest.mark.parametrize("trouble", ["no-driver", "hang"])
def test_tenants_are_reported_without_the_driver(machine, trouble):
    Container(machine, "team/job/main", {0: (GiB, 0)})
    conditions = machine.folder / "conditions"
    conditions.write_text("no-driver\n" if trouble == "no-driver" else "")
    machine.simulate(conditions=conditions)
    monitor = Monitor(machine)
    if trouble == "hang":
        monitor.ready()
        conditions.write_text("hang\n")
    scrape = monitor.shows("aliquot_driver_up", 0)
    assert scrape(LIMIT) == GiB
    assert not scrape.find("hami_host_gpu_memory_used_bytes")
    assert monitor.usage()["driver_problem"]
    conditions.write_text("")
    assert monitor.shows("aliquot_driver_up", 1)("hami_host_gpu_memory_used_bytes") is not None


def test_a_failed_card_is_shown_as_unhealthy(machine):
    conditions = machine.folder / "conditions"
    conditions.write_text("")
    machine.simulate("2x8GiB", conditions=conditions)
    monitor = Monitor(machine).ready()
    conditions.write_text("card 1 xid 79\n")
    scrape = monitor.shows("aliquot_card_healthy", 0, device_index="1")
    assert scrape("aliquot_card_healthy", device_index="0") == 1
    assert "79" in monitor.usage()["cards"][1]["fault"]


def test_silent_clients_keep_out_neither_a_scrape_nor_the_end(machine):
    monitor = Monitor(machine)
    for _ in range(100):
        machine.on_close(socket.create_connection(("127.0.0.1", monitor.port)).close)
    assert monitor.scrape()("hami_build_info") == 1
    monitor.process.signal(signal.SIGTERM)
    assert monitor.process.wait() == 0


def test_a_port_that_is_taken_is_named(machine):
    address = f"127.0.0.1:{Monitor(machine).port}"
    result = machine.run([machine.build.agent, "--no-broker", "--metrics-bind-address", address])
    assert result.returncode == 1
    assert "cannot serve metrics" in result.stderr
    assert address in result.stderr
