#!/usr/bin/env python3
"""What each family of hooked calls costs, under a memory limit and a compute limit of 99.

Bare and hooked calls take turns within one process, because two processes of the bare driver can
differ by half. Each figure is the median of 25 turns, and then of the runs.
"""

import statistics

from child import Child
from rig import Card, add_limiters, limiters_of, new_parser, positive, program

LIMITS = {"CUDA_DEVICE_MEMORY_LIMIT": "4g", "CUDA_DEVICE_SM_LIMIT": 99}


def main() -> None:
    parser = new_parser(__doc__)
    add_limiters(parser)
    parser.add_argument("--runs", type=positive, default=3)
    options = parser.parse_args()
    print(Card(), flush=True)
    with limiters_of(options) as limiters:
        for limiter, tenants in limiters.items():
            times: dict[str, list[tuple[float, float]]] = {}
            for _ in range(options.runs):
                with Child([program("call_cost")], tenants.new(LIMITS), log=None) as child:
                    while "died" not in (answer := child.answer()):
                        hooked = answer.pop("hooked")
                        [(name, bare)] = answer.items()
                        times.setdefault(name, []).append((bare, hooked))
                if answer["died"] != 0:
                    print(f"calls {limiter}: the program ended with status {answer['died']}")
            for name, runs in times.items():
                bare = statistics.median(bare for bare, _ in runs)
                ratio = statistics.median(hooked / bare for bare, hooked in runs)
                print(
                    f"calls {limiter:8} {name:38} bare {bare:9.0f} ns  {ratio:7.3f} times"
                    f"  ({bare * (ratio - 1):+.0f} ns)",
                    flush=True,
                )


if __name__ == "__main__":
    main()
