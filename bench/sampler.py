#!/usr/bin/env python3
"""What a limiter's own threads cost: in one busy process, in an idle one, and in a crowd.

In the crowd each process is a tenant without a compute limit, so that all are busy at once.
Starting so many can take a peer minutes: --crowd 0 leaves them out.
"""

import time
from collections.abc import Sequence

from rig import Card, Tenants, add_limiters, add_only, chosen, limiters_of, new_parser
from worker import Kernels, Worker, ask_all, pace, workers_in

SETTLING_SECONDS = 0.7
SECONDS = 1.5
# Each process of the crowd reads NVML's list once in this time, and once at its start.
CROWD_SECONDS = 5
MEMORY = {"CUDA_DEVICE_MEMORY_LIMIT": "4g"}

# The compute limit, and each step's kernels, length and pause in seconds.
BUSY = {
    "busy, no compute limit": (0, (100e-6, 0.01, 0)),
    "busy, at a limit of 50": (50, (100e-6, 0.01, 0)),
    "half busy, under a limit of 90": (90, (100e-6, 0.001, 0.001)),
}


def report(label: str, workers: Sequence[Worker], seconds: float = SECONDS) -> None:
    before = ask_all(workers, "cost")
    time.sleep(seconds)
    pairs = list(zip(before, ask_all(workers, "cost"), strict=True))
    cores, wake_ups = (
        sum(pace(first, last, key) for first, last in pairs) for key in ("seconds", "wake_ups")
    )
    print(
        f"sampler {label:46} {cores:6.2%} of a core, {wake_ups:.0f} wake-ups a second", flush=True
    )


def measure(limiter: str, tenants: Tenants, kernels: Kernels, crowd: int) -> None:
    limits = [MEMORY | {"CUDA_DEVICE_SM_LIMIT": limit} for limit, _ in BUSY.values()]
    with workers_in([*map(tenants.apart, limits), *map(tenants.new, limits[:2])]) as workers:
        for worker, (label, (_, step)) in zip(workers, BUSY.items(), strict=False):
            worker.ask(kernels.run(*step))
            time.sleep(SETTLING_SECONDS)
            report(f"{limiter} {label}", [worker])
            worker.ask("rest")
        report(f"{limiter} idle", workers[1:2])
        ask_all(workers[-2:], kernels.run(100e-6))
        time.sleep(SETTLING_SECONDS)
        report(f"{limiter} at a limit of 50, beside a borrower", workers[-1:])
        report(f"{limiter} that borrower", workers[-2:-1])
    if crowd:
        with workers_in([tenants.new(MEMORY) for _ in range(crowd)], "sleeping") as workers:
            ask_all(workers, kernels.run(100e-6, 0.002))
            report(f"{limiter} {crowd} busy processes, in all, at first", workers)
            report(f"{limiter} {crowd} busy processes, in all, then", workers, CROWD_SECONDS)


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    add_only(parser)
    parser.add_argument("--crowd", type=int, default=100, help="processes, of 530 MiB each")
    options = parser.parse_args()
    print(Card(), flush=True)
    with limiters_of(options) as limiters, workers_in([limiters["aliquot"].bare()]) as [bare]:
        kernels = Kernels(bare)
        for limiter, tenants in chosen(limiters, options).items():
            measure(limiter, tenants, kernels, options.crowd)


if __name__ == "__main__":
    main()
