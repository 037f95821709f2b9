"""A runtime directory that is full or read-only gives a clear error, and loses no limit."""

import pytest
from cli.control_support import Buffer, refuse, start, state, succeed, tenants
from disks.disk import FULL, Disk, either_fault
from harness import GiB, wait_until
from parking.support import BIG, parked, parking, shrink_card, swappable

pytestmark = pytest.mark.sim_only


@pytest.fixture
def disk(machine):
    return Disk(machine, machine.runtime)


def is_held_or_told(puppet, limit):
    """True if it runs under its limit, and False if it has no card and was told why."""
    if puppet.ask("cuInit 0").status == 0:
        assert puppet.open().total() == limit and not puppet.can_alloc(limit)
        return True
    assert FULL in puppet.process.stderr
    return False


@either_fault
def test_run_does_not_start_the_command(machine, disk, fault):
    with disk.failing(fault):
        result = machine.run([*machine.aliquot_run("--memory", "2GiB"), "echo", "started"])
        assert (result.returncode, result.stdout) == (125, "")
        assert fault in result.stderr and str(machine.runtime) in result.stderr
    assert not tenants(machine)


@pytest.mark.parametrize("source", ["grant", "variables"])
def test_wherever_the_space_ends_a_program_is_held_or_told(machine, disk, source):
    outcomes = set()
    for pages in range(2, 8):
        disk.fill(pages)
        if source == "grant":
            puppet = machine.puppet(under=machine.aliquot_run("--memory", "2GiB"))
        else:
            ledger = {"CUDA_DEVICE_MEMORY_SHARED_CACHE": machine.runtime / f".ledger-{pages}"}
            puppet = machine.puppet(machine.tenant("2g") | ledger)
        outcomes.add(is_held_or_told(puppet, 2 * GiB))
        puppet.kill()
        wait_until(lambda: not machine.has_keepers(), "the keeper to tidy up")
        (disk.seen / ".filler").unlink()
    assert outcomes == {False, True}


def test_processes_that_come_after_it_has_filled_share_the_limit(machine, disk):
    first = start(machine)
    first.alloc(2 * GiB)
    (grant,) = disk.seen.glob("job/private/*/grant")
    member = machine.preloaded(ALIQUOT_GRANT=machine.runtime / grant.relative_to(disk.seen))
    disk.fill()
    second = machine.puppet(member).open()
    assert second.can_alloc(GiB // 2) and not second.can_alloc(2 * GiB)
    assert FULL in second.process.stderr and "the limits hold" in second.process.stderr

    # Until a slot would lie on a page that the ledger does not have yet.
    joined = (machine.puppet(member) for _ in range(300))
    last = next(puppet for puppet in joined if puppet.ask("cuInit 0").status != 0)
    assert FULL in last.process.stderr
    assert first.can_alloc(GiB // 2) and not first.can_alloc(2 * GiB)


@either_fault
def test_a_change_that_cannot_be_written_changes_nothing(machine, disk, fault):
    buffer = Buffer(start(machine))
    with disk.failing(fault):
        for command in ("set job --memory 8GiB", "pause job", "pause job --swap"):
            message = refuse(machine, *command.split())
            assert fault in message and "Undoing" not in message
            buffer.check()
        assert (buffer.puppet.total(), state(machine)) == (4 * GiB, "running")


def test_room_for_one_copy_of_the_grant_changes_neither(machine, disk):
    puppet = start(machine)
    (grant,) = disk.seen.glob("job/private/*/grant")
    with grant.open():  # Replacing it now frees nothing, as when another program takes the room.
        disk.fill(pages_left=1)
        assert FULL in refuse(machine, "set", "job", "--memory", "8GiB")
    assert puppet.total() == 4 * GiB


def test_a_swapped_tenant_is_resumed_once_there_is_space(machine, disk):
    buffer = Buffer(start(machine))
    succeed(machine, "pause", "job", "--swap")
    with disk.failing(FULL):
        assert FULL in refuse(machine, "resume", "job")
    succeed(machine, "resume", "job")
    buffer.check()


def test_a_tenant_that_cannot_be_parked_keeps_running_and_says_why(machine, disk):
    shrink_card(machine)
    first, second = swappable(machine, "a"), swappable(machine, "b", GiB // 4)
    with disk.failing(FULL):
        assert not second.puppet.can_alloc(BIG)
        assert FULL in parking(machine, "a")["obstacle"]
        first.check()


def test_a_parked_tenant_waits_for_space_and_says_why(machine, disk):
    shrink_card(machine)
    first, second = swappable(machine, "a"), swappable(machine, "b")
    assert parked(machine) == {"a"}
    second.puppet("cuMemFree_v2", second.address)
    with disk.failing(FULL):
        first.puppet.send("cuCtxSynchronize")
        wait_until(lambda: FULL in (parking(machine, "a")["obstacle"] or ""), "the obstacle")
    assert first.puppet.receive().status == 0
    first.check()
