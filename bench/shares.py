#!/usr/bin/env python3
"""The error of a compute share: work done as a percentage of the bare card's, less the limit.

Each tenant launches 10 ms of kernels, or one if that is longer, waits for them, and goes on. After
half a second it is judged over 3 s or 50 kernels, whichever is longer. So 50 ms kernels at a limit
of 5 take 50 s, and everything about four minutes for each limiter.

With --full and --bursts, the same jobs also run on the bare driver, to show what it loses itself.

With --starved, all of a tenant's threads have one CPU, and share it with three processes that spin.
With --shallow they have one CPU to themselves, and the tenant waits for each kernel.
With --computing it has that CPU too, and works on it after each launch for as long as the kernel.
"""

import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from child import Answer
from rig import (
    Card,
    Environment,
    Limits,
    Tenants,
    add_limiters,
    add_only,
    chosen,
    limiters_of,
    new_parser,
    positive,
)
from worker import STEP_SECONDS, Kernels, Worker, ask_all, pace, workers_in

SETTLING_SECONDS = 0.5
WINDOW_SECONDS = 3
WINDOW_KERNELS = 50
SPINNERS = 3

# Each tenant's limit, and the microseconds of its kernels.
MIXES = {
    2: [(70, 5), (25, 2000)],
    3: [(5, 100), (45, 5), (45, 50_000)],
    4: [(10, 2000), (20, 5), (30, 100), (35, 20_000)],
    5: [(5, 500), (10, 20), (15, 10_000), (20, 2000), (25, 5)],
    6: [(5, 20), (10, 500), (10, 10_000), (15, 5), (20, 2000), (35, 100)],
    7: [(5, 100), (5, 2000), (5, 20), (10, 5), (15, 20_000), (20, 10_000), (30, 500)],
    8: [(5, 5), (5, 2000), (10, 100), (10, 5), (10, 2000), (15, 100), (15, 500), (25, 50_000)],
}

# These leave the card no time to change hands.
FULL_MIXES = [[(50, 100), (50, 2000)], [(25, 5), (25, 100), (25, 500), (25, 2000)]]

# The limits of a job and of a server that stays within its own. Then the microseconds of the
# server's one kernel, and of its pause after that.
BESIDE_BURSTS = (50, 45)
BURSTS = [(100, 2000), (1000, 3000), (5000, 20_000)]


Mix = Sequence[tuple[int, int]]


class Got(NamedTuple):
    percent: float
    step_p99: float
    sampler_queued: float  # The part of the time in which it waited for a CPU.


class Result(NamedTuple):
    limiter: str
    kind: str
    tenants: int
    limit: int
    microseconds: int
    got: float


def limited_to(limit: int) -> Limits:
    return {"CUDA_DEVICE_MEMORY_LIMIT": "4g", "CUDA_DEVICE_SM_LIMIT": limit}


@contextlib.contextmanager
def one_cpu(spinners: int) -> Iterator[None]:
    """For the processes that are started meanwhile, and this one."""
    cpus = os.sched_getaffinity(0)
    with contextlib.ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, [max(cpus)])
        for _ in range(spinners):
            spin = f"import os\nwhile os.getppid() == {os.getpid()}: pass"
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        yield


def measure(workers: Sequence[Worker], lengths: Sequence[int], kernels: Kernels) -> list[Got]:
    bare_paces = [kernels.bare_pace(length / 1e6) for length in lengths]
    costs = ask_all(workers, "cost")
    for worker, length in zip(workers, lengths, strict=True):
        worker.ask(kernels.run(length / 1e6))
    time.sleep(SETTLING_SECONDS)
    firsts = ask_all(workers, "mark")
    time.sleep(WINDOW_SECONDS)
    lasts = ask_all(workers, "mark")
    p99s = [last["step_p99"] for last in lasts]
    for index, worker in enumerate(workers):
        while lasts[index]["kernels"] - firsts[index]["kernels"] < WINDOW_KERNELS:
            lasts[index] = worker.ask("mark")
    ask_all(workers, "rest")
    return [
        Got(
            percent=100 * pace(firsts[index], lasts[index]) / bare_paces[index],
            step_p99=p99s[index],
            sampler_queued=pace(costs[index], worker.ask("cost"), "queued"),
        )
        for index, worker in enumerate(workers)
    ]


def split_among(mix: Mix, bare: Environment, kernels: Kernels) -> None:
    """How much of the card the driver itself delivers to jobs that are all busy at once."""
    with workers_in([bare] * len(mix)) as workers:
        got = [each.percent for each in measure(workers, [length for _, length in mix], kernels)]
    parts = " + ".join(f"{percent:.1f}" for percent in got)
    print(f"shares bare     {len(mix)} on the card got {parts} = {sum(got):.1f}", flush=True)


def spans_of(steps: Answer) -> list[tuple[float, float]]:
    return [(float(began), float(began) + length) for began, length in steps.items()]


def time_in_both(steps: Answer, other_steps: Answer) -> float:
    pairs = itertools.product(spans_of(steps), spans_of(other_steps))
    return sum((max(min(a[1], b[1]) - max(a[0], b[0]), 0) for a, b in pairs), 0.0)


def beside_bursts(limiter: str, environments: Sequence[Environment], kernels: Kernels) -> None:
    """What a job gets beside a server, and what it would if the driver split the card evenly."""
    # One kernel to a step, so that a hold is over when the step's work begins.
    alone = kernels.bare_pace(STEP_SECONDS)
    with workers_in(environments) as [job, server]:
        job.ask(kernels.run(STEP_SECONDS))
        for burst, pause in BURSTS:
            server.ask(kernels.run(burst / 1e6, burst / 1e6, pause / 1e6))
            time.sleep(SETTLING_SECONDS)
            server.ask("mark")
            began = job.ask("mark")["moment"]
            time.sleep(WINDOW_SECONDS)
            steps, bursts = job.ask("steps"), server.ask("steps")
            window = max(end for _, end in spans_of(steps)) - began
            even = sum(steps.values()) - time_in_both(steps, bursts) / 2
            print(
                f"shares {limiter:8} beside bursts of {burst:4} us with pauses of {pause:5}, "
                f"a job got {100 * len(steps) / alone / window:5.1f}, "
                f"where an even split says {100 * even / window:5.1f}",
                flush=True,
            )


class Sweep:
    def __init__(self, limiter: str, tenants: Tenants, kernels: Kernels) -> None:
        self._limiter, self._tenants, self._kernels = limiter, tenants, kernels
        self.results: list[Result] = []

    def alone(self, limits: Sequence[int], lengths: Sequence[int]) -> None:
        with workers_in([self._tenants.apart(limited_to(limit)) for limit in limits]) as workers:
            for length in lengths:
                for limit, worker in zip(limits, workers, strict=True):
                    self._record([worker], [(limit, length)])

    def together(self, mix: Mix) -> None:
        with workers_in([self._tenants.new(limited_to(limit)) for limit, _ in mix]) as workers:
            self._record(workers, mix)

    def summarise(self) -> None:
        for kind in dict.fromkeys(result.kind for result in self.results):
            errors = [abs(r.got - r.limit) for r in self.results if r.kind == kind]
            print(
                f"shares {self._limiter} {kind}: mean error {statistics.mean(errors):.2f} "
                f"points, worst {max(errors):.2f}, in {len(errors)} cases"
            )

    def _record(self, workers: Sequence[Worker], mix: Mix) -> None:
        kind = "alone" if len(mix) == 1 else "on a full card" if mix in FULL_MIXES else "together"
        results = measure(workers, [length for _, length in mix], self._kernels)
        for (limit, length), got in zip(mix, results, strict=True):
            percent = round(got.percent, 2)
            self.results.append(Result(self._limiter, kind, len(mix), limit, length, percent))
            period = 1e6 / self._kernels.bare_pace(length / 1e6)
            starving = f", its sampler queued for a CPU {got.sampler_queued:.0%} of the time"
            print(
                f"shares {self._limiter:8} {len(mix)} on the card, kernels of {length:5} us "
                f"(bare one each {period:7.1f}), limit {limit:2} got {percent:5.1f}, p99 of a step "
                f"{got.step_p99 * 1e3:4.0f} ms{starving if got.sampler_queued >= 0.01 else ''}",
                flush=True,
            )


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    add_only(parser)
    parser.add_argument("--limits", nargs="*", type=positive, default=[5, 25, 50, 75, 95])
    parser.add_argument(
        "--kernels",
        nargs="+",
        type=positive,
        default=[5, 100, 2000, 50_000],
        metavar="MICROSECONDS",
    )
    parser.add_argument("--mixes", nargs="*", type=int, choices=MIXES, default=list(MIXES))
    parser.add_argument("--full", action="store_true", help="also mixes that add up to 100")
    parser.add_argument("--bursts", action="store_true", help="also at 50 beside a server's bursts")
    parser.add_argument("--starved", action="store_true")
    parser.add_argument("--shallow", action="store_true")
    parser.add_argument("--computing", action="store_true")
    parser.add_argument("--json", type=Path, help="where to keep the results, for chart.py")
    options = parser.parse_args()

    card = Card()
    print(card, flush=True)
    results: list[Result] = []
    with limiters_of(options) as limiters, workers_in([limiters["aliquot"].bare()]) as [bare]:
        kernels = Kernels(bare, 0 if options.shallow else STEP_SECONDS, options.computing)
        full_mixes = FULL_MIXES if options.full else []
        for mix in full_mixes:
            split_among(mix, limiters["aliquot"].bare(), kernels)
        if options.bursts:
            beside_bursts("bare", [limiters["aliquot"].bare()] * 2, kernels)
        for limiter, tenants in chosen(limiters, options).items():
            sweep = Sweep(limiter, tenants, kernels)
            with contextlib.ExitStack() as stack:
                if options.starved or options.shallow or options.computing:
                    stack.enter_context(one_cpu(SPINNERS if options.starved else 0))
                sweep.alone(options.limits, options.kernels)
                for mix in [MIXES[size] for size in options.mixes] + full_mixes:
                    sweep.together(mix)
                if options.bursts:
                    pair = [tenants.new(limited_to(limit)) for limit in BESIDE_BURSTS]
                    beside_bursts(limiter, pair, kernels)
            sweep.summarise()
            results += sweep.results
            if options.json:
                kept = {"card": str(card), "results": [result._asdict() for result in results]}
                options.json.write_text(json.dumps(kept))


if __name__ == "__main__":
    main()
