"""Borrowing and priority."""

import statistics
import time

import pytest
from harness import GiB
from harness.shares import (
    WHOLE_CARD,
    Load,
    at_least,
    busy,
    confine_to_one_cpu,
    eventually,
    expect,
    measure,
    near,
    worker,
)

sim_only = pytest.mark.sim_only


@sim_only
@pytest.mark.parametrize(
    ("policy", "share"),
    [
        (None, near(30)),
        ("force", near(30)),
        ("FORCE", near(30)),
        ("borrow", WHOLE_CARD),
        ("disable", WHOLE_CARD),
    ],
    ids=lambda value: "" if isinstance(value, tuple) else None,
)
def test_the_policy_decides_whether_a_tenant_alone_may_pass_its_share(machine, policy, share):
    expect({busy(machine, machine.tenant(compute=30, policy=policy)): share})


@pytest.mark.parametrize("compute", [10, pytest.param(None, marks=sim_only)])
def test_a_borrower_leaves_an_owner_its_share_and_takes_the_rest(machine, compute):
    borrower = busy(machine, machine.tenant(memory=2 * GiB, compute=compute, policy="borrow"))
    expect({borrower: WHOLE_CARD})
    owner = busy(machine, machine.tenant(compute=70))
    expect({owner: near(70), borrower: (0.18, 0.40)})
    owner.loop.stop()
    expect({borrower: WHOLE_CARD})


def test_borrowers_share_idle_time_in_proportion_to_their_shares(machine):
    small, large = (busy(machine, machine.tenant(compute=n, policy="borrow")) for n in (10, 30))
    large.loop.advance(120)  # Errors in the reckoning take a while to build up.
    eventually(
        lambda: measure([small, large], 0.5),
        lambda got: sum(got) > 0.6 and 2.5 < got[1] / got[0] < 3.8,
    )


@sim_only
def test_borrowed_time_is_not_a_debt(machine):
    borrower = busy(machine, machine.tenant(compute=30, policy="borrow"))
    borrower.loop.advance(150)
    busy(machine, machine.tenant(compute=70)).loop.advance()
    borrower.loop.advance(10, timeout=2)


@sim_only
def test_a_disabled_limit_does_not_yield_to_an_owner(machine):
    unlimited = busy(machine, machine.tenant(compute=10, policy="disable"))
    busy(machine, machine.tenant(compute=90))
    expect({unlimited: at_least(40)})


@pytest.mark.parametrize("ending", ["stops", pytest.param("is_killed", marks=sim_only)])
def test_a_lower_priority_yields_keeps_a_trickle_and_resumes(machine, ending):
    low = Load.on(worker(machine, machine.tenant(priority=1)), seconds=0.002)
    high = busy(machine, machine.tenant(priority=0))
    expect({high: at_least(78), low: (0.001, 0.2)})
    if ending == "stops":
        high.loop.stop()
    else:
        high.puppet.kill()
    expect({low: at_least(70)})


@sim_only
def test_priorities_are_ordered_whatever_their_numbers(machine):
    low = busy(machine, machine.tenant(priority=7))
    high = busy(machine, machine.tenant(priority=6))
    low.loop.advance()
    expect({high: at_least(78)})


@sim_only
def test_equal_priorities_do_not_yield(machine):
    first, second = (busy(machine, machine.tenant(priority=0)) for _ in range(2))
    expect({first: (0.40, 0.55), second: (0.40, 0.55)})


@pytest.mark.parametrize("policy", ["borrow", pytest.param("force", marks=sim_only)])
def test_a_lower_priority_never_falls_below_its_own_share(machine, policy):
    low = busy(machine, machine.tenant(compute=30, policy=policy, priority=1))
    high = busy(machine, machine.tenant(priority=0))
    expect({low: near(30), high: at_least(55)})


@sim_only
def test_a_higher_priority_is_still_held_to_its_own_cap(machine):
    high = busy(machine, machine.tenant(compute=30, priority=0))
    low = busy(machine, machine.tenant(priority=1))
    expect({high: near(30), low: at_least(50)})


def on_one_cpu_beside_an_idle_higher_priority(machine, compute):
    high = worker(machine, machine.tenant(priority=0))
    high(high.work(1e-3), "; cuCtxSynchronize")
    low = worker(machine, machine.tenant(compute=compute, priority=1))
    confine_to_one_cpu(low)
    return low


@sim_only
@pytest.mark.unsanitized("launching takes as long as such kernels")
@pytest.mark.parametrize(
    ("compute", "kernel", "share"), [(None, 50e-6, at_least(76)), (25, 15e-6, (0.15, 0.31))]
)
def test_timed_launches_cost_little_beside_an_idle_higher_priority(machine, compute, kernel, share):
    low = on_one_cpu_beside_an_idle_higher_priority(machine, compute)
    earlier = Load.on(low, kernel=3e-4, seconds=0.003)
    time.sleep(0.5)
    earlier.loop.stop()
    expect({Load.on(low, kernel=kernel, seconds=50 * kernel): share})


@sim_only
@pytest.mark.unsanitized("the CPU's work between two kernels would hold it to the share by itself")
def test_short_kernels_on_one_cpu_are_held_beside_an_idle_higher_priority(machine):
    low = on_one_cpu_beside_an_idle_higher_priority(machine, compute=10)
    load = Load.waiting_for_each(low, 30e-6)
    time.sleep(1)
    expect({load: (0.05, 0.115)}, window=1)


def test_a_service_is_nearly_as_quick_beside_a_batch_job_of_lower_priority(machine):
    """Without priority its requests of 10 ms would take 21."""
    batch = busy(machine, machine.tenant(priority=1))
    service = Load.on(worker(machine, machine.tenant(priority=0)), pause=0.03)
    batch.loop.advance()

    def median_latency():
        service.loop.progress()
        time.sleep(0.4)
        return statistics.median(service.loop.progress().durations or [0.4])

    eventually(median_latency, lambda seconds: seconds < 0.014)
    expect({batch: at_least(55)})
