"""The agent's figures for three tenants on one card, against their throughput and against NVML."""

import time

import pytest
from gpu.shared_machine import turn_to_saturate
from harness import MiB, shares
from harness.monitor import Monitor

# By name: the seconds of one kernel, and the bytes that the tenant allocates.
TENANTS = {"short": (0.0002, 256 * MiB), "medium": (0.002, 1024 * MiB), "long": (0.02, 2048 * MiB)}
STEP_SECONDS = 0.04
WINDOW_SECONDS = 6


def bare_step_seconds(machine):
    """How long one step of each tenant takes with the card to itself, and without the library."""
    puppet = shares.worker(machine)
    seconds = {}
    for name, (kernel, _) in TENANTS.items():
        loop = shares.Load.on(puppet, kernel, STEP_SECONDS).loop
        time.sleep(0.7)
        durations = sorted(loop.progress().durations)
        seconds[name] = durations[len(durations) // 2]
        loop.stop()
    puppet.kill()
    return seconds


@pytest.mark.parametrize("granted", [(15, 25, 35), None], ids=["capped", "competing"])
def test_reported_use_is_what_each_tenant_gets(machine, granted):
    monitor = Monitor(machine, window=2).ready()
    with turn_to_saturate():
        bare = bare_step_seconds(machine)
        loads = {}
        for index, (name, (kernel, size)) in enumerate(TENANTS.items()):
            share = ("--compute", granted[index]) if granted else ()
            run = machine.aliquot_run("--name", name, "--memory", "4GiB", "--gpu", 0, *share)
            puppet = shares.worker(machine, under=run)
            puppet.alloc(size)
            loads[name] = shares.Load.on(puppet, kernel, STEP_SECONDS)
            loads[name].seconds = bare[name]
        time.sleep(1)
        first = monitor.scrape()
        measured = shares.measure(list(loads.values()), WINDOW_SECONDS)
        last = monitor.scrape()
        for load in loads.values():
            load.loop.stop()

    # A full card loses time in switching between processes. That is charged to them but is no
    # throughput, so there a tenant's share is its part of the work that the card gets done.
    whole = 1 if granted else sum(measured)
    assert whole > 0.85

    held = machine.processes()
    print("\ntenant  kernel ms  of alone %  share %  counter %  gauge %  NVML MiB  reported MiB")
    rows = []
    for (name, load), share in zip(loads.items(), measured, strict=True):
        busy = [s("aliquot_tenant_busy_seconds_total", container=name) for s in (first, last)]
        counter = 100 * (busy[1] - busy[0]) / (last.at - first.at)
        gauge = last("hami_container_device_utilization_ratio", container=name)
        memory = last("hami_vgpu_memory_used_bytes", container=name)
        nvml = held[load.puppet.pid]
        rows.append((100 * share / whole, counter, gauge, nvml, memory))
        print(
            f"{name:6}  {TENANTS[name][0] * 1000:9.1f}  {100 * share:10.1f}  "
            f"{100 * share / whole:7.1f}  {counter:9.1f}  "
            f"{gauge:7.1f}  {nvml / MiB:8.0f}  {memory / MiB:12.0f}"
        )
    for throughput, counter, gauge, nvml, memory in rows:
        assert throughput > 5
        assert counter == pytest.approx(throughput, abs=3)
        assert gauge == pytest.approx(throughput, abs=3)
        assert memory == pytest.approx(nvml, rel=0.01)
    assert last("aliquot_tenant_unenforced_processes", container="long") == 0
