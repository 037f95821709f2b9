"""In which files a thread spends its time. Unlike a pace, that holds on a slower CPU too."""

import bisect
import ctypes
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from rig import program

INTERVAL_NANOSECONDS = 97_000
MOST_SAMPLES = 1 << 20


def time_by_file(work: Callable[[], object]) -> dict[str, float]:
    """Runs `work`. Returns each mapped file's name, and its part of the time."""
    sampler = ctypes.CDLL(str(program("libpc_sampler.so")))
    sampler.StartSampling.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_long]
    sampler.StartSampling.restype = ctypes.c_bool
    sampler.StopSampling.restype = ctypes.c_size_t
    addresses = (ctypes.c_uint64 * MOST_SAMPLES)()
    if not sampler.StartSampling(addresses, MOST_SAMPLES, INTERVAL_NANOSECONDS):
        sys.exit("cannot start a timer for the profile")
    try:
        work()
    finally:
        count = sampler.StopSampling()
    lines = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
    starts = [int(fields[0].partition("-")[0], 16) for fields in lines]
    names = [Path(fields[5]).name if len(fields) > 5 else "anonymous" for fields in lines]
    found = Counter(names[bisect.bisect(starts, address) - 1] for address in addresses[:count])
    return {name: samples / count for name, samples in found.items()}
