#!/usr/bin/env python3
"""The time to park a tenant and to wake it, beside the driver's own checkpoint calls.

Parking is timed by the allocation that causes it, and waking by the tenant's next call, so both
include asking, deciding and every check. A process of no tenant fills the rest of the card. Needs a
card that nothing else uses, and host memory for the largest size.
"""

import contextlib
import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator

from child import Child
from rig import BUILD, LIBRARY, Card, Environment, new_parser, positive, tenants_of

GIB = 1 << 30


class Driver:
    def __init__(self) -> None:
        self._cuda = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._cuda, function)(*arguments):
            sys.exit(f"{function} failed with CUDA error {status}")

    def checkpoint_seconds(self, pid: int, *steps: str) -> float:
        start = time.perf_counter()
        for step in steps:
            self.call(f"cuCheckpointProcess{step}", pid, (ctypes.c_uint64 * 8)())
        return time.perf_counter() - start


def work() -> None:
    """Answers `take BYTES`, `drop` and `call` with the time that each took."""
    driver, context, address = Driver(), ctypes.c_void_p(), ctypes.c_uint64()
    driver.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    driver.call("cuCtxSetCurrent", context)
    for line in sys.stdin:
        verb, *size = line.split()
        start = time.perf_counter()
        if verb == "take":
            driver.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(int(size[0])))
        elif verb == "drop":
            driver.call("cuMemFree_v2", address)
        else:
            driver.call("cuCtxSynchronize")
        print(json.dumps({"seconds": time.perf_counter() - start, "pid": os.getpid()}), flush=True)


@contextlib.contextmanager
def worker(env: Environment, *options: str) -> Iterator[Child]:
    under = [BUILD / "bin/aliquot", "run", "--gpu", 0, *options, "--"] if options else []
    with Child([*under, sys.executable, __file__, "--work"], env, log=None) as child:
        yield child


def ask(child: Child, line: str, field: str = "seconds") -> float:
    child.tell(line)
    answer = child.answer()
    return answer[field] if field in answer else sys.exit(f"at `{line}` a worker gave {answer}")


def measure(env: Environment, card: Card, driver: Driver, gib: int, rounds: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in ("out", "in", "park", "wake")}
    with (
        worker(env) as bare,
        worker(env) as stranger,
        worker(env, "--swappable", "--min-residency", "0") as tenant,
        worker(env, "--name", "asker") as asker,
    ):
        ask(asker, "call")
        for child in (bare, tenant):
            ask(child, f"take {gib * GIB}")
        pid = int(ask(bare, "call", "pid"))
        ask(stranger, "call")
        ask(stranger, f"take {(card.free_mib() << 20) - GIB}")
        request = f"take {3 * GIB // 2}"
        for _ in range(rounds):
            times["out"].append(
                driver.checkpoint_seconds(pid, "Lock", "Checkpoint") + ask(asker, request)
            )
            ask(asker, "drop")
            times["in"].append(
                driver.checkpoint_seconds(pid, "Restore", "Unlock") + ask(bare, "call")
            )
            time.sleep(1.1)  # A tenant that has just been busy is owed a longer stay.
            times["park"].append(ask(asker, request))
            ask(asker, "drop")
            times["wake"].append(ask(tenant, "call"))
    median = {name: statistics.median(each) for name, each in times.items()}
    for ours, theirs in (("park", "out"), ("wake", "in")):
        print(
            f"{ours} {gib:3} GiB: {median[ours] / gib:.3f} s/GiB, "
            f"bare calls {median[theirs] / gib:.3f}, {median[ours] / median[theirs]:.2f} times"
            f"  (seconds {[round(t, 2) for t in times[ours]]}, "
            f"bare {[round(t, 2) for t in times[theirs]]})",
            flush=True,
        )


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sizes", nargs="+", type=positive, default=[2, 8], metavar="GIB")
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--work", action="store_true", help="be one of the measured processes")
    options = parser.parse_args()
    if options.work:
        return work()
    card = Card()
    print(card, flush=True)
    with tenants_of(LIBRARY) as tenants:
        driver = Driver()
        for gib in options.sizes:
            measure(tenants.bare(), card, driver, gib, options.rounds)


if __name__ == "__main__":
    main()
