#!/usr/bin/env python3
"""Training and decoding under a limit that is never reached, as a percentage of the bare card's.

Training and decoding by a CUDA graph keep the card busy, so only a limit of 100 or a borrower's is
never reached. Eager decoding leaves it idle half the time, and is also run under a cap of 90.
A cap of 25 is the control: it is reached, and must come out low.

The jobs take turns, forwards and backwards, and a job's pace is the mean of its turns. Eager
decoding is bound by Python, whose processes differ by more than is to be measured, so it is the
mean of several jobs, with its standard error. Those take about three minutes.

With --profile it shows instead in which files an eager job's main thread spends its time.

Needs PyTorch, torchvision, and a card that nothing else uses, with 60 GiB.
"""

import argparse
import contextlib
import math
import random
import statistics
import sys
from collections.abc import Sequence

from child import Answer, Child
from rig import HERE, Card, Environment, Tenants, add_limiters, limiters_of, new_parser, positive

WORKS = ["training", "graph", "eager"]
MEMORY = {"CUDA_DEVICE_MEMORY_LIMIT": "16g"}
LIMITS: dict[str, dict[str, object]] = {
    "limit 100": {"CUDA_DEVICE_SM_LIMIT": 100},
    "borrows from 30": {"CUDA_DEVICE_SM_LIMIT": 30, "GPU_CORE_UTILIZATION_POLICY": "borrow"},
    "cap 90": {"CUDA_DEVICE_SM_LIMIT": 90},
    "cap 25": {"CUDA_DEVICE_SM_LIMIT": 25},
}


def ask(name: str, job: Child, line: str | None = None) -> Answer:
    if line:
        job.tell(line)
    answer = job.answer()
    if "died" in answer:
        sys.exit(f"throughput {name}: the job ended with status {answer['died']}")
    return answer


def start(
    work: str, cases: Sequence[tuple[str, Environment]], stack: contextlib.ExitStack
) -> list[tuple[str, Child]]:
    command = [sys.executable, HERE / "throughput_job.py", work]
    jobs = [(name, stack.enter_context(Child(command, env, log=None))) for name, env in cases]
    for name, job in jobs:
        ask(name, job)
    return jobs


def take_turns(
    work: str, cases: Sequence[tuple[str, Environment]], rounds: int, seconds: float
) -> list[float]:
    """Starts a job for each case. Returns each one's pace."""
    with contextlib.ExitStack() as stack:
        jobs = start(work, cases, stack)
        turns: dict[Child, list[float]] = {job: [] for _, job in jobs}
        for turn in range(rounds):
            for name, job in jobs[:: 1 if turn % 2 == 0 else -1]:
                turns[job].append(ask(name, job, str(seconds))["pace"])
        for _, job in jobs:
            job.dismiss()
    return [statistics.mean(each) for each in turns.values()]


def cases_of(work: str, limiters: dict[str, Tenants]) -> list[tuple[str, Environment]]:
    return [("bare", limiters["aliquot"].bare())] + [
        (f"{limiter}, {label}", tenants.apart({**MEMORY, **limits}))
        for limiter, tenants in limiters.items()
        for label, limits in LIMITS.items()
        if (work == "eager" or "cap" not in label)
        and (limiter == "aliquot" or label in ("limit 100", "cap 90"))
    ]


def measure(work: str, limiters: dict[str, Tenants], options: argparse.Namespace) -> None:
    starts, copies = (options.starts, options.copies) if work == "eager" else (1, 1)
    ratios: dict[str, list[float]] = {}
    bare_paces: list[float] = []
    for _ in range(starts):
        cases = [case for _ in range(copies) for case in cases_of(work, limiters)]
        # The jobs' order must favour no case.
        random.shuffle(cases)
        paces = take_turns(work, cases, options.rounds, options.seconds)
        # The speed of a virtual CPU changes from one start to the next.
        usual = statistics.median(paces)
        for (name, _), pace in zip(cases, paces, strict=True):
            ratios.setdefault(name, []).append(pace / usual)
            bare_paces += [pace] if name == "bare" else []
        report(work, ratios, statistics.median(bare_paces))


def report(work: str, ratios: dict[str, list[float]], bare_pace: float) -> None:
    """Of all the jobs so far."""
    of_bare = ratios["bare"]
    for name in sorted(ratios.keys() - {"bare"}):
        each = ratios[name]
        error = ""
        if len(each) > 1:
            variance = (statistics.variance(each) + statistics.variance(of_bare)) / len(each)
            error = f", standard error {math.sqrt(variance):.2%} in {len(each)} jobs"
        print(
            f"throughput {work:8} {name:24} {statistics.mean(each) / statistics.mean(of_bare):6.1%}"
            f" of {bare_pace:.1f} steps a second{error}",
            flush=True,
        )


def profile(limiters: dict[str, Tenants]) -> None:
    with contextlib.ExitStack() as stack:
        for name, job in start("eager", cases_of("eager", limiters), stack):
            parts = sorted(ask(name, job, "profile").items(), key=lambda item: -item[1])
            shown = ", ".join(f"{file} {part:.2%}" for file, part in parts if part >= 0.001)
            print(f"profile {name}: {shown}", flush=True)
            job.dismiss()


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--rounds", type=positive, default=4)
    parser.add_argument("--seconds", type=float, default=0.25, help="of one turn")
    parser.add_argument("--copies", type=positive, default=2, help="of each eager job at a time")
    parser.add_argument("--starts", type=positive, default=4, help="of so many eager jobs")
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    print(Card(), flush=True)
    with limiters_of(options) as limiters:
        if options.profile:
            return profile(limiters)
        for work in options.works:
            measure(work, limiters, options)


if __name__ == "__main__":
    main()
