"""A tenant's processes share one budget, however they come and go."""

import os
import signal
import time

import pytest
from harness import CONTEXT_MARGIN, OUT_OF_MEMORY, GiB, MiB, shares, wait_until
from harness.files import write_grant
from harness.namespaces import unshared

LIMIT = 4 * GiB
NOBODY = 65534

sim_only = pytest.mark.sim_only
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start other users' programs")


@pytest.fixture
def tenant(machine):
    return machine.tenant(memory=LIMIT)


def test_processes_share_one_limit_and_tenants_do_not(machine, tenant):
    first, second = machine.puppet(tenant).open(), machine.puppet(tenant).open()
    neighbour = machine.puppet(machine.tenant(memory=LIMIT)).open()
    address = first.alloc(2 * GiB)
    assert not second.can_alloc(2 * GiB)
    assert neighbour.can_alloc(2 * GiB)
    first("cuMemFree_v2", address)
    assert second.can_alloc(2 * GiB)


def test_of_two_processes_that_ask_at_once_for_room_for_one_exactly_one_wins(machine, tenant):
    racers = [machine.puppet(tenant).open() for _ in range(2)]
    for _ in range(20 if machine.real else 300):
        moment = time.monotonic_ns() + 1_000_000
        for racer in racers:
            racer.send("at", moment, "cuMemAlloc_v2 ?", 2 * GiB)
        replies = [racer.receive() for racer in racers]
        assert sorted(reply.status for reply in replies) == [0, OUT_OF_MEMORY]
        for racer, reply in zip(racers, replies, strict=True):
            if reply.status == 0:
                racer("cuMemFree_v2", *reply.out)


@sim_only
@pytest.mark.parametrize(
    "request_",
    ["cuMemAlloc_v2 ? {}", "cuMemAllocAsync ? {} 2", "cuMemCreate ? {} memory=1,0,0 0"],
)
def test_of_threads_that_ask_at_once_for_room_for_one_exactly_one_wins(machine, request_):
    for _ in range(10):
        puppet = machine.puppet(machine.tenant(memory=LIMIT)).open()
        statuses = puppet("threads 8", request_.format(2 * GiB))
        assert sorted(statuses) == [0] + [OUT_OF_MEMORY] * 7
        puppet.kill()


@pytest.mark.parametrize("ending", ["kill", "exit", "exec"])
def test_the_memory_of_a_process_is_back_as_soon_as_it_ends(machine, tenant, ending):
    survivor, other = machine.puppet(tenant).open(), machine.puppet(tenant).open()
    other.alloc(2 * GiB)
    assert not survivor.can_alloc(2 * GiB)
    if ending == "kill":
        other.kill()
    elif ending == "exit":
        assert other.process.finish().returncode == 0
    else:
        other("exec")
    assert survivor.can_alloc(3 * GiB)
    assert survivor.used() == machine.processes()[survivor.pid]


@sim_only
def test_a_stopped_process_keeps_its_memory_and_delays_nobody(machine, tenant):
    survivor, stopped = machine.puppet(tenant).open(), machine.puppet(tenant).open()
    stopped.alloc(2 * GiB)
    stopped.loop(f"threads 1 cuMemAlloc_v2 ? {4 * GiB}")
    stopped.loop("cuMemGetInfo_v2 ? ?")
    for _ in range(50):
        stopped.process.signal(signal.SIGSTOP)
        assert survivor.can_alloc(256 * MiB)
        assert not survivor.can_alloc(2 * GiB)
        stopped.process.signal(signal.SIGCONT)


def test_a_child_forked_before_cuda_starts_is_accounted_by_itself(machine, tenant):
    parent = machine.puppet(tenant)
    query = f"nvmlDeviceGetMemoryInfo {parent.nvml_device()} ?memory"
    assert parent(query)[2] == 0
    child = parent.fork(machine).open()
    child.alloc(2 * GiB)
    assert not parent.open().can_alloc(2 * GiB)
    assert parent.used() == child.used() == sum(machine.processes().values())

    os.kill(child.pid, signal.SIGKILL)
    wait_until(lambda: parent.can_alloc(3 * GiB), "the child's memory")


def test_a_child_of_a_busy_process_neither_doubles_nor_returns_its_parents_memory(machine):
    """As a DataLoader's workers are."""
    parent = shares.worker(machine, machine.tenant(memory=LIMIT, compute=50))
    parent.alloc(2 * GiB)
    load = shares.Load.on(parent)
    load.loop.advance()
    before = parent.used()
    for _ in range(5):
        child = parent.fork(machine)
        assert child.ask("cuMemAlloc_v2 ? 512").status != 0
        assert parent.used() == before
        child.send("exit")
        assert child.has_reply(timeout=30)
    assert parent.used() == before
    load.loop.advance()


@sim_only
def test_a_child_does_not_keep_its_dead_parents_place(machine, tenant):
    parent = machine.puppet(tenant).open()
    parent.alloc(3 * GiB)
    child = parent.fork(machine)
    parent.process.signal(signal.SIGKILL)
    parent.process.wait()
    assert machine.puppet(tenant).open().can_alloc(3 * GiB)
    assert child.pid != parent.process.pid


@sim_only
def test_a_process_that_closes_all_descriptors_stays_counted_and_limited(machine):
    tenant = machine.tenant(memory=LIMIT, compute=30)
    closer = shares.worker(machine, tenant)
    closer.alloc(2 * GiB)
    load = shares.Load.on(closer)
    load.loop.advance()
    closer("close_descriptors")

    sibling = machine.puppet(tenant).open()
    assert not sibling.can_alloc(2 * GiB)
    sibling.alloc(sibling.free())
    sibling.kill()
    assert closer.can_alloc(GiB)
    assert not closer.can_alloc(2 * GiB)
    shares.expect({load: shares.near(30)})


@sim_only
@pytest.mark.parametrize("new_limit", [2 * GiB, 8 * GiB])
def test_a_restarted_container_with_the_same_pid_inherits_no_usage_or_limit(
    machine, tenant, new_limit
):
    old = machine.puppet(tenant, under=unshared(pids=True)).open()
    old.alloc(3 * GiB)
    old_pid = old.pid
    old.kill()
    wait_until(lambda: machine.used() == 0)

    changed = tenant | {"CUDA_DEVICE_MEMORY_LIMIT": new_limit}
    new = machine.puppet(changed, under=unshared(pids=True)).open()
    assert new.pid == old_pid
    assert new.total() == new_limit
    new.alloc(new.free())
    assert list(machine.processes().values()) == [new_limit]


@sim_only
def test_two_live_processes_with_the_same_pid_are_both_counted(machine, tenant):
    first, second = (machine.puppet(tenant, under=unshared(pids=True)).open() for _ in range(2))
    assert first.pid == second.pid
    first.alloc(2 * GiB)
    assert not second.can_alloc(2 * GiB)


@sim_only
@as_root
@pytest.mark.parametrize("users", [(0, NOBODY), (NOBODY, 0), (NOBODY, NOBODY - 1)], ids=str)
def test_users_share_a_tenant_whoever_goes_first(machine, users):
    machine.share_build()
    tenant = machine.tenant(memory=LIMIT, compute=40)
    first, second = (shares.worker(machine, tenant, user=user, umask=0o077) for user in users)
    first.alloc(2 * GiB)
    assert not second.can_alloc(2 * GiB)
    assert second.processes(second.nvml_device()).keys() == {first.pid, second.pid}

    loads = [shares.Load.on(first), shares.Load.on(second)]
    shares.eventually(lambda: sum(shares.measure(loads, 0.5)), lambda both: 0.3 < both < 0.46)

    first.kill()
    assert second.can_alloc(3 * GiB)
    assert second.process.stderr == ""


@sim_only
def test_a_read_only_tmp_does_not_keep_processes_from_sharing_a_limit(machine, tenant):
    """It is a /tmp of its own, since the machine's may have the default ledger already."""
    (tmp := machine.folder / "tmp").mkdir()
    steps = [f"mount -t tmpfs tmp {tmp}"]
    for kept in (machine.folder, machine.build.folder):
        if kept.is_relative_to("/tmp"):
            place = tmp / kept.relative_to("/tmp")
            steps += [f"mkdir -p {place}", f"mount --bind {kept} {place}"]
    steps += [f"mount --rbind {tmp} /tmp", "mount -o remount,bind,ro /tmp"]
    read_only = unshared("\n".join(steps))
    tenant["CUDA_DEVICE_MEMORY_SHARED_CACHE"] = None
    first, second = (machine.puppet(tenant, under=read_only).open() for _ in range(2))
    first.alloc(2 * GiB)
    assert not second.can_alloc(2 * GiB)
    assert (machine.runtime / ".ledger").exists()


@sim_only
@as_root
def test_a_state_directory_that_the_user_may_not_write_is_a_prompt_and_clear_error(machine):
    machine.share_build()
    closed = machine.folder / "closed"
    closed.mkdir(mode=0o755)
    tenant = machine.tenant(memory=LIMIT) | {"CUDA_DEVICE_MEMORY_SHARED_CACHE": closed / "ledger"}
    puppet = machine.puppet(tenant, user=NOBODY)
    assert puppet.ask("cuInit 0").status != 0
    (line,) = puppet.process.stderr.splitlines()
    assert str(closed) in line and "Permission denied" in line


@sim_only
@pytest.mark.parametrize("tenant_count", [1, 50])
def test_hundreds_of_processes_start_together(machine, tenant_count):
    machine.simulate(context="8MiB")
    tenants = [machine.tenant(memory=LIMIT, compute=1) for _ in range(tenant_count)]
    puppets = [machine.puppet(tenants[each % tenant_count]) for each in range(200)]
    for puppet in puppets:
        puppet.send("cuInit 0 ; cuCtxCreate_v2 ? 0 0 ; cuMemAlloc_v2 ?", 2 * MiB)
    assert [puppet.receive().status for puppet in puppets] == [0] * len(puppets)
    assert puppets[0].used() * tenant_count == sum(machine.processes().values())


@sim_only
def test_processes_that_start_together_get_only_the_contexts_that_fit(machine, tenant):
    puppets = [machine.puppet(tenant) for _ in range(24)]
    for puppet in puppets:
        puppet.send("cuInit 0 ; cuDevicePrimaryCtxRetain ? 0")
    statuses = [puppet.receive().status for puppet in puppets]
    assert set(statuses) == {0, OUT_OF_MEMORY}
    assert statuses.count(0) >= 5
    assert machine.peak() <= LIMIT + statuses.count(0) * CONTEXT_MARGIN


@sim_only
@pytest.mark.unsanitized("that many processes take tens of GiB")
def test_a_tenant_has_room_for_4096_processes_and_tells_the_next_why_not(machine):
    """Most of them only join: thousands of contexts take a minute, as each lists all the others."""
    grant = write_grant(machine, "crowd", {0: (LIMIT, 0)})
    first = machine.puppet(grant).open()
    assert machine.puppet(grant)("crowd 4094 cuInit 0", timeout=120) == 4094
    last = machine.puppet(grant).open()
    last.alloc(2 * GiB)
    assert not first.can_alloc(2 * GiB)

    one_more = machine.puppet(grant)
    assert one_more.ask("cuInit 0").status != 0
    (line,) = one_more.process.stderr.splitlines()
    assert "4096" in line

    last.kill()
    assert machine.puppet(grant).open().can_alloc(2 * GiB)


def test_the_dead_are_reaped_even_after_a_cleaner_has_removed_the_ledger(machine):
    tenant = machine.tenant(memory=LIMIT)
    survivor, victim = machine.puppet(tenant).open(), machine.puppet(tenant).open()
    victim.alloc(2 * GiB)
    os.unlink(tenant["CUDA_DEVICE_MEMORY_SHARED_CACHE"])
    victim.kill()
    assert survivor.can_alloc(3 * GiB)


@sim_only
def test_a_new_process_does_not_inherit_the_compute_debt_of_an_ended_tenant(machine):
    tenant = machine.tenant(compute=1)
    debtor = shares.worker(machine, tenant)
    debtor(debtor.work(0.5), "; cuCtxSynchronize")
    debtor.kill()
    heir = machine.puppet(tenant).open()
    heir(heir.launch("nothing"), timeout=15)
