"""A compute share is a share of the card's time, whatever shape the work has."""

import re
import resource
import statistics
import time
from pathlib import Path

import pytest
from harness import GiB, MiB, cuda
from harness.allocators import green_context
from harness.files import record_of
from harness.shares import (
    KERNEL_SECONDS,
    WHOLE_CARD,
    Load,
    at_least,
    busy,
    captured,
    charged,
    confine_to_one_cpu,
    eventually,
    expect,
    left_queued,
    measure,
    near,
    worker,
)

sim_only = pytest.mark.sim_only


@pytest.fixture
def puppet(machine):
    return worker(machine, machine.tenant(compute=30))


@pytest.mark.parametrize("percent", [pytest.param(10, marks=sim_only), 60])
def test_a_tenant_alone_gets_its_share_and_no_more(machine, percent):
    expect({busy(machine, machine.tenant(compute=percent)): near(percent)})


@pytest.mark.parametrize(
    "kind",
    [
        "cuLaunchKernel_ptsz",
        "cuLaunchKernelEx",
        "cuLaunchCooperativeKernel",
        *(
            pytest.param(kind, marks=sim_only)
            for kind in (
                "cuLaunchKernel",
                "cuLaunchKernelEx_ptsz",
                "cuLaunchCooperativeKernel_ptsz",
                "cuLaunchCooperativeKernelMultiDevice",
                "cuLaunch",
                "cuLaunchGrid",
                "cuLaunchGridAsync",
            )
        ),
    ],
)
def test_every_kind_of_launch_counts(puppet, kind):
    stream = puppet.stream() if kind.endswith(("MultiDevice", "Async")) else 0
    launches = f"repeat 10 {puppet.work(KERNEL_SECONDS, stream, kind)}"
    expect({Load(puppet, launches, "cuCtxSynchronize"): near(30)})


@pytest.mark.parametrize("twin", ["", pytest.param("_ptsz", marks=sim_only)])
def test_graph_replays_count(puppet, twin):
    stream = puppet.stream()
    graph = captured(puppet, f"repeat 10 {puppet.work(KERNEL_SECONDS, stream)}", stream=stream)
    expect({Load(puppet, f"cuGraphLaunch{twin} {graph} 0", "cuCtxSynchronize"): near(30)})


@sim_only
@pytest.mark.parametrize("where", ["legacy", "per_thread", "many", "green", "second_context"])
def test_work_counts_on_any_stream(puppet, where):
    if where == "second_context":
        puppet(puppet.work(KERNEL_SECONDS), "; cuCtxSynchronize ; cuCtxCreate_v2 ? 0 0")
        puppet.forget_kernels()
    if where == "green":
        streams = [puppet("cuGreenCtxStreamCreate ?", green_context(puppet, 128), "1 0")]
    elif where == "many":
        streams = [puppet.stream() for _ in range(100)]
    else:
        streams = [cuda.PER_THREAD_STREAM if where == "per_thread" else cuda.LEGACY_STREAM]
    steps = [f"{puppet.work(0.002, each)} ; cuStreamSynchronize {each}" for each in streams]
    expect({Load(puppet, *steps, seconds=0.002 * len(streams)): near(30)})


@sim_only
def test_work_counts_when_its_thread_ends_before_it(puppet):
    launch = puppet.work(0.01, kind="cuLaunchKernel_ptsz")
    expect({Load(puppet, f"threads 1 {launch}", pause=0.01): near(30)})


@sim_only
def test_work_counts_when_its_stream_is_destroyed_before_it_ends(machine):
    puppet = worker(machine, machine.tenant(compute=90))
    stream = puppet.stream()
    puppet(puppet.work(0.5, stream), "; cuStreamDestroy_v2", stream, "; cuCtxSynchronize")
    charged(machine, puppet, more_than=0.3)


@sim_only
@pytest.mark.unsanitized("the CPU's work between two kernels would hold it to the share by itself")
def test_short_kernels_count_when_each_sample_stops_the_launching_thread(machine):
    puppet = worker(machine, machine.tenant(compute=10))
    confine_to_one_cpu(puppet)
    load = Load.waiting_for_each(puppet, 30e-6)
    time.sleep(0.5)
    expect({load: (0.05, 0.115)}, window=1)


@sim_only
@pytest.mark.unsanitized("launching takes as long as such kernels")
@pytest.mark.parametrize("lengths", [(20, 50), (60, 15)], ids=["longer", "shorter"])
def test_launches_are_timed_afresh_while_the_tenant_is_held(machine, lengths):
    puppet = worker(machine, machine.tenant(compute=25))
    confine_to_one_cpu(puppet)
    stream = puppet.stream()
    for microseconds in lengths:
        step = [puppet.work(microseconds / 1e6, stream), f"compute {microseconds}"] * 50
        load = Load(puppet, *step, seconds=50 * microseconds / 1e6)
        time.sleep(1)
        expect({load: (0.21, 0.28)}, window=0.5)
        load.loop.stop()


@sim_only
@pytest.mark.unsanitized("launching takes as long as such kernels")
@pytest.mark.parametrize("shape", ["long_first", "long_and_waited_for", "overlapping"])
def test_timing_some_launches_does_not_hold_a_tenant_that_is_within_its_share(machine, shape):
    puppet = worker(machine, machine.tenant(compute=10))
    confine_to_one_cpu(puppet)
    streams = [puppet.stream() for _ in range(8)]
    long, short = puppet.work(3e-4, streams[0]), f"repeat 200 {puppet.work(1e-6, streams[0])}"
    steps = {
        "long_first": [long, short],
        "long_and_waited_for": [long, "cuCtxSynchronize", short],
        "overlapping": [puppet.work(5e-5, stream) for stream in streams] * 10,
    }[shape]
    load = Load(puppet, *steps, "cuCtxSynchronize", seconds=5e-4, pause=0.01)
    time.sleep(1.5)
    expect({load: (0.033, 0.05)}, window=0.5)


@sim_only
@pytest.mark.unsanitized("a launch must take less time than the kernel's lead")
def test_a_kernel_that_ends_just_after_a_hold_begins_is_charged_no_longer(machine):
    puppet = worker(machine, machine.tenant(compute=25))
    step = [puppet.work(520e-6, puppet.stream()), "compute 500"] * 10
    load = Load(puppet, *step, seconds=10 * 520e-6)
    time.sleep(0.5)
    expect({load: (0.235, 0.27)}, window=1)


@sim_only
def test_a_program_that_never_waits_for_its_work_cannot_run_ahead(puppet):
    expect({Load(puppet, f"repeat 10 {puppet.work(KERNEL_SECONDS)}"): near(30)})


@pytest.mark.unsanitized(
    "a sample outlasts such a kernel, which ends unseen if the sampler has the program's CPU",
    only="thread",
)
def test_the_share_holds_for_kernels_of_50_microseconds(puppet):
    expect({Load.on(puppet, kernel=50e-6): (0.18, 0.37)})


def test_short_kernels_behind_a_long_one_are_not_charged_as_long_ones(machine):
    neighbour = worker(machine, machine.tenant(compute=40))
    neighbour.loop(neighbour.launch("nothing"), "cuCtxSynchronize", pause=0.3)
    puppet = worker(machine, machine.tenant(compute=60))
    step = [puppet.work(0.008), f"repeat 12 {puppet.launch('nothing')}", "cuCtxSynchronize"]
    expect({Load(puppet, *step, seconds=0.008, pause=0.004): (0.575, 0.63)}, window=1.5)


@sim_only
@pytest.mark.parametrize(
    ("kernel", "rounds"),
    [
        pytest.param(
            KERNEL_SECONDS,
            10,
            marks=pytest.mark.unsanitized("launching a round takes half as long as such a kernel"),
        ),
        (0.02, 3),
    ],
)
def test_kernels_on_four_streams_still_overlap_under_a_cap(machine, kernel, rounds):
    """Held in the middle of a round, they would get 21% or less."""
    puppet = worker(machine, machine.tenant(compute=25))
    one_round = [puppet.work(kernel, puppet.stream()) for _ in range(4)]
    load = Load(puppet, *one_round * rounds, "cuCtxSynchronize", seconds=kernel * rounds)
    expect({load: (0.235, 0.27)}, window=1.5)


@sim_only
def test_a_stream_for_each_launch_does_not_lift_a_cap(machine):
    puppet = worker(machine, machine.tenant(compute=30))
    launches = [puppet.launch("nothing", puppet.stream()) for _ in range(40)]
    puppet(puppet.work(0.2, puppet.stream()))
    charged(machine, puppet, more_than=0.06)
    puppet.send(" ; ".join(launches))
    assert not puppet.has_reply(0.05)
    assert puppet.receive().status == 0


def test_the_share_holds_over_a_second_for_kernels_of_100_milliseconds(puppet):
    load = Load.on(puppet, kernel=0.1, seconds=0.1)
    expect({load: near(30)}, window=0.5)


@pytest.mark.parametrize("split", ["processes", pytest.param("threads", marks=sim_only)])
def test_the_share_is_for_the_whole_tenant(machine, split):
    tenant = machine.tenant(compute=40)
    first = worker(machine, tenant)
    second = first if split == "threads" else worker(machine, tenant)
    loads = [
        Load(each, f"repeat 10 {each.work(KERNEL_SECONDS)}", "cuStreamSynchronize 0")
        for each in (first, second)
    ]
    eventually(lambda: sum(measure(loads, 0.4)), lambda both: 0.31 <= both <= 0.45)


def test_tenants_of_30_and_70_split_the_card_so(machine):
    small, large = (busy(machine, machine.tenant(compute=percent)) for percent in (30, 70))
    expect({small: (0.23, 0.35), large: (0.58, 0.74)})


def test_a_tenant_is_not_charged_for_its_neighbours_time(machine):
    """Charged for all the time in which it has work in flight, it would get 19%."""
    limited = busy(machine, machine.tenant(compute=40))
    neighbour = busy(machine, machine.tenant(memory=2 * GiB))
    expect({limited: near(40), neighbour: at_least(48)})


@sim_only
def test_a_neighbours_short_bursts_earn_a_tenant_no_discount(machine):
    """The neighbour claims the card until its next sample. Counting that would give 62%."""
    Load.on(worker(machine, machine.tenant(compute=40)), 100e-6, 100e-6, pause=0.002)
    expect({busy(machine, machine.tenant(compute=50)): (0.46, 0.53)}, window=1)


@sim_only
def test_the_samplers_of_a_crowd_of_light_tenants_wake_seldom(machine):
    """Hardly any is charged at a given moment. If that told the crowd, each would wake every ms."""
    crowd = [worker(machine, machine.tenant(memory=GiB)) for _ in range(24)]
    for puppet in crowd:
        Load.on(puppet, 20e-6, 20e-6, pause=0.002).loop.advance()
    tasks = [task for puppet in crowd for task in Path(f"/proc/{puppet.pid}/task").iterdir()]
    samplers = [task for task in tasks if (task / "comm").read_text() == "aliquot-pace\n"]
    assert len(samplers) == len(crowd)

    def wake_ups():
        statuses = [(task / "status").read_text() for task in samplers]
        return sum(int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", s)[1]) for s in statuses)

    def rate_of_each():
        began, before = time.monotonic(), wake_ups()
        time.sleep(0.5)
        return (wake_ups() - before) / (time.monotonic() - began) / len(crowd)

    eventually(rate_of_each, lambda rate: rate < 400)


@sim_only
def test_the_share_returns_to_normal_when_a_busy_neighbour_is_killed(machine):
    limited, neighbour = (busy(machine, machine.tenant(compute=each)) for each in (30, 70))
    neighbour.loop.advance(5)
    neighbour.puppet.kill()
    expect({limited: near(30)})


@sim_only
def test_idle_time_earns_at_most_100_ms_of_credit(machine):
    puppet = worker(machine, machine.tenant(compute=50))
    puppet(puppet.work(KERNEL_SECONDS), "; cuCtxSynchronize")
    time.sleep(1)
    step = f"{puppet.work(0.01)} ; cuCtxSynchronize"
    # With all of the idle second's credit this would take 0.4 s, and with none 0.8 s.
    assert puppet.ask(" ; ".join([step] * 40)).seconds > 0.55


@sim_only
def test_a_burst_of_launches_cannot_queue_much_more_than_the_credit(machine):
    def queue():
        puppet = worker(machine, machine.tenant(compute=50))
        puppet("repeat 400", puppet.work(KERNEL_SECONDS))
        return puppet

    left_queued(queue, less_than=0.25)


@sim_only
def test_a_new_graph_is_not_taken_for_as_short_as_the_kernels_before_it(machine):
    def queue():
        puppet = worker(machine, machine.tenant(compute=30))
        stream = puppet.stream()
        graph = captured(puppet, puppet.work(0.02, stream), stream=stream)
        for _ in range(5):
            puppet("repeat 4000", puppet.launch("nothing", stream), "; cuCtxSynchronize")
        puppet("repeat 40 cuGraphLaunch", graph, stream)
        return puppet

    left_queued(queue, less_than=0.4)


@sim_only
@pytest.mark.unsanitized("a sanitizer cannot do without new address space")
def test_the_share_comes_into_force_once_a_thread_can_be_started(puppet):
    launch = puppet.launch("nothing")
    pid = puppet.pid
    size = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.prlimit(pid, resource.RLIMIT_AS)
    resource.prlimit(pid, resource.RLIMIT_AS, (size + MiB, before[1]))  # No room for a stack.
    puppet(f"repeat 3 {launch} ; cuCtxSynchronize")
    resource.prlimit(pid, resource.RLIMIT_AS, before)
    expect({Load.on(puppet): near(30)})
    assert puppet.process.stderr.count("cannot start a thread") == 1


def test_a_throttled_server_is_delayed_evenly(puppet):
    load = Load.on(puppet, seconds=0.003)

    def latencies():
        load.loop.progress()
        time.sleep(0.4)
        durations = load.loop.progress().durations or [0.4]
        return statistics.median(durations), max(durations)

    # An even delay makes each request take 10 ms. Bursts would leave most at 3 ms, and stall some.
    eventually(latencies, lambda seen: seen[0] > 0.006 and seen[1] < 0.04)


@pytest.mark.parametrize("compute", [None, pytest.param(100, marks=sim_only)])
def test_without_a_compute_limit_no_launch_is_held(machine, compute):
    load = busy(machine, machine.tenant(memory=2 * GiB, compute=compute))
    expect({load: WHOLE_CARD})
    assert record_of(machine, load.puppet).waiting_seconds == 0


@sim_only
def test_a_process_that_nvml_does_not_list_is_still_held_and_says_that_it_is_unknown(machine):
    machine.simulate(pids="hidden")
    load = busy(machine, machine.tenant(compute=30))
    expect({load: near(30)})
    assert record_of(machine, load.puppet).identity_tier == 0
