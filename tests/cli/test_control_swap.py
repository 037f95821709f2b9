"""aliquot pause --swap, and resume after it."""

import os
import re
import signal
import struct

import pytest
from cli.control_support import (
    ALICE,
    NEW_PID_NAMESPACE,
    PID_OFFSET,
    SHARES_MEMORY_OFFSET,
    Buffer,
    needs_namespaces,
    needs_root,
    record_of,
    refuse,
    share_runtime,
    start,
    state,
    succeed,
)
from harness import GiB, MiB, wait_until
from harness.damage import overwrite

SWAP = ("pause", "job", "--swap")
NEARLY_NOTHING = 64 * MiB


def two_processes(machine):
    return [Buffer(start(machine, "job", "--gpu", 0)) for _ in range(2)]


def check_running(machine, *buffers):
    assert state(machine) == "running"
    for buffer in buffers:
        buffer.check()
    assert not list(machine.runtime.glob(".reserve*"))


def check_swapped(machine):
    assert state(machine) == "swapped"
    wait_until(lambda: machine.used() < NEARLY_NOTHING, "the card to be free")


def spin(puppet):
    """Leaves work in flight. Returns what ends it, without a call to the driver."""
    flag = puppet("cuMemAllocHost_v2 ?", 4096)
    puppet("poke", flag, 0)
    puppet(puppet.launch("wait_flag", puppet.stream(), flag))
    return lambda: puppet("poke", flag, 1)


def test_a_swap_frees_the_card_and_a_resume_brings_everything_back(machine):
    buffers = two_processes(machine)
    held = machine.used()
    for _ in range(2):
        result = succeed(machine, *SWAP, env={"CUDA_VISIBLE_DEVICES": ""})
        assert "[1/2] moving" in result.stderr and "[2/2] moving" in result.stderr
        check_swapped(machine)
        assert "already" in succeed(machine, "pause", "job").stdout
        assert "0 B moved" in succeed(machine, *SWAP).stdout
        assert "[2/2] bringing back" in succeed(machine, "resume", "job").stderr
        check_running(machine, *buffers)
        assert abs(machine.used() - held) < NEARLY_NOTHING
    assert not buffers[0].puppet.can_alloc(3 * GiB)
    assert buffers[0].puppet.can_alloc(GiB)


def test_a_busy_tenant_goes_on_where_it_was(machine):
    puppet = start(machine, "job", "--compute", 50, "--gpu", 0)
    loop = puppet.busy().advance(2)
    succeed(machine, *SWAP)
    check_swapped(machine)
    succeed(machine, "resume", "job")
    loop.advance(3)


@pytest.mark.sim_only
def test_another_job_takes_the_room_and_a_resume_is_refused_until_it_ends(machine):
    buffer = Buffer(start(machine, memory="20GiB"))
    succeed(machine, *SWAP)
    other = start(machine, "other", memory="20GiB")
    message = refuse(machine, "resume", "job")
    assert "other (" in message and "stays paused" in message
    assert state(machine) == "swapped"
    other.kill()
    wait_until(lambda: machine.aliquot("resume", "job").returncode == 0)
    check_running(machine, buffer)


@pytest.mark.sim_only
@pytest.mark.parametrize("record", ["whole", "zeroed", "removed"])
def test_a_restore_that_does_not_fit_is_never_tried(machine, record):
    """If it were, the simulated driver would fail all later ones, as the real one does."""
    machine.simulate("2x8GiB")
    puppet = machine.puppet(under=machine.aliquot_run("--name", "job", "--gpu", "all"))
    puppet.open(0)
    buffer = Buffer(puppet.open(1), GiB)
    succeed(machine, *SWAP)
    for path in (machine.runtime / "job/board").iterdir():
        if record == "zeroed":
            overwrite(path, 0, bytes(path.stat().st_size))
        if record == "removed":
            path.unlink()
    stranger = machine.puppet().open(1)
    address = stranger.alloc(stranger.free() - GiB)
    assert "on GPU 1, which has 1 GiB free" in refuse(machine, "resume", "job")
    check_swapped(machine)
    stranger("cuMemFree_v2", address)
    succeed(machine, "resume", "job")
    check_running(machine, buffer)


@pytest.mark.sim_only
def test_a_tenant_that_filled_the_card_comes_back(machine):
    machine.simulate("1x2GiB")
    puppet = start(machine, memory="100%")
    buffer = Buffer(puppet, puppet.free() - 8 * MiB)
    succeed(machine, *SWAP)
    succeed(machine, "resume", "job")
    check_running(machine, buffer)


@pytest.mark.sim_only
def test_a_neighbour_that_grabs_all_it_can_never_spoils_a_restore(machine):
    machine.simulate("1x4GiB")
    buffer = Buffer(machine.puppet(under=machine.aliquot_run("--name", "job")).open(), GiB)
    greedy = machine.puppet(under=machine.aliquot_run("--name", "greedy")).open()
    succeed(machine, *SWAP)
    resume = machine.start([machine.build.aliquot, "resume", "job"])
    wait_until(lambda: list(machine.runtime.glob(".reserve*")) or resume.poll() is not None)
    while resume.poll() is None:
        greedy.ask("cuMemAlloc_v2 ?", 256 * MiB)
    assert resume.poll() == 0, resume.stderr
    check_running(machine, buffer)


@pytest.mark.parametrize("kind", ["managed", "IPC"])
def test_memory_that_the_driver_cannot_move_is_refused(machine, kind):
    buffers = two_processes(machine)
    puppet = buffers[1].puppet
    if kind == "managed":
        puppet("cuMemAllocManaged ?", 4 * MiB, 1)
    else:
        puppet("cuIpcGetMemHandle ?bytes=64", buffers[1].address)
    message = refuse(machine, *SWAP)
    assert kind in message and f"process {puppet.pid} " in message and "moving" not in message
    check_running(machine, *buffers)


@pytest.mark.sim_only
def test_a_driver_without_checkpoints_can_still_pause(machine):
    machine.simulate(checkpoint=0)
    buffer = Buffer(start(machine))
    assert "driver 570" in refuse(machine, *SWAP)
    check_running(machine, buffer)
    succeed(machine, "pause", "job")
    succeed(machine, "resume", "job")
    check_running(machine, buffer)


@needs_namespaces
@pytest.mark.parametrize("bound", ["this machine", "the control group /"])
def test_a_swap_that_host_memory_cannot_take_is_refused(machine, bound):
    buffer = Buffer(start(machine), GiB)
    if bound == "this machine":
        setup = "echo 'MemAvailable: 1048576 kB' >meminfo; mount --bind meminfo /proc/meminfo"
    else:
        setup = """mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory
            echo 4294967296 | tee memory.max >memory/memory.limit_in_bytes
            echo 3758096384 | tee memory.current >memory/memory.usage_in_bytes
            printf '%s 536870912\\n' inactive_file total_inactive_file |
                tee memory.stat >memory/memory.stat"""
    shell = ["unshare", "--mount", "sh", "-ec", f'{setup}; exec "$@"', "sh"]
    result = machine.run([*shell, machine.build.aliquot, *SWAP])
    assert result.returncode == 1 and f"{bound} has 1 GiB available" in result.stderr
    check_running(machine, buffer)


@pytest.mark.parametrize("before", ["running", "paused"])
def test_work_that_does_not_end_in_time_leaves_the_tenant_as_it_was(machine, before):
    buffers = two_processes(machine)
    release = spin(buffers[1].puppet)
    if before == "paused":
        succeed(machine, "pause", "job")
    assert "work in flight" in refuse(machine, *SWAP, "--timeout", 0.3)
    assert state(machine) == before
    release()
    succeed(machine, "resume", "job")
    check_running(machine, *buffers)


@pytest.mark.sim_only
def test_a_checkpoint_that_fails_brings_back_those_before_it(machine):
    buffers = sorted(two_processes(machine), key=lambda buffer: buffer.puppet.pid)
    last = buffers[1].puppet
    last("cuIpcGetMemHandle ?bytes=64", buffers[1].address)
    overwrite(record_of(machine, "job", last.pid), SHARES_MEMORY_OFFSET, bytes(4))
    message = refuse(machine, *SWAP)
    assert f"cannot checkpoint process {last.pid}" in message and "as it was" in message
    assert "[1/1] bringing back" in message
    check_running(machine, *buffers)


def test_ctrl_c_undoes_a_swap(machine):
    buffers = two_processes(machine)
    release = spin(buffers[1].puppet)
    swap = machine.start(
        [machine.build.aliquot, *SWAP, "--timeout", 600],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: state(machine) == "swapped")
    swap.signal(signal.SIGINT)
    assert swap.wait() == -signal.SIGINT
    assert "interrupted" in swap.stderr and "as it was" in swap.stderr
    release()
    check_running(machine, *buffers)


def test_a_stopped_process_is_named_rather_than_waited_for(machine):
    buffer = Buffer(start(machine))
    pid = buffer.puppet.pid
    os.kill(pid, signal.SIGSTOP)
    assert f"kill -CONT {pid}" in refuse(machine, *SWAP)
    os.kill(pid, signal.SIGCONT)
    check_running(machine, buffer)


def kill_at(machine, point, *command):
    result = machine.aliquot(*command, env={"ALIQUOT_CRASH_AT": point})
    assert result.returncode == -signal.SIGKILL, result


@pytest.mark.parametrize("then", ["resume", "swap again"])
@pytest.mark.parametrize(
    "point", ["swap-marked", "process-locked", "swap-noted", "process-checkpointed"]
)
def test_a_killed_swap_can_be_undone_or_finished(machine, point, then):
    buffers = two_processes(machine)
    kill_at(machine, point, *SWAP)
    assert state(machine) == "swapped"
    if then == "swap again":
        succeed(machine, *SWAP)
        check_swapped(machine)
    succeed(machine, "resume", "job")
    check_running(machine, *buffers)


@pytest.mark.parametrize("point", ["room-reserved", "process-restored", "process-unlocked"])
def test_a_killed_resume_can_be_finished(machine, point):
    buffers = two_processes(machine)
    succeed(machine, *SWAP)
    kill_at(machine, point, "resume", "job")
    assert state(machine) == "swapped"
    succeed(machine, "resume", "job")
    check_running(machine, *buffers)


def test_a_process_that_dies_while_swapped_does_not_hold_the_others_back(machine):
    survivor, victim = two_processes(machine)
    succeed(machine, *SWAP)
    victim.puppet.kill()
    succeed(machine, "resume", "job")
    check_running(machine, survivor)


def test_a_pid_in_a_record_is_never_acted_on(machine):
    buffer = Buffer(start(machine))
    stranger = Buffer(machine.puppet().open())
    pid = stranger.puppet.pid
    record = record_of(machine, "job", buffer.puppet.pid)
    overwrite(record, PID_OFFSET, struct.pack("II", pid, pid))
    succeed(machine, *SWAP)
    stranger.check()
    assert list(machine.processes()) == [pid]
    succeed(machine, "resume", "job")
    check_running(machine, buffer)


@needs_namespaces
def test_members_are_found_in_inner_pid_namespaces_but_not_from_one(machine):
    buffer = Buffer(start(machine, "job", "--gpu", 0, inside=NEW_PID_NAMESPACE))
    result = machine.run([*NEW_PID_NAMESPACE, machine.build.aliquot, *SWAP])
    assert result.returncode == 1 and "outside this PID namespace" in result.stderr
    check_running(machine, buffer)
    succeed(machine, *SWAP)
    check_swapped(machine)
    succeed(machine, "resume", "job")
    check_running(machine, buffer)


@needs_root
@pytest.mark.parametrize(("swapper", "resumer"), [(ALICE, 0), (0, ALICE)])
def test_the_owner_and_root_can_each_resume_what_the_other_swapped(machine, swapper, resumer):
    share_runtime(machine)
    buffer = Buffer(start(machine, "job", "--gpu", 0, user=ALICE))
    succeed(machine, *SWAP, user=swapper)
    check_swapped(machine)
    succeed(machine, "resume", "job", user=resumer)
    check_running(machine, buffer)


def test_a_tenant_cannot_be_swapped_from_within(machine):
    buffer = Buffer(start(machine))
    result = machine.run([*machine.aliquot_run("--name", "job"), machine.build.aliquot, *SWAP])
    assert result.returncode == 1 and "inside a tenant" in result.stderr
    check_running(machine, buffer)


def test_nested_tenants_go_with_the_outer_one_unless_swapped_by_themselves(machine):
    outer = Buffer(start(machine, "job", "--gpu", 0))
    inner = Buffer(start(machine, inside=machine.aliquot_run("--name", "in", "--memory", "2GiB")))
    succeed(machine, *SWAP)
    check_swapped(machine)
    succeed(machine, "resume", "job")
    check_running(machine, outer, inner)

    succeed(machine, "pause", "in", "--swap")
    check_running(machine, outer)
    succeed(machine, *SWAP)
    assert "resume job first" in refuse(machine, "resume", "in")
    succeed(machine, "resume", "job")
    assert list(machine.processes()) == [outer.puppet.pid]
    succeed(machine, "resume", "in")
    check_running(machine, outer, inner)


@pytest.mark.sim_only
def test_a_tenant_nested_in_hamis_variables_is_swapped_from_all_its_cards(machine):
    machine.simulate("2x8GiB")
    run = machine.aliquot_run("--name", "job", "--gpu", "all", "--memory", "2GiB")
    puppet = machine.puppet(machine.tenant(memory=3 * GiB), under=run)
    buffer = Buffer(puppet.open(0).open(1))
    assert f"{(machine.used(0) + machine.used(1)) / GiB:.1f} GiB" in succeed(machine, *SWAP).stdout
    check_swapped(machine)
    succeed(machine, "resume", "job")
    check_running(machine, buffer)


def test_on_a_terminal_progress_counts_the_seconds(machine):
    start(machine)
    reader, terminal = os.openpty()
    machine.on_close(os.close, reader)
    machine.on_close(os.close, terminal)
    succeed(machine, *SWAP, preexec_fn=lambda: os.dup2(terminal, 2))
    shown = os.read(reader, 1 << 16).decode()
    assert re.match(r"\raliquot: \[1/1\] moving .* to host memory  \d+\.\d s", shown)
