"""Tenants that are stopped, slow or damaged cost their neighbours as little as can be."""

import os
import signal
import struct
import time

import pytest
from cli.control_support import private, record_of, start
from harness import GiB, MiB, wait_until
from harness.damage import overwrite
from parking.support import BIG, parked, parking, shrink_card, swappable, warden_of, wardens

HELD_OFFSET, TAKING_OFFSET = 136, 288  # In a record.


@pytest.fixture(autouse=True)
def small_card(machine):
    shrink_card(machine)


def test_a_stopped_tenant_is_pinned_until_it_continues(machine):
    pid = swappable(machine, "a").puppet.pid
    os.kill(pid, signal.SIGSTOP)
    time.sleep(0.3)  # Its warden checks no more often.
    refusal = machine.aliquot("run", "--gpu", 0, "--memory", "4GiB", "true")
    assert refusal.returncode != 0 and "cannot be parked" in refusal.stderr
    assert parking(machine, "a")["obstacle"] == f"process {pid} is stopped"
    os.kill(pid, signal.SIGCONT)
    wait_until(lambda: not parking(machine, "a")["obstacle"], timeout=4)
    assert start(machine, "b", "--gpu", 0).can_alloc(BIG)


def test_nobody_is_parked_for_a_tenant_that_is_stopped_at_its_gate(machine):
    buffer = swappable(machine, "a")
    pid = buffer.puppet.pid
    other = swappable(machine, "b", residency=3600)
    buffer.puppet.send("cuCtxSynchronize")
    assert not buffer.puppet.has_reply(0.2)
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: "stopped" in (parking(machine, "a")["obstacle"] or ""))
    other.puppet.kill()
    swappable(machine, "c")
    assert parked(machine) == {"a"} and parking(machine, "c")["parkings"] == 0
    os.kill(pid, signal.SIGCONT)
    assert buffer.puppet.receive().status == 0


def test_a_warden_that_is_stopped_halfway_does_not_hold_up_a_request_that_must_fail(machine):
    puppet = swappable(machine, "a").puppet
    first, second = (machine.puppet(under=machine.aliquot_run("--gpu", 0)).open() for _ in "12")
    flag = puppet("cuMemAllocHost_v2 ?", 4096)
    puppet("poke", flag, 0)
    puppet(puppet.launch("wait_flag", puppet.stream(), flag))
    first.send("cuMemAlloc_v2 ?", BIG)
    wait_until(lambda: parked(machine) == {"a"})
    warden = warden_of(machine, "a")
    os.kill(warden, signal.SIGSTOP)
    try:
        assert not second.can_alloc(1000 * GiB)
    finally:
        os.kill(warden, signal.SIGCONT)
    puppet("poke", flag, 1)
    assert first.receive().status == 0


@pytest.mark.parametrize("offset", [HELD_OFFSET, TAKING_OFFSET])
@pytest.mark.parametrize("flags", [[], ["--swappable"]])
def test_a_record_is_believed_only_as_far_as_its_grant(machine, offset, flags):
    damaged = start(machine, "a", "--gpu", 0, *flags, memory="1GiB")
    pinned, asker = (swappable(machine, name, MiB, memory="1GiB").puppet for name in "bc")
    pinned("cuMemAllocManaged ?", 4 * MiB, 1)
    overwrite(record_of(machine, "a", damaged.pid), offset, struct.pack("Q", 1 << 40))
    assert asker.can_alloc(128 * MiB) and not parked(machine)


def test_a_damaged_ledger_is_named_and_its_warden_stays(machine):
    puppet = swappable(machine, "a").puppet
    swappable(machine, "b")
    before = wardens(machine, "a")
    overwrite(private(machine, "a", "ledger"), 0, b"garbage!")
    puppet.send("cuCtxSynchronize")
    wait_until(lambda: "damaged" in (parking(machine, "a")["obstacle"] or ""))
    assert wardens(machine, "a") == before
