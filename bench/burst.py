#!/usr/bin/env python3
"""The start-up burst: freshly executed workers, released by one barrier, bare and in a tenant.

  init       the time of cuInit
  allocate   after cuInit, the time of the primary context and a first cuMemAlloc, for no more
             workers than leave a fifth of the card free

Percentiles are by nearest rank, over the workers that succeeded. Wall time runs from the release to
the last worker's last phase. Identity is found with the first context, so `init` has no tier yet.
"""

import contextlib
import json
import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO

from rig import (
    BUILD,
    Card,
    Environment,
    add_limiters,
    limiters_of,
    new_parser,
    percentile,
    positive,
    program,
)

TIMED_PHASES = {"init": ["init"], "allocate": ["context", "allocate"]}
CONTEXT_MIB = 530
LEAVING_SECONDS = 60
ROW = "{:8} {:>7} {:7} {:>6} {:>9} {:>9} {:>9} {:>9} {:>9}  {}"


@dataclass
class Report:
    """A worker's own line. The moments count from the release."""

    worker: int
    failure: str
    tier: str = "none"
    woke_ns: int = 0
    ended_ns: int = 0
    phases_ns: dict[str, int] = field(default_factory=dict)


def pipe(stack: contextlib.ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb"))


def wait_for_end(reading: IO[bytes], timeout: float) -> bool:
    return bool(select.select([reading], [], [], timeout)[0])


def end(workers: Sequence["subprocess.Popen[bytes]"], grace: float) -> None:
    deadline = time.monotonic() + grace
    for worker in workers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(max(deadline - time.monotonic(), 0))
        worker.kill()
        worker.wait()


def burst(goal: str, environments: Sequence[Environment], timeout: float) -> list[Report]:
    """Runs one worker in each environment, by the protocol in burst_worker.cc."""
    workers: list[subprocess.Popen[bytes]] = []
    with contextlib.ExitStack() as stack:
        stack.callback(end, workers, 0)
        output = stack.enter_context(tempfile.TemporaryFile("a+"))
        ready, go, done, leave = (pipe(stack) for _ in range(4))
        their_ends = [ready[1], go[0], done[1], leave[0]]
        numbers = [file.fileno() for file in their_ends]
        for index, env in enumerate(environments):
            command = [str(word) for word in (program("burst_worker"), goal, index, *numbers)]
            workers.append(subprocess.Popen(command, env=env, stdout=output, pass_fds=numbers))
        for file in their_ends:
            file.close()

        if not wait_for_end(ready[0], timeout):
            sys.exit(f"the workers did not reach the barrier within {timeout} s")
        released = time.monotonic_ns()
        go[1].close()
        in_time = wait_for_end(done[0], timeout)
        leave[1].close()
        end(workers, LEAVING_SECONDS if in_time else 2)
        output.seek(0)
        lines = [json.loads(line) for line in output if line.startswith("{")]

    reports = [Report(i, f"ended with status {w.returncode}") for i, w in enumerate(workers)]
    for line in lines:
        report = reports[line["worker"]] = Report(**line)
        report.woke_ns -= released
        report.ended_ns -= released
    return reports


def summarise(goal: str, case: str, reports: Sequence[Report]) -> float:
    """Prints one row, and returns its p99."""
    good = [report for report in reports if not report.failure]
    times = [sum(r.phases_ns[phase] for phase in TIMED_PHASES[goal]) / 1e6 for r in good]
    wall = max(report.ended_ns for report in reports) / 1e6
    figures = [f"{percentile(times, rank):.2f}" for rank in (50, 95, 99, 100)] + [f"{wall:.2f}"]
    tiers = " ".join(f"{tier}={n}" for tier, n in sorted(Counter(r.tier for r in reports).items()))
    print(ROW.format(goal, len(reports), case, len(reports) - len(good), *figures, tiers))
    for failure, count in Counter(r.failure for r in reports if r.failure).items():
        print(f"  {count} failed: {failure}")
    return percentile(times, 99)


def sizes_for(goal: str, asked: Sequence[int], card: Card) -> list[int]:
    if goal == "init":
        return list(asked)
    room = max((card.free_mib() - card.total_mib() // 5) // CONTEXT_MIB, 0)
    if room < max(asked):
        print(f"allocate: the card has room for {room} workers")
    return list(dict.fromkeys(min(size, room) for size in asked if room))


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument(
        "--rounds", type=positive, default=4, help="every other one in reverse order"
    )
    parser.add_argument("--phases", nargs="+", choices=TIMED_PHASES, default=list(TIMED_PHASES))
    parser.add_argument("--workers", nargs="+", type=positive, default=[1, 32, 300])
    parser.add_argument("--tenants", type=positive, default=1, help="to spread the workers over")
    parser.add_argument("--timeout", type=positive, default=120, help="seconds, for one burst")
    parser.add_argument(
        "--times", type=Path, default=BUILD / "burst.jsonl", help="for each worker's phase times"
    )
    options = parser.parse_args()

    card = Card()
    limits = {"CUDA_DEVICE_MEMORY_LIMIT": f"{card.total_mib()}m", "CUDA_DEVICE_SM_LIMIT": 50}
    failed = False
    with limiters_of(options) as limiters, options.times.open("w") as times:
        print(card)
        columns = "phase workers case failed p50_ms p95_ms p99_ms max_ms wall_ms tiers"
        print(ROW.format(*columns.split()))
        bare = limiters["aliquot"].bare()

        def run(goal: str, size: int, case: str) -> float:
            nonlocal failed
            count = min(options.tenants, size)
            group = [bare] if case == "bare" else [limiters[case].new(limits) for _ in range(count)]
            environments = [group[index % len(group)] for index in range(size)]
            reports = burst(goal, environments, options.timeout)
            failed |= case != "peer" and any(report.failure for report in reports)
            labels = {"card": card.name, "phase": goal, "workers": size, "case": case}
            times.writelines(json.dumps(labels | asdict(report)) + "\n" for report in reports)
            return summarise(goal, case, reports)

        for goal in options.phases:
            for size in sizes_for(goal, options.workers, card):
                # Not counted: the first burst after a pause can be a sixth quicker than the rest.
                burst(goal, [bare] * size, options.timeout)
                p99: dict[str, list[float]] = {case: [] for case in ("bare", "aliquot")}
                for turn in range(options.rounds):
                    for case in sorted(p99, reverse=turn % 2 == 0):
                        p99[case].append(run(goal, size, case))
                if "peer" in limiters:  # Only once, as it can take minutes.
                    p99["peer"] = [run(goal, size, "peer")]
                for case in limiters:
                    ratio = statistics.mean(p99[case]) / statistics.mean(p99["bare"])
                    label = " (simulated)" if card.simulated else ""
                    print(
                        f"burst {goal} {size} {case}: p99 {ratio:.2f} times bare{label}", flush=True
                    )
    print(f"each worker's phase times are in {options.times}")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
