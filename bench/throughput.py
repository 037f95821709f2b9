#!/usr/bin/env python3
"""Training and decoding under a limit that is never reached, as a percentage of the bare card's.

Training and decoding by a CUDA graph keep the card busy, so only a limit of 100 or a borrower's is
never reached. Eager decoding leaves it idle half the time, and is also run under a cap of 90.
The jobs take short turns, forwards and backwards, and a job's pace is the median of its turns.
Eager decoding is bound by Python, whose processes differ, so it is the mean of several jobs.

Needs PyTorch, torchvision, and a card that nothing else uses, with 60 GiB.
"""

import argparse
import contextlib
import statistics
import sys
import time

from child import Child
from rig import HERE, Card, Tenants, add_limiters, limiters_of, new_parser, positive

WORKS = ["training", "graph", "eager"]
MEMORY = {"CUDA_DEVICE_MEMORY_LIMIT": "16g"}
LIMITS: dict[str, dict[str, object]] = {
    "limit 100": {"CUDA_DEVICE_SM_LIMIT": 100},
    "borrows from 30": {"CUDA_DEVICE_SM_LIMIT": 30, "GPU_CORE_UTILIZATION_POLICY": "borrow"},
    "cap 90": {"CUDA_DEVICE_SM_LIMIT": 90},
}


def ask(name: str, job: Child, line: str | None = None) -> float:
    if line:
        job.tell(line)
    answer = job.answer()
    if "died" in answer:
        sys.exit(f"throughput {name}: the job ended with status {answer['died']}")
    return answer.get("pace", 0)


def measure(work: str, limiters: dict[str, Tenants], options: argparse.Namespace) -> None:
    cases = []
    for _ in range(options.copies if work == "eager" else 1):
        cases.append(("bare", limiters["aliquot"].bare()))
        for limiter, tenants in limiters.items():
            for label, limits in LIMITS.items():
                if (work == "eager" or "cap" not in label) and (
                    limiter == "aliquot" or "borrows" not in label
                ):
                    cases.append((f"{limiter}, {label}", tenants.apart({**MEMORY, **limits})))
    with contextlib.ExitStack() as stack:
        jobs = []
        for name, env in cases:
            command = [sys.executable, HERE / "throughput_job.py", work]
            jobs.append((name, stack.enter_context(Child(command, env, log=None))))
        began = time.monotonic()
        for name, job in jobs:
            ask(name, job)
        print(f"{len(jobs)} {work} jobs started in {time.monotonic() - began:.0f} s", flush=True)
        turns: dict[Child, list[float]] = {job: [] for _, job in jobs}
        for turn in range(options.rounds):
            for name, job in jobs[:: 1 if turn % 2 == 0 else -1]:
                turns[job].append(ask(name, job, str(options.seconds)))
        for _, job in jobs:
            job.dismiss()

    paces: dict[str, list[float]] = {}
    for name, job in jobs:
        paces.setdefault(name, []).append(statistics.median(turns[job]))
    bare = statistics.mean(paces["bare"])
    for name, each in paces.items():
        print(
            f"throughput {work:8} {name:24} {statistics.mean(each) / bare:6.1%} of {bare:.1f} "
            f"steps a second ({' '.join(f'{pace / bare:.1%}' for pace in each)})",
            flush=True,
        )


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument("--works", nargs="+", choices=WORKS, default=WORKS)
    parser.add_argument("--rounds", type=positive, default=6)
    parser.add_argument("--seconds", type=float, default=0.2, help="of one turn")
    parser.add_argument("--copies", type=positive, default=3, help="of each eager job")
    options = parser.parse_args()
    print(Card(), flush=True)
    with limiters_of(options) as limiters:
        for work in options.works:
            measure(work, limiters, options)


if __name__ == "__main__":
    main()
