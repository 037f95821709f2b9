#!/usr/bin/env python3
"""Ways of taking memory, and shapes of work, through the CUDA runtime and beside the bare driver.

The library is configured only through LD_PRELOAD and HAMi's environment variables, so any limiter
that reads those can be measured. Needs nvcc or a built probe, and a card that nothing else uses.
All parts take about two minutes. Shares are judged over the last three quarters of a run.
"""

import argparse
import contextlib
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

from child import Answer, Child
from rig import HERE, Card, Limits, Tenants, add_limiters, limiters_of, new_parser, positive

LIMIT_MIB = 4096
OUT_OF_MEMORY = 2
PARTS = "memory share neighbours borrow".split()
SHAPES = "short medium long graph streams cooperative".split()
WAYS = (
    "runtime linked dlsym pitch rounded managed async async-per-thread pool-cached vmm "
    "vmm-released array mipmap graph-node graph-capture module stack-limit contexts"
).split()

# A shape of work, and the limits of the tenant that runs it. None is the bare driver.
Load = tuple[str, Limits | None]


def compute(percent: int) -> dict[str, object]:
    return {"CUDA_DEVICE_SM_LIMIT": percent}


class Gauntlet:
    def __init__(
        self, options: argparse.Namespace, card: Card, tenants: Tenants, log: IO[str] | None
    ) -> None:
        self._options = options
        self._card = card
        self._tenants = tenants
        self._log = log
        self._probe = options.probe
        self._bare_loads: dict[str, Answer] = {}

    def memory(self) -> None:
        """What the card really holds, read from outside, when a tenant takes all that it can."""
        held = 0
        for way in self._options.ways:
            idle = self._card.used_mib()
            with self._start({}, "grab", way) as probe:
                result = probe.answer()
                real = self._card.used_mib() - idle
            # Held: the ordinary error, not above the limit, and not far below it either.
            refused = result.get("status") == OUT_OF_MEMORY
            good = refused and LIMIT_MIB - 700 <= real <= LIMIT_MIB * 1.01
            held += good
            verdict = "held" if good else "FAILS"
            print(f"memory {way:17} {real:6} MiB of {LIMIT_MIB}  {verdict}  {result}")
        print(f"memory: {held} of {len(self._options.ways)} ways held")

    def share(self) -> None:
        """Work done under a compute limit, as a percentage of the work done without one."""
        errors = []
        for shape in self._options.shapes:
            for limit in self._options.limits:
                [result] = self._together((shape, compute(limit)))
                got = self._percent(shape, result)
                errors.append(abs(got - limit))
                print(
                    f"share {shape:12} limit {limit:3} got {got:5.1f}  "
                    f"step p99 {result.get('p99_ms')} ms (bare {self._bare(shape)['p99_ms']})"
                )
        print(f"share: mean error {sum(errors) / len(errors):.1f} points, worst {max(errors):.1f}")

    def neighbours(self) -> None:
        errors = []
        for mix in ({"medium": 25, "short": 60}, {"long": 20, "graph": 30, "medium": 40}):
            results = self._together(*((shape, compute(limit)) for shape, limit in mix.items()))
            for (shape, limit), result in zip(mix.items(), results, strict=True):
                got = self._percent(shape, result)
                errors.append(abs(got - limit))
                print(f"neighbours {len(mix)} tenants: {shape:7} limit {limit} got {got:.1f}")
        print(f"neighbours: worst error {max(errors):.1f} points")

    def borrow(self) -> None:
        """A tenant with 20 that may use idle time: alone, then beside one that is owed 70."""
        borrower = ("medium", compute(20) | {"GPU_CORE_UTILIZATION_POLICY": "borrow"})
        [alone] = self._together(borrower)
        beside, owner = self._together(borrower, ("graph", compute(70)))
        print(
            f"borrow: alone {self._percent('medium', alone):.1f}, "
            f"beside {self._percent('medium', beside):.1f}, "
            f"owner {self._percent('graph', owner):.1f}"
        )

    def _start(self, limits: Limits | None, *verb: object) -> Child:
        """The probe, bare or as a tenant of its own."""
        if limits is None:
            env = self._tenants.bare()
        else:
            env = self._tenants.new({"CUDA_DEVICE_MEMORY_LIMIT": f"{LIMIT_MIB}m", **limits})
        return Child([self._probe, *verb], env, self._log)

    def _together(self, *loads: Load) -> list[Answer]:
        with contextlib.ExitStack() as stack:
            probes = [
                stack.enter_context(self._start(limits, "load", shape, self._options.seconds))
                for shape, limits in loads
            ]
            for probe in probes:
                probe.answer()
            for probe in probes:
                probe.tell()
            results = [probe.answer() for probe in probes]
        return results

    def _bare(self, shape: str) -> Answer:
        if shape not in self._bare_loads:
            [result] = self._together((shape, None))
            if not result.get("steps_per_s"):
                sys.exit(f"the load {shape} made no step on the bare driver: {result}")
            self._bare_loads[shape] = result
        return self._bare_loads[shape]

    def _percent(self, shape: str, result: Answer) -> float:
        return 100 * result.get("steps_per_s", 0) / self._bare(shape)["steps_per_s"]


def build_probe(folder: Path) -> Path:
    nvcc = shutil.which("nvcc") or sys.exit("no nvcc to build the probe; give one with --probe")
    probe = folder / "probe"
    command = [nvcc, "-O2", "-arch=native", str(HERE / "probe.cu"), "-lcuda", "-o", str(probe)]
    if subprocess.run(command).returncode != 0:
        sys.exit("nvcc could not build the probe")
    return probe


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of: {' '.join(PARTS)}")
    add_limiters(parser)
    parser.add_argument("--probe", type=Path, help="a built probe.cu (default: build it now)")
    parser.add_argument("--log", type=argparse.FileType("a"), help="for the probes' errors")
    parser.add_argument("--seconds", type=float, default=4, help="of each load")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS, metavar="WAY")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES, metavar="SHAPE")
    parser.add_argument("--limits", nargs="+", type=positive, default=[25, 60])
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part {unknown[0]!r}; the parts are {', '.join(PARTS)}")
    if options.probe:
        options.probe = options.probe.resolve()
        if not options.probe.is_file():
            parser.error(f"no probe at {options.probe}")

    card = Card()
    print(card, flush=True)
    with limiters_of(options) as limiters:
        options.probe = options.probe or build_probe(limiters["aliquot"].scratch)
        for limiter, tenants in limiters.items():
            print(f"--- {limiter}")
            gauntlet = Gauntlet(options, card, tenants, options.log)
            for part in options.parts:
                began = time.monotonic()
                getattr(gauntlet, part)()
                print(f"({part} took {time.monotonic() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
