#!/usr/bin/env python3
"""What the preloaded library adds to a program that never uses the GPU. Needs no GPU.

The program runs with and without the library in turn, from its start to its end. The medians must
differ by less than 1 ms.
"""

import os
import shutil
import sys
import time

from rig import Environment, add_limiters, limiters_of, new_parser, percentile, positive

LIMITS = {"CUDA_DEVICE_MEMORY_LIMIT": "4g", "CUDA_DEVICE_SM_LIMIT": 30}
WARM_UP_RUNS = 10


def run_ms(command: list[str], env: Environment) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, env, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command[0]} ended with status {os.waitstatus_to_exitcode(status)}")
    return elapsed * 1e3


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("command", nargs="*", default=["true"], help="after --; default: true")
    add_limiters(parser)
    parser.add_argument("--runs", type=positive, default=1000, help="of each kind")
    options = parser.parse_args()
    program = shutil.which(options.command[0]) or sys.exit(f"no program {options.command[0]}")
    command = [program, *options.command[1:]]

    with limiters_of(options) as limiters:
        cases = {"bare": limiters["aliquot"].bare()}
        cases |= {name: tenants.new(LIMITS) for name, tenants in limiters.items()}
        times: dict[str, list[float]] = {name: [] for name in cases}
        for run in range(WARM_UP_RUNS + options.runs):
            for name in sorted(cases, reverse=run % 2 == 1):
                times[name].append(run_ms(command, cases[name]))

    bare = percentile(times["bare"][WARM_UP_RUNS:], 50)
    for name in limiters:
        added = percentile(times[name][WARM_UP_RUNS:], 50) - bare
        print(f"preload {name}: adds {added:.3f} ms to the {bare:.3f} ms of {program} (medians)")


if __name__ == "__main__":
    main()
