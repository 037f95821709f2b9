#!/usr/bin/env python3
"""A service's p99 beside a batch job of lower priority, against its p99 alone.

A request is 50 kernels of 110 us, after a pause of 20 ms. A kernel that is running cannot be taken
back, so the batch job's kernels are tried at several lengths.
"""

import time

from rig import Card, Environment, add_limiters, limiters_of, new_parser, positive
from worker import Kernels, Worker, ask_all, pace, workers_in

REQUEST_KERNEL, REQUEST, PAUSE = 110e-6, 5.5e-3, 0.02


def p99(service: Worker, kernels: Kernels, seconds: float) -> float:
    service.ask(kernels.run(REQUEST_KERNEL, REQUEST, PAUSE))
    time.sleep(0.2)
    service.ask("mark")
    time.sleep(seconds)
    return service.ask("rest")["step_p99"]


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument(
        "--kernels", nargs="+", type=positive, default=[100, 400, 1200], metavar="MICROSECONDS"
    )
    parser.add_argument("--seconds", type=float, default=3, help="of each measurement")
    options = parser.parse_args()

    print(Card(), flush=True)
    with limiters_of(options) as limiters, workers_in([limiters["aliquot"].bare()]) as [bare]:
        kernels = Kernels(bare)
        paces = {length: kernels.bare_pace(length / 1e6) for length in options.kernels}
        alone = p99(bare, kernels, options.seconds)
        print(f"priority: the service alone has a p99 of {alone * 1e3:.2f} ms", flush=True)
        pairs: dict[str, list[Environment]] = {"bare": [limiters["aliquot"].bare()] * 2}
        for limiter, tenants in limiters.items():
            limits = ({"CUDA_DEVICE_MEMORY_LIMIT": "4g", "CUDA_TASK_PRIORITY": n} for n in (0, 1))
            pairs[limiter] = [tenants.new(each) for each in limits]
        for limiter, environments in pairs.items():
            with workers_in(environments) as [service, batch]:
                # Without priorities the length of the batch job's kernels makes no difference.
                for length in options.kernels if limiter == "aliquot" else options.kernels[-1:]:
                    batch.ask(kernels.run(length / 1e6))
                    first = batch.ask("mark")
                    beside = p99(service, kernels, options.seconds)
                    [last] = ask_all([batch], "rest")
                    print(
                        f"priority {limiter:8} batch kernels of {length:4} us: "
                        f"p99 {beside / alone:.2f} times alone ({(beside - alone) * 1e6:+.0f} us), "
                        f"the batch job got {100 * pace(first, last) / paces[length]:.1f}%",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
