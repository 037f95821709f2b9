"""Whoever swaps can be killed at any step, and no tenant is lost."""

import random
import signal
import time

import pytest
from cli.control_support import Buffer, leftovers, start, succeed
from harness import MiB, wait_until
from parking.support import (
    BIG,
    SMALL,
    dismiss_warden,
    kill_warden,
    parked,
    parking,
    shrink_card,
    start_warden,
    states,
    swappable,
    wardens,
)

LEAVING = ["gate-closed", "swap-marked", "process-locked", "swap-noted", "process-checkpointed"]
CHANGING = ["grant-drafted", "grant-obeyed", "grant-changed"]
RETURNING = ["room-reserved", "process-restored", "process-unlocked", "tenant-back"]


@pytest.fixture
def pair(machine):
    """The two processes of the tenant "a", which has no warden."""
    shrink_card(machine)
    buffers = [swappable(machine, "a", SMALL), swappable(machine, "a", 256 * MiB)]
    dismiss_warden(machine, "a")
    return buffers


def check_all(machine, *buffers):
    for buffer in buffers:
        buffer.check()
    assert not list(machine.runtime.glob(".reserve*"))


@pytest.mark.parametrize("then", ["warden", "resume"])
@pytest.mark.parametrize("point", LEAVING)
def test_a_warden_killed_while_parking(machine, pair, point, then):
    warden = start_warden(machine, "a", point)
    other = swappable(machine, "b", MiB).puppet
    other.send("cuMemAlloc_v2 ?", BIG)
    assert warden.wait() == -signal.SIGKILL
    if then == "warden":
        start_warden(machine, "a")
        assert other.receive().status == 0
    else:
        other.kill()
        wait_until(lambda: machine.aliquot("resume", "a").returncode == 0)
    check_all(machine, *pair)


@pytest.mark.parametrize("then", ["warden", "resume"])
@pytest.mark.parametrize("point", RETURNING)
def test_a_warden_killed_while_waking(machine, pair, point, then):
    warden = start_warden(machine, "a", point)
    other = swappable(machine, "b")
    pair[0].puppet.send("cuCtxSynchronize")
    assert warden.wait() == -signal.SIGKILL
    if then == "warden":
        start_warden(machine, "a")
    else:
        wait_until(lambda: machine.aliquot("resume", "a").returncode == 0)
    assert pair[0].puppet.receive().status == 0
    check_all(machine, *pair)
    if then == "warden":
        check_all(machine, other)


def test_the_room_for_a_waking_is_marked_as_a_swappable_tenants(machine, pair):
    warden = start_warden(machine, "a", "room-reserved")
    swappable(machine, "b")
    pair[0].puppet.send("cuCtxSynchronize")
    assert warden.wait() == -signal.SIGKILL
    left = [path.name for path in machine.runtime.glob(".reserve*")]
    assert left and all(name.endswith("-swappable") for name in left)


@pytest.mark.parametrize("point", CHANGING)
def test_a_warden_killed_while_it_changes_the_grant(machine, pair, point):
    assert start_warden(machine, "a", point).wait() == -signal.SIGKILL
    start_warden(machine, "a")
    wait_until(lambda: not leftovers(machine, "a"), "the next warden to tidy up")
    check_all(machine, *pair)


@pytest.mark.parametrize("point", CHANGING)
def test_a_resume_killed_while_it_changes_the_grant(machine, pair, point):
    succeed(machine, "pause", "a", "--swap")
    killed = machine.start([machine.build.aliquot, "resume", "a"], {"ALIQUOT_CRASH_AT": point})
    assert killed.wait() == -signal.SIGKILL
    assert leftovers(machine, "a")
    succeed(machine, "resume", "a")
    assert not leftovers(machine, "a")
    check_all(machine, *pair)


def test_the_standing_of_a_resume_killed_while_it_waits_goes_with_the_next_command(machine):
    shrink_card(machine)
    Buffer(start(machine, "a", "--gpu", 0), BIG)
    succeed(machine, "pause", "a", "--swap")
    swappable(machine, "b", residency=3600)
    waiting = machine.start([machine.build.aliquot, "resume", "a"])
    wait_until(lambda: "waiting for swappable tenants" in waiting.stderr, "resume to wait")
    waiting.kill()
    assert "a/resuming" in leftovers(machine, "a")
    succeed(machine, "pause", "a", "--swap")
    assert "a/resuming" not in leftovers(machine, "a")


def test_a_tenant_without_a_warden_is_shown_and_a_run_that_joins_gives_it_one(machine, pair):
    assert "it has no warden" in succeed(machine, "ps").stdout
    Buffer(swappable(machine, "a", MiB).puppet)
    swappable(machine, "b")
    assert parked(machine) == {"a"}


def test_wardens_that_are_killed_at_random_are_restarted_and_lose_nothing(machine):
    shrink_card(machine)
    buffers = {name: swappable(machine, name) for name in "ab"}
    loops = [each.puppet.loop("cuCtxSynchronize", pause=0.001) for each in buffers.values()]
    chance = random.Random(7)
    for _ in range(8):
        time.sleep(chance.uniform(0, 1.5 if machine.real else 0.3))
        kill_warden(machine, chance.choice("ab"))
    for loop in loops:
        loop.advance(3).stop()
    check_all(machine, *buffers.values())


def test_a_tenant_that_is_killed_while_parked_leaves_nothing(machine):
    shrink_card(machine)
    victim, other = (swappable(machine, name) for name in "ab")
    victim.puppet.kill()
    wait_until(lambda: states(machine) == {"b": "running"} and not wardens(machine, "a"))
    other.check()
    assert parking(machine, "b")["parkings"] == 0
