"""What long-lived processes hold of the host's resources, and whether that grows."""

import collections
import os
import re
from pathlib import Path

# How much may be added over a whole run. An allocator's heap settles slowly.
SLACK = {"resident KiB": 1024, "mappings": 8, "threads": 0, "descriptors": 0}


def gauges(pid):
    process = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
    return {
        # Without the pages of files, where the kernel tells them apart.
        "resident KiB": int(status.get("RssAnon", status["VmRSS"])),
        "mappings": (process / "maps").read_text().count("\n"),
        "threads": int(status["Threads"]),
        "descriptors": len(os.listdir(process / "fd")),
    }


class Drift:
    """A leak lifts even the least of the last third of the readings above all of the first."""

    def __init__(self, slack=SLACK):
        self._slack = slack
        self._readings = collections.defaultdict(lambda: collections.defaultdict(list))

    def read(self, name, pid):
        for gauge, value in gauges(pid).items():
            self._readings[name][gauge].append(value)

    def _ends(self, name):
        for gauge, values in self._readings[name].items():
            third = max(len(values) // 3, 1)
            yield gauge, max(values[:third]), min(values[-third:])

    def leaks(self):
        return [
            f"{name}: {gauge} went from {early} to {late}"
            for name in self._readings
            for gauge, early, late in self._ends(name)
            if gauge in self._slack and late > early + self._slack[gauge]
        ]

    def table(self):
        rows = [["", *SLACK]]
        for name in self._readings:
            rows.append([name, *(f"{early} -> {late}" for _, early, late in self._ends(name))])
        return "\n".join(f"{row[0]:22}" + "".join(f"{c:>18}" for c in row[1:]) for row in rows)
