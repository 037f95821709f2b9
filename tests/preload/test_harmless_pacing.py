"""Holding launches and sampling streams never breaks a program.

The simulated driver aborts at any use of a destroyed handle.
"""

import time

import pytest
from harness import GiB, cuda, wait_until
from harness.files import record_of
from harness.shares import KERNEL_SECONDS, Load, busy, cleared_flag, confine_to_one_cpu, worker

sim_only = pytest.mark.sim_only

# Longer than a tenant's credit lasts, and than many periods of the sampler.
PAST_ALL_CREDIT = 0.15
MANY_SAMPLES = 0.01

# The variables of a tenant, and of a busy neighbour.
SITUATIONS = {
    "share_of_30": ({"compute": 30}, None),
    "low_priority": ({"priority": 5}, {"priority": 0}),
    "memory_only": ({"memory": 2 * GiB}, None),
    "share_of_1": ({"compute": 1}, None),
    "borrower": ({"memory": 2 * GiB, "policy": "borrow"}, {"compute": 99}),
    "low_priority_with_share": ({"compute": 5, "priority": 5}, {"priority": 0}),
    "high_priority": ({"compute": 5, "priority": 0}, {"priority": 5}),
}


@pytest.fixture(
    params=[
        pytest.param(name, marks=[sim_only] if index >= 2 else [])
        for index, name in enumerate(SITUATIONS)
    ]
)
def tenant(request, machine):
    own, neighbour = SITUATIONS[request.param]
    if neighbour:
        busy(machine, machine.tenant(**neighbour)).loop.advance()
    return machine.tenant(**own)


def wait_for(puppet, waiter, stream, flag):
    if waiter == "kernel":
        puppet(puppet.launch("wait_flag", stream, flag))
    else:
        puppet("cuStreamWaitValue32_v2", stream, flag, "1 0 ;", puppet.launch("nothing", stream))
    time.sleep(PAST_ALL_CREDIT)
    assert puppet.ask("cuStreamQuery", stream).status == cuda.NOT_READY


@pytest.mark.parametrize("waiter", ["kernel", "wait_value"])
@pytest.mark.parametrize("between", [0, pytest.param(100, marks=sim_only)])
def test_a_launch_that_work_in_flight_waits_for_gets_through(machine, tenant, waiter, between):
    puppet = machine.puppet(tenant).open()
    flag, waiting, setting = cleared_flag(puppet), puppet.stream(), puppet.stream()
    wait_for(puppet, waiter, waiting, flag)
    for stream in (waiting, setting):
        puppet("repeat", between, puppet.launch("nothing", stream), timeout=60)
    puppet(puppet.launch("set_flag", setting, flag), "; cuCtxSynchronize")


def test_a_launch_that_another_process_of_the_tenant_waits_for_gets_through(machine, tenant):
    """As between the ranks of an NCCL job. The process that is held has nothing in flight."""
    waiter, setter = machine.puppet(tenant).open(), machine.puppet(tenant).open()
    flag = waiter("cuMemHostAlloc ? 4 2")
    waiter("poke", flag, 0)
    launch = setter.launch("nothing")
    wait_for(waiter, "kernel", waiter.stream(), flag)
    # Simulated processes share no contents, so the test passes the word on.
    setter(launch, "; cuCtxSynchronize", timeout=15)
    waiter("poke", flag, "1 ; cuCtxSynchronize")


def test_captures_in_every_mode_are_whole_while_the_sampler_runs(machine):
    puppet = worker(machine, machine.tenant(compute=50))
    relaxed = f"cuThreadExchangeStreamCaptureMode ?={cuda.RELAXED}"
    side = puppet.stream()
    other_thread = puppet.loop(
        relaxed, puppet.work(KERNEL_SECONDS, side), f"cuStreamSynchronize {side}"
    )
    for mode in (cuda.GLOBAL, cuda.THREAD_LOCAL, cuda.RELAXED):
        for stream, twin in (
            (puppet.stream(cuda.NON_BLOCKING), ""),
            (puppet.stream(cuda.BLOCKING), ""),
            (cuda.PER_THREAD_STREAM, ""),
            (0, "_ptsz"),
        ):
            launch = puppet.work(1e-5, stream, f"cuLaunchKernel{twin}")
            in_flight = [puppet.work(0.002, each, f"cuLaunchKernel{twin}") for each in (1, stream)]
            puppet(" ; ".join(in_flight), f"; cuStreamBeginCapture_v2{twin}", stream, mode)
            puppet("repeat 100", launch)
            time.sleep(MANY_SAMPLES)
            puppet("repeat 100", launch)
            graph = puppet(f"cuStreamEndCapture{twin}", stream, "?")
            assert puppet("cuGraphGetNodes", graph, "0 ?") == 200
            executable = puppet("cuGraphInstantiateWithFlags ?", graph, 0)
            puppet(
                f"cuGraphLaunch{twin}", executable, stream, f"; cuStreamSynchronize{twin}", stream
            )
    other_thread.advance()


def test_a_stream_that_an_event_draws_into_a_capture_is_left_alone_too(machine):
    puppet = worker(machine, machine.tenant(compute=50))
    origin, drawn_in = puppet.stream(), puppet.stream()
    fork, join = puppet("cuEventCreate ? 2"), puppet("cuEventCreate ? 2")
    puppet(puppet.work(0.05, drawn_in), "; cuStreamBeginCapture_v2", origin, cuda.GLOBAL)
    puppet("cuEventRecord", fork, origin, "; cuStreamWaitEvent", drawn_in, fork, 0)
    time.sleep(MANY_SAMPLES)
    puppet("repeat 100", puppet.launch("nothing", drawn_in))
    puppet("cuEventRecord", join, drawn_in, "; cuStreamWaitEvent", origin, join, 0)
    assert puppet("cuGraphGetNodes", puppet("cuStreamEndCapture", origin, "?"), "0 ?") == 100


def test_allocations_and_queries_during_a_capture_do_not_break_it(machine):
    puppet = worker(machine, machine.tenant(memory=2 * GiB, compute=50))
    stream = puppet.stream()
    launch = puppet.launch("nothing", stream)
    puppet("cuStreamBeginCapture_v2", stream, cuda.RELAXED, ";", launch)
    assert puppet.can_alloc(GiB)
    assert not puppet.can_alloc(2 * GiB)
    assert puppet.free() > GiB
    assert puppet("cuGraphGetNodes", puppet("cuStreamEndCapture", stream, "?"), "0 ?") == 1


def test_captured_work_is_neither_held_nor_charged(machine):
    puppet = worker(machine, machine.tenant(compute=1))
    stream = puppet.stream()
    puppet(puppet.work(0.3, stream), "; cuCtxSynchronize")  # A debt of half a minute.
    wait_until(lambda: not record_of(machine, puppet).claims_the_card, "the sampler to catch up")
    puppet("cuStreamBeginCapture_v2", stream, cuda.GLOBAL)
    time.sleep(PAST_ALL_CREDIT)
    before = record_of(machine, puppet).card_seconds
    puppet("repeat 100", puppet.work(1, stream), timeout=10)
    time.sleep(PAST_ALL_CREDIT)
    puppet("cuStreamEndCapture", stream, "?")
    assert record_of(machine, puppet).card_seconds == pytest.approx(before, abs=0.05)


def test_streams_may_be_destroyed_while_busy(machine):
    puppet = worker(machine, machine.tenant(compute=80))
    for turn in range(200):
        stream = puppet.stream(turn % 2)
        puppet(puppet.work(turn % 7 * 2e-4, stream), "; cuStreamDestroy_v2", stream)
    puppet("cuCtxSynchronize")


@pytest.mark.parametrize(
    "ending",
    [
        "cuCtxDestroy_v2 {context}",
        "cuDevicePrimaryCtxReset_v2 0",
        pytest.param("cuDevicePrimaryCtxRelease_v2 0", marks=sim_only),
    ],
)
def test_contexts_may_end_while_busy(machine, ending):
    puppet = worker(machine, machine.tenant(memory=2 * GiB, compute=80))
    for _ in range(2 if machine.real else 40):
        context = None
        if "{context}" in ending:
            context = puppet("cuCtxCreate_v2 ? 0 0")
            puppet.forget_kernels()
        streams = (cuda.LEGACY_STREAM, cuda.PER_THREAD_STREAM, puppet.stream())
        launches = [puppet.work(KERNEL_SECONDS, stream) for stream in streams]
        puppet(" ; ".join(launches), ";", ending.format(context=context))
        puppet.open()
    Load.on(puppet).loop.advance()


def test_launches_that_are_timed_on_a_shared_cpu_outlive_captures_and_contexts(machine):
    puppet = worker(machine, machine.tenant(memory=2 * GiB, compute=80))
    confine_to_one_cpu(puppet)
    for turn in range(3 if machine.real else 12):
        if turn % 3 == 1:
            puppet("cuCtxCreate_v2 ? 0 0")
            puppet.forget_kernels()
        stream = puppet.stream()
        launch = puppet.work(1e-5, stream)
        for _ in range(100):
            puppet(launch, "; cuStreamSynchronize", stream)
            puppet(launch, "; cuStreamBeginCapture_v2", stream, cuda.GLOBAL, ";", launch)
            assert puppet("cuGraphGetNodes", puppet("cuStreamEndCapture", stream, "?"), "0 ?") == 1
        if turn % 3 == 1:
            puppet(launch, "; cuCtxDestroy_v2", puppet("cuCtxGetCurrent ?"))
        else:
            puppet(launch, "; cuDevicePrimaryCtxReset_v2 0")
        puppet.open()
    Load.on(puppet).loop.advance()


@pytest.mark.parametrize("state", ["in_flight", "held", "launching"])
def test_a_program_may_exit_while_busy(machine, state):
    for _ in range(1 if machine.real else 10):
        puppet = worker(machine, machine.tenant(compute=1 if state == "held" else 80))
        if state == "launching":
            puppet.loop(puppet.work(1e-4, puppet.stream()))
        elif state == "held":
            puppet(puppet.work(0.01), "; cuCtxSynchronize")
            puppet.loop(puppet.work(0.3))
        else:
            puppet(puppet.work(0.05))
        puppet.send("exit")
        assert puppet.process.wait(timeout=10) == 0
        assert puppet.process.stderr == ""
