"""What the extender's benchmarks share: the nodes and pods of a large cluster, and the tests' way
of starting the programs.
"""

import json
import random
import re
import sys
import time
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from harness.kubernetes import ApiServer  # noqa: E402
from harness.process import wait_until  # noqa: E402
from harness.scheduler import KubeScheduler, Scheduler, gpu_node, gpu_pod  # noqa: E402

__all__ = ["ApiServer", "KubeScheduler", "Scheduler", "wait_until"]

Object = dict[str, Any]

CARDS, CARD_MIB = 8, 81_920


def node_name(node: int) -> str:
    return f"gpu-pool-a-{node:05}.cluster.internal"


def card_uuid(node: int, card: int) -> str:
    return f"GPU-5d3f0a92-77c1-4be0-8e11-{node * CARDS + card:012}"


def new_node(node: int) -> Object:
    made: Object = gpu_node(node_name(node), CARDS, CARD_MIB, model="NVIDIA H100 80GB HBM3")
    annotations = made["metadata"]["annotations"]
    cards = json.loads(annotations["hami.io/node-nvidia-register"])
    for index, card in enumerate(cards):
        card |= {"id": card_uuid(node, index), "numa": index // 4}
    annotations["hami.io/node-nvidia-register"] = json.dumps(cards)
    return made


def random_ask(chance: random.Random) -> tuple[int, int]:
    """MiB and percent of one card. Any three fit on it together."""
    return 1024 * chance.randint(2, 26), chance.randint(5, 33)


def new_pod(name: str, memory: int, cores: int) -> Object:
    made: Object = gpu_pod(name, memory=memory, cores=cores)
    return made


def cpu_seconds(pid: int) -> float:
    # The kernel's name for the clock of another process's CPU time.
    return time.clock_gettime(~pid << 3 | 2)


def peak_mb(pid: int) -> float:
    (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) * 1024 / 1e6
