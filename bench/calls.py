#!/usr/bin/env python3
"""What each family of hooked calls costs, under a memory limit and a compute limit of 99.

Bare and hooked calls take turns within one process, because two processes of the bare driver can
differ by half. Each figure is the median of 25 turns, and then of the runs.

Last come the parts: what hooks ask of the driver and the system, each timed by itself.
"""

import statistics

from child import Child
from rig import Card, Tenants, add_limiters, limiters_of, new_parser, positive, program

LIMITS = {"CUDA_DEVICE_MEMORY_LIMIT": "4g", "CUDA_DEVICE_SM_LIMIT": 99}


def measure(limiter: str, tenants: Tenants, runs: int) -> None:
    families: dict[str, list[tuple[float, float]]] = {}
    parts: dict[str, list[float]] = {}
    for _ in range(runs):
        with Child([program("call_cost")], tenants.new(LIMITS), log=None) as child:
            while "died" not in (answer := child.answer()):
                hooked = answer.pop("hooked", None)
                [(name, bare)] = answer.items()
                if hooked is not None:
                    families.setdefault(name, []).append((bare, hooked))
                elif limiter == "aliquot":
                    parts.setdefault(name, []).append(bare)
        if answer["died"] != 0:
            print(f"calls {limiter}: the program ended with status {answer['died']}")
    for name, pairs in families.items():
        bare = statistics.median(bare for bare, _ in pairs)
        ratio = statistics.median(hooked / bare for bare, hooked in pairs)
        print(
            f"calls {limiter:8} {name:38} bare {bare:9.0f} ns  {ratio:7.3f} times"
            f"  ({bare * (ratio - 1):+.0f} ns)",
            flush=True,
        )
    for name, times in parts.items():
        print(f"calls {'part':8} {name:38} bare {statistics.median(times):9.0f} ns", flush=True)


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument("--runs", type=positive, default=3)
    options = parser.parse_args()
    print(Card(), flush=True)
    with limiters_of(options) as limiters:
        for limiter, tenants in limiters.items():
            measure(limiter, tenants, options.runs)


if __name__ == "__main__":
    main()
