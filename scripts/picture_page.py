#!/usr/bin/python3
"""Takes docs/images/page.png: the scheduler's page in Chromium, while pods use simulated cards.

The API server, kube-scheduler, aliquot-scheduler, the agents and the library are real. The kubelets
and the container runtime are the tests' stand-ins. It needs root, and what `make test` builds.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from agent.plugin.node import Node  # noqa: E402
from harness import BUILD, GiB, Machine, wait_until  # noqa: E402
from harness.browser import Browser  # noqa: E402
from harness.kubernetes import ApiServer, free_ports, pod  # noqa: E402
from harness.scheduler import KubeScheduler, Scheduler, gpu_node, gpu_pod  # noqa: E402


class Job(NamedTuple):
    namespace: str
    name: str
    booked_gib: int
    compute: int
    used_gib: int = 0
    busy: float = 0  # The part of the time for which it wants the card.
    cards: int = 1


NODES = {"gpu-1": "2x80GiB", "gpu-2": "2x80GiB"}
RUNNING = [
    Job("research", "finetune-0", 44, 50, 38, 1),
    Job("serving", "chat-0", 36, 40, 32, 0.3),
    Job("serving", "rerank-0", 16, 20, 11, 0.1),
    Job("notebooks", "ada", 12, 10, 3),
    Job("research", "sweep-3", 24, 30, 14, 1),
    Job("serving", "chat-1", 36, 40, 32, 0.3),
    Job("research", "eval-7", 40, 50, 21, 0.4),
    Job("notebooks", "grace", 16, 20, 9, 0.05),
    Job("notebooks", "alan", 16, 10, 1),
]
WAITING = [Job("research", "pretrain-0", 64, 40, cards=2)]
WIDTH = 1240


class Cluster(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: dict[str, Node] = {}
        (self.agent_port,) = free_ports(1)

    def start(self) -> None:
        self.api = self.enter_context(ApiServer(self.enter_context(tempfile.TemporaryDirectory())))
        for name in {job.namespace for job in RUNNING + WAITING}:
            self.api.create("/api/v1/namespaces", {"metadata": {"name": name}})
        for name, cards in NODES.items():
            self.add_node(name, cards)
        self.scheduler = self.enter_context(Scheduler(self.api, f"--agent-port={self.agent_port}"))
        self.enter_context(KubeScheduler(self.api, self.scheduler.ready().url))

    def add_node(self, name: str, cards: str) -> None:
        machine = self.enter_context(Machine(real=False))
        machine.simulate(cards, machine=name)
        node = self.nodes[name] = Node(machine, self.api, "default", name)
        address = f"127.0.0.{len(self.nodes)}"
        agent = pod(name)
        agent["spec"]["nodeName"] = name
        self.api.create(node.pods, agent)
        status = {"podIP": address, "podIPs": [{"ip": address}]}
        self.api.patch(f"{node.pods}/{name}/status", {"status": status})
        own_pod = {"POD_NAMESPACE": "default", "POD_NAME": name}
        node.start(f"--metrics-bind-address={address}:{self.agent_port}", env=own_pod)
        self.api.patch(
            f"{node.path}/status", {"status": gpu_node(name, len(node.cards()))["status"]}
        )

    def submit(self, job: Job) -> str:
        pods = f"/api/v1/namespaces/{job.namespace}/pods"
        self.api.create(pods, gpu_pod(job.name, job.cards, job.booked_gib * 1024, job.compute))
        return f"{pods}/{job.name}"

    def run(self, job: Job) -> None:
        path = self.submit(job)
        node = self.nodes[wait_until(lambda: self.api.get(path)["spec"].get("nodeName"), path)]
        program = node.puppet(node.kubelet.admit(self.api.get(path))["main"]).open()
        program.alloc(job.used_gib * GiB)
        if job.busy:
            stream, period = program.stream(), 0.05
            work = program.work(period * job.busy, stream)
            program.loop(work, f"cuStreamSynchronize {stream}", pause=period * (1 - job.busy))


def photograph(url: str, scheme: str, width: int) -> bytes:
    with Browser() as browser:
        browser.prefer(scheme)
        browser.resize(width, 800)
        browser.open(url)

        def is_settled() -> bool:
            """By then the agents' averages have left the start behind."""
            waited = browser.each("#waiting-rows td:nth-child(3)", "parseInt(e.innerText)")
            widths = browser.each(".memory .used", "e.offsetWidth")
            return len(waited) == len(WAITING) and min(waited) >= 15 and all(widths)

        wait_until(is_settled, "every tenant's use", 120)
        browser.resize(width, browser.evaluate("document.body.offsetHeight"))
        return bytes(browser.screenshot())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=ROOT / "docs/images/page.png")
    parser.add_argument("--scheme", choices=["light", "dark"], default="light")
    parser.add_argument("--width", type=int, default=WIDTH, help="of the window, in pixels")
    arguments = parser.parse_args()
    if os.geteuid() != 0 or not BUILD.puppet.exists():
        sys.exit("this needs root, and the programs that `make test` builds")
    with Cluster() as cluster:
        cluster.start()
        for job in RUNNING:
            cluster.run(job)
        for job in WAITING:
            cluster.submit(job)
        url = cluster.scheduler.urls["page"]
        arguments.output.write_bytes(photograph(url, arguments.scheme, arguments.width))


if __name__ == "__main__":
    main()
