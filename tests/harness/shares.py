"""Measures the part of a card's time that programs get."""

import contextlib
import os
import time
from pathlib import Path

from harness import cuda
from harness.files import record_of
from harness.process import wait_until
from harness.puppet import SIMULATED_ROUNDS_PER_SECOND

KERNEL_SECONDS = 0.001
STEP_SECONDS = 0.01

_measured_speed = []


def _rounds_per_second(machine):
    """How fast `work` runs on the bare driver. The best of a few runs is the undisturbed one."""
    if not machine.real:
        return SIMULATED_ROUNDS_PER_SECOND
    if not _measured_speed:
        puppet = machine.puppet().open()
        command = f"{puppet.work(0.02)} ; cuCtxSynchronize"
        best = min(puppet.ask(command).seconds for _ in range(8))
        _measured_speed.append(puppet.rounds_per_second * 0.02 / best)
        puppet.kill()
    return _measured_speed[0]


def worker(machine, env=None, device=0, **options):
    """An open puppet whose `work` takes the stated time on a bare card."""
    speed = _rounds_per_second(machine)
    puppet = machine.puppet(env, **options).open(device)
    puppet.rounds_per_second = speed
    return puppet


def confine_to_one_cpu(puppet):
    """All of its threads, and so those that they start."""
    for thread in Path(f"/proc/{puppet.pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), [max(os.sched_getaffinity(0))])


class Load:
    """A loop whose every step needs `seconds` of the card."""

    def __init__(self, puppet, *commands, seconds=STEP_SECONDS, pause=0):
        self.puppet = puppet
        self.seconds = seconds
        self.loop = puppet.loop(*commands, pause=pause)

    @classmethod
    def on(cls, puppet, kernel=KERNEL_SECONDS, seconds=STEP_SECONDS, pause=0):
        stream = puppet.stream()
        launches = f"repeat {round(seconds / kernel)} {puppet.work(kernel, stream)}"
        return cls(puppet, launches, f"cuStreamSynchronize {stream}", seconds=seconds, pause=pause)

    @classmethod
    def waiting_for_each(cls, puppet, kernel):
        stream = puppet.stream()
        step = f"{puppet.work(kernel, stream)} ; cuStreamSynchronize {stream}"
        return cls(puppet, *[step] * 50, seconds=50 * kernel)


def busy(machine, env=None, **options):
    """A new process that takes all the time it can get."""
    return Load.on(worker(machine, env, **options))


def captured(puppet, *commands, stream):
    """An executable graph of what the commands put on `stream`."""
    puppet("cuStreamBeginCapture_v2", stream, cuda.GLOBAL, ";", " ; ".join(commands))
    return puppet("cuGraphInstantiateWithFlags ?", puppet("cuStreamEndCapture", stream, "?"), 0)


def _after_next_step(loop):
    steps = loop.progress().steps
    return wait_until(lambda: (now := loop.progress()).steps > steps and now, "another step")


def measure(loads, window):
    """Each load's share, from the end of one step to the end of one at least `window` later."""
    first = [_after_next_step(load.loop) for load in loads]
    time.sleep(window)
    last = [_after_next_step(load.loop) for load in loads]
    return [
        (end.steps - start.steps) * load.seconds / (end.ended - start.ended)
        for load, start, end in zip(loads, first, last, strict=True)
    ]


def _seconds_short_of_cpu():
    """For how long, in all, some program has been waiting for a CPU. 0 if the kernel won't say."""
    with contextlib.suppress(OSError):
        return int(Path("/proc/pressure/cpu").read_text().split()[4].partition("=")[2]) / 1e6
    return 0


def eventually(observe, accept, tries=12):
    """Passes at the first observation that is right, since a loaded machine spoils some.

    For a minute, those that were made while the CPUs were overrun use up no try.
    """
    seen, first = [], time.monotonic()
    while tries > 0:
        began, short = time.monotonic(), _seconds_short_of_cpu()
        seen.append(observe())
        if accept(seen[-1]):
            return
        overrun = _seconds_short_of_cpu() - short > (time.monotonic() - began) / 2
        tries -= not overrun or began - first > 60
    raise AssertionError(f"none of these was right: {seen}")


def left_queued(queue, less_than):
    """Bounds the seconds of work in flight after `queue()`, which returns a new tenant's puppet."""

    def observe():
        puppet = queue()
        seconds = puppet.ask("cuCtxSynchronize").seconds
        puppet.kill()
        return seconds

    eventually(observe, lambda seconds: seconds < less_than, tries=3)


def charged(machine, puppet, more_than):
    """Waits for the sampler, which books time some while after it was used."""
    wait_until(lambda: record_of(machine, puppet).card_seconds > more_than, "a charge", timeout=10)


def cleared_flag(puppet):
    flag = puppet.alloc(4)
    puppet("cuMemsetD32_v2", flag, "0 1 ; cuCtxSynchronize")
    return flag


def expect(bounds, window=0.3):
    """Asserts {load: (least, most)} of the shares within one window."""
    time.sleep(0.1)  # A new tenant starts with credit.
    eventually(
        lambda: [round(share, 3) for share in measure(list(bounds), window)],
        lambda shares: all(
            least <= share <= most
            for share, (least, most) in zip(shares, bounds.values(), strict=True)
        ),
    )


def near(percent):
    return (percent / 100 * 0.8 - 0.01, percent / 100 + 0.05)


def at_least(percent):
    return (percent / 100, 1.1)


WHOLE_CARD = at_least(85)
