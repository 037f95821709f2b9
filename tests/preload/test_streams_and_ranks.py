"""One stream, thread or card of a job never holds up the others more than its limit demands."""

import time
from types import SimpleNamespace

import pytest
from harness import GiB, cuda, wait_until
from harness.files import record_of
from harness.ranks import SLOWER_STEP, coupled_ranks
from harness.shares import (
    Load,
    charged,
    cleared_flag,
    eventually,
    expect,
    left_queued,
    measure,
    worker,
)

pytestmark = pytest.mark.sim_only

QUEUE_DEPTH = 1024


def fill_a_queue_behind(puppet, flag):
    """Leaves a thread blocked in a launch, and with it any query of its stream."""
    stream = puppet.stream()
    puppet(puppet.launch("wait_flag", stream, flag))
    filler = puppet.loop(puppet.launch("nothing", stream))
    wait_until(lambda: filler.progress().steps >= QUEUE_DEPTH - 1, "the queue to fill")
    time.sleep(0.05)
    return filler


def test_a_full_queue_does_not_block_launches_to_other_streams(machine):
    puppet = machine.puppet(machine.tenant(memory=2 * GiB)).open()
    flag, other = cleared_flag(puppet), puppet.stream()
    filler = fill_a_queue_behind(puppet, flag)
    puppet("repeat 300", puppet.launch("nothing", other), timeout=10)
    puppet(puppet.launch("set_flag", other, flag), timeout=10)
    wait_until(lambda: filler.progress().steps > 2 * QUEUE_DEPTH, "the queue to move")


def test_a_full_queue_does_not_keep_the_process_from_exiting(machine):
    puppet = machine.puppet(machine.tenant(memory=2 * GiB)).open()
    fill_a_queue_behind(puppet, cleared_flag(puppet))
    puppet.send("exit")
    assert puppet.process.wait(timeout=10) == 0


def test_a_kernel_that_never_ends_does_not_slow_the_other_streams(machine):
    """The idle owner is what bounds this tenant's run-ahead."""
    owner = machine.puppet(machine.tenant(compute=30)).open()
    owner(owner.launch("nothing"), "; cuCtxSynchronize")
    puppet = worker(machine, machine.tenant(memory=2 * GiB))
    puppet(puppet.launch("wait_flag", puppet.stream(), cleared_flag(puppet)))
    expect({Load.on(puppet, seconds=0.002): (0.5, 1.1)})


@pytest.mark.parametrize("compute", [20, 45])
def test_ranks_that_wait_for_each_other_on_two_cards_keep_moving(machine, compute):
    slower_rank = SimpleNamespace(loop=coupled_ranks(machine, compute), seconds=SLOWER_STEP)
    time.sleep(2)  # Long enough for waits that feed each other to have grown.
    # The few milliseconds for which a rank spins before its peer follows are charged too.
    eventually(
        lambda: 100 * measure([slower_rank], window=1)[0],
        lambda got: 0.75 * compute <= got <= compute + 10,
    )


def test_short_kernels_earn_a_new_long_one_no_run_ahead(machine):
    def queue():
        puppet = worker(machine, machine.tenant(compute=50))
        stream = puppet.stream()
        puppet("repeat 5000", puppet.launch("nothing", stream), "; cuCtxSynchronize")
        module = puppet("cuModuleLoadData ? ptx_table=8")
        puppet("cuModuleUnload", module)  # After which every kernel is new again.
        puppet("repeat 40", puppet.work(0.02, stream))
        return puppet

    left_queued(queue, less_than=0.4)


@pytest.mark.parametrize("ending", ["stream", "context"])
def test_a_capture_that_is_never_ended_leaves_the_sampler_working(machine, ending):
    """While a capture is open, no stream is queried."""
    puppet = worker(machine, machine.tenant(compute=50))
    first = puppet.context
    if ending == "context":
        doomed = puppet("cuCtxCreate_v2 ? 0 0")
    captured = puppet.stream()
    puppet("cuStreamBeginCapture_v2", captured, cuda.RELAXED)
    if ending == "context":
        puppet("cuCtxDestroy_v2", doomed, "; cuCtxSetCurrent", first)
    else:
        puppet("cuStreamDestroy_v2", captured)

    # The wait passes no hook, so only a query of the stream can see that it is still at work.
    stream, flag = puppet.stream(), cleared_flag(puppet)
    wait = f"cuStreamWaitValue32_v2 {stream} {flag} 1 0"
    puppet(puppet.work(0.02, stream), ";", wait)
    eventually(
        lambda: time.sleep(0.1) or record_of(machine, puppet).card_seconds, lambda s: s > 0.3
    )


def test_a_stall_on_another_card_does_not_lift_this_cards_cap(machine):
    machine.simulate("2x24GiB")
    tenant = machine.tenant(compute=20)
    stuck = machine.puppet(tenant).open(1)
    stuck(stuck.launch("wait_flag", stuck.stream(), cleared_flag(stuck)))
    load = Load.on(worker(machine, tenant), seconds=0.001)
    time.sleep(1.5)  # Until the overdraft is spent.
    expect({load: (0.12, 0.24)}, window=1)


def test_following_a_stall_on_another_card_keeps_the_run_ahead_bounded(machine):
    machine.simulate("2x24GiB")

    def queue():
        tenant = machine.tenant(compute=30)
        stuck, puppet = machine.puppet(tenant).open(1), worker(machine, tenant)
        stuck(stuck.launch("wait_flag", stuck.stream(), cleared_flag(stuck)))
        puppet("repeat 30", puppet.work(0.02, puppet.stream()))
        return puppet

    left_queued(queue, less_than=0.25)


@pytest.mark.parametrize("call", ["cuStreamBeginCapture_v2 {} 2", "cuDevicePrimaryCtxRelease_v2 0"])
def test_a_full_queue_does_not_block_calls_that_keep_the_sampler_out(machine, call):
    puppet = machine.puppet(machine.tenant(memory=2 * GiB)).open()
    puppet("cuDevicePrimaryCtxRetain ? 0")
    other = puppet.stream()
    fill_a_queue_behind(puppet, cleared_flag(puppet))
    puppet(call.format(other), timeout=10)


def test_work_that_outlasts_a_capture_is_charged_after_it(machine):
    puppet = worker(machine, machine.tenant(compute=50))
    stream, captured = puppet.stream(), puppet.stream()
    puppet(puppet.work(0.6, stream), "; cuStreamBeginCapture_v2", captured, cuda.GLOBAL)
    time.sleep(0.03)  # The sampler sees nothing, and goes to sleep.
    puppet("cuStreamEndCapture", captured, "? ; cuStreamSynchronize", stream)
    charged(machine, puppet, more_than=0.2)
