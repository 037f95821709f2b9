#!/usr/bin/env python3
"""Measures the time of a scrape, and the agent's memory and CPU while nobody scrapes.

The agent runs whole, as in the chart, against a real API server and the tests' kubelet. Each tenant
is a container that it has admitted, with one real process. The cards are simulated, so the time
that NVML takes is not a GPU's. It needs root, and what `make test` builds and installs.
"""

import contextlib
import http.client
import io
import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig import HERE, new_parser, percentile, positive

sys.path.insert(0, str(HERE.parent / "tests"))

from agent.plugin.node import LIBRARY, Container, Node  # noqa: E402
from harness import BUILD, Machine, wait_until  # noqa: E402
from harness.kubernetes import ApiServer  # noqa: E402
from harness.namespaces import unshared  # noqa: E402

CARDS = 8

# A kubelet runs 110 pods by default.
CONTAINERS_PER_POD = 5

REQUIRED_MS, REQUIRED_MB, REQUIRED_PERCENT = 50, 50, 1

# Longer than the agent keeps a reading of the tenants' files, so each scrape pays for its own.
SCRAPE_PAUSE = 0.15


class Agent:
    def __init__(self, process: Any) -> None:
        self._pid: int = process.pid
        port = wait_until(lambda: re.search(r"metrics are served on port (\d+)", process.stderr))
        self._port = int(port[1])

    def get(self) -> bytes:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request("GET", "/metrics")
            return connection.getresponse().read()

    def scrape_ms(self) -> float:
        time.sleep(SCRAPE_PAUSE)
        start = time.perf_counter()
        self.get()
        return (time.perf_counter() - start) * 1000

    def cpu_seconds(self) -> float:
        # The kernel's name for the clock of another process's CPU time.
        return time.clock_gettime(~self._pid << 3 | 2)

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self._pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() / 1e6


@contextlib.contextmanager
def running_node() -> Iterator[Any]:
    with (
        contextlib.ExitStack() as cleanup,
        tempfile.TemporaryDirectory(prefix="aliquot-bench-") as scratch,
        tempfile.TemporaryDirectory(prefix="aliquot-bench-", dir="/dev/shm") as shared,
        ApiServer(scratch) as api,
        Machine(real=False) as machine,
    ):
        machine.runtime = Path(shared) / "runtime"
        machine.env["ALIQUOT_RUNTIME_DIR"] = str(machine.runtime)
        machine.simulate(f"{CARDS}x80GiB", context="2MiB", state=Path(shared) / "cards")
        node = Node(machine, api, api.new_namespace())
        yield node.start(
            "--metrics-bind-address=127.0.0.1:0",
            "--health-bind=127.0.0.1:0",
            f"--info-bind-address=unix:{node.state}/monitor.sock",
            deviceSplitCount=100,
        )
        # Closing the machine prints the agent's log, which has a line for each container.
        cleanup.enter_context(contextlib.redirect_stderr(io.StringIO()))


def add_tenants(node: Any, tenants: int) -> None:
    inside = "/run/aliquot/tenants"
    mounted = unshared(
        f"mount -n -t tmpfs run /run; mkdir -p {inside}\n"
        f'mount -n --bind {node.machine.runtime} {inside}; exec "$@"'
    )
    for first in range(0, tenants, CONTAINERS_PER_POD):
        containers = [
            Container(f"server-{number - first}", memory=512, cores=1, cards=[number % CARDS])
            for number in range(first, min(first + CONTAINERS_PER_POD, tenants))
        ]
        pod = node.bind(f"model-server-7d4b9c8f6-{first:05}", *containers)
        for allocation in node.kubelet.admit(pod).values():
            own = {
                "LD_PRELOAD": allocation.mounts[LIBRARY].source,
                "ALIQUOT_GRANT": f"{allocation.mounts['/etc/aliquot'].source}/grant",
                "CUDA_VISIBLE_DEVICES": allocation.env["NVIDIA_VISIBLE_DEVICES"],
            }
            node.machine.puppet(own, under=mounted).open()


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def report_idle(agent: Agent, tenants: int, seconds: int) -> None:
    before = agent.cpu_seconds()
    time.sleep(seconds)
    percent, size = 100 * (agent.cpu_seconds() - before) / seconds, agent.resident_mb()
    print(
        f"idle with {tenants} tenants: {size:.1f} MB resident, {percent:.2f}% of a core; required "
        f"under {REQUIRED_MB} MB and {REQUIRED_PERCENT}%: "
        f"{verdict(size < REQUIRED_MB and percent < REQUIRED_PERCENT)}",
        flush=True,
    )


def report_scrapes(agent: Agent, tenants: int, scrapes: int) -> None:
    before = agent.cpu_seconds()
    times = [agent.scrape_ms() for _ in range(scrapes)]
    cpu = 1000 * (agent.cpu_seconds() - before) / scrapes
    page = agent.get()
    if (seen := len(re.findall(rb"(?m)^aliquot_tenant_processes\{.* 1$", page))) != tenants:
        sys.exit(f"the metrics show the processes of {seen} tenants, not of {tenants}")
    series = sum(not line.startswith(b"#") for line in page.splitlines())
    median, slow = percentile(times, 50), percentile(times, 95)
    print(
        f"scrape of {tenants} tenants ({series} series, {len(page) / 1e6:.1f} MB): median "
        f"{median:.1f} ms, p95 {slow:.1f} ms, {cpu:.1f} ms of the agent's CPU; "
        f"required under {REQUIRED_MS} ms: {verdict(slow < REQUIRED_MS)}",
        flush=True,
    )


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--tenants", type=positive, default=500, help="up to 800")
    parser.add_argument("--scrapes", type=positive, default=100)
    parser.add_argument("--idle-seconds", type=positive, default=30, help="for each of two spells")
    options = parser.parse_args()
    if options.tenants > 100 * CARDS:
        parser.error(f"--tenants: {CARDS} cards hold {100 * CARDS} at most")
    if os.geteuid() != 0 or not (BUILD.agent.exists() and BUILD.puppet.exists()):
        sys.exit(f"this needs root, {BUILD.agent} and {BUILD.puppet} (`make test` builds them)")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with running_node() as node:
        agent = Agent(node.agent)
        print(f"{CARDS} simulated cards, {os.cpu_count()} cores", flush=True)
        report_idle(agent, 0, options.idle_seconds)
        add_tenants(node, options.tenants)
        report_scrapes(agent, options.tenants, options.scrapes)
        report_idle(agent, options.tenants, options.idle_seconds)


if __name__ == "__main__":
    main()
