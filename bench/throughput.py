#!/usr/bin/env python3
"""Training and decoding under a limit that is never reached, as a percentage of the bare card's.

Training and decoding by a CUDA graph keep the card busy, so only a limit of 100 or a borrower's is
never reached. Eager decoding leaves it idle half the time, and is also run under a cap of 90.
A cap of 10 is the control: it is reached, and must come out low.

Eager decoding is bound by Python, whose processes differ by several times what is to be measured.
So each job is compared with itself: it takes short turns through the limiter and past it
(bypass.cc). A cap's turns are longer, or it would live on the credit from the bare ones. The error
given is the standard error over the rounds. A thread that a limiter keeps running at all times is
on both sides, and so not counted.

With --profile it shows instead in which files an eager job's main thread spends its time.

Needs PyTorch, torchvision, and a card that nothing else uses, with 60 GiB.
"""

import argparse
import contextlib
import math
import statistics
import sys
from collections.abc import Iterator

from child import Answer, Child
from rig import HERE, Card, Tenants, add_limiters, limiters_of, new_parser, positive, program

# The seconds of turns for each job. Only the eager ones vary much.
WORKS = {"training": 1.5, "graph": 1.5, "eager": 10}
CONTROL, CONTROL_SECONDS, CONTROL_GETS_AT_MOST = "cap 10", 4, 0.8
TURNS = ("bare", "limited", "limited", "bare")
TURN_SECONDS, CAPPED_TURN_SECONDS = 0.07, 0.35
PROFILE_SECONDS = 2
MEMORY = {"CUDA_DEVICE_MEMORY_LIMIT": "16g"}
LIMITS: dict[str, dict[str, object]] = {
    "limit 100": {"CUDA_DEVICE_SM_LIMIT": 100},
    "borrows from 30": {"CUDA_DEVICE_SM_LIMIT": 30, "GPU_CORE_UTILIZATION_POLICY": "borrow"},
    "cap 90": {"CUDA_DEVICE_SM_LIMIT": 90},
    CONTROL: {"CUDA_DEVICE_SM_LIMIT": 10},
}


def ask(name: str, job: Child, line: str | None = None) -> Answer:
    if line:
        job.tell(line)
    answer = job.answer()
    if "died" in answer:
        sys.exit(f"throughput {name}: the job ended with status {answer['died']}")
    return answer


@contextlib.contextmanager
def jobs_of(work: str, limiters: dict[str, Tenants]) -> Iterator[dict[str, Child]]:
    """One for each case. They start together, and then rest until they are asked."""
    command = [sys.executable, HERE / "throughput_job.py", work]
    jobs = {}
    with contextlib.ExitStack() as stack:
        for limiter, tenants in limiters.items():
            for label, limits in LIMITS.items():
                if work != "eager" and "cap" in label:
                    continue
                if limiter != "aliquot" and label not in ("limit 100", "cap 90"):
                    continue
                env = tenants.apart({**MEMORY, **limits})
                env["LD_PRELOAD"] = f"{program('libbypass.so')} {env['LD_PRELOAD']}"
                jobs[f"{limiter}, {label}"] = stack.enter_context(Child(command, env, log=None))
        for name, job in jobs.items():
            ask(name, job)
        yield jobs
        for job in jobs.values():
            job.dismiss()


def take_round(name: str, job: Child, seconds: float) -> dict[str, float]:
    """Each side's pace, in an order that a steady drift does not favour."""
    paces = dict.fromkeys(TURNS, 0.0)
    for side in TURNS:
        paces[side] += ask(name, job, f"pace {side} {seconds}")["pace"] / TURNS.count(side)
    return paces


def measure(work: str, limiters: dict[str, Tenants], options: argparse.Namespace) -> None:
    with jobs_of(work, limiters) as jobs:
        for name, job in jobs.items():
            is_control = name.endswith(CONTROL)
            seconds = CONTROL_SECONDS if is_control else options.seconds or WORKS[work]
            turn = CAPPED_TURN_SECONDS if "cap" in name else TURN_SECONDS
            count = max(round(seconds / turn / len(TURNS)), 2)
            rounds = [take_round(name, job, turn) for _ in range(count)]
            bare = statistics.mean(each["bare"] for each in rounds)
            gains = [(each["limited"] - each["bare"]) / bare for each in rounds]
            got = 1 + statistics.mean(gains)
            print(
                f"throughput {work:8} {name:24} {got:7.2%} of {bare:.1f} steps a second, "
                f"error {statistics.stdev(gains) / math.sqrt(count):.2%}",
                flush=True,
            )
            if is_control and got > CONTROL_GETS_AT_MOST:
                sys.exit("the control was not slowed, so the other figures say nothing")


def profile(limiters: dict[str, Tenants]) -> None:
    with jobs_of("eager", limiters) as jobs:
        for name, job in jobs.items():
            for side in ("bare", "limited"):
                answer = ask(name, job, f"profile {side} {PROFILE_SECONDS}")
                parts = sorted(answer.items(), key=lambda item: -item[1])
                shown = ", ".join(f"{file} {part:.2%}" for file, part in parts if part >= 0.0001)
                print(f"profile {name}, {side}: {shown}", flush=True)


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument("--works", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--seconds", type=positive, help="of turns, for each job")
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
