#!/usr/bin/env python3
"""Times filter plus prioritize through aliquot-scheduler over HTTP, with every node offered. Each
node has 8 cards and 20 pods booked, and each of 50 namespaces has a quota. The cluster is listed by
a stand-in for the API server, which neither request calls.
"""

import http.server
import json
import random
import re
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import extender_rig as rig
from extender_rig import Object
from rig import new_parser, percentile, positive

PODS_PER_NODE, TEAMS = 20, 50
WARM_UP = 50

REQUIRED_MS, REQUIRED_MB = 2, 500


def identified(made: Object, kind: int, number: int) -> Object:
    made["metadata"] |= {"uid": f"{kind:08}-4f0e-4d8b-9a57-{number:012}", "resourceVersion": "1"}
    return made


def node(number: int) -> Object:
    return identified(rig.new_node(number), 0, number)


def booked_pod(number: int) -> Object:
    host, place = divmod(number, PODS_PER_NODE)
    memory, cores = rig.random_ask(random.Random(number))
    pod = rig.new_pod(f"booked-{number}", memory, cores)
    name, card = rig.node_name(host), rig.card_uuid(host, place % rig.CARDS)
    pod["metadata"] |= {
        "namespace": f"team-{number % TEAMS}",
        "labels": {"hami.io/vgpu-node": name},
        "annotations": {"hami.io/vgpu-devices-allocated": f"{card},NVIDIA,{memory},{cores}:;"},
    }
    pod["spec"]["nodeName"] = name
    return identified(pod, 1, number)


def quota(team: int) -> Object:
    hard = {"limits.nvidia.com/gpumem": "1G", "limits.nvidia.com/gpucores": "1M"}
    made = {"metadata": {"name": "gpu", "namespace": f"team-{team}"}, "spec": {"hard": hard}}
    return identified(made, 2, team)


class StillCluster(http.server.ThreadingHTTPServer):
    """Lists its objects in pages. Its watches stay open and say nothing."""

    def __init__(self, nodes: int) -> None:
        super().__init__(("127.0.0.1", 0), Listing)
        self.collections: dict[str, tuple[int, Callable[[int], Object]]] = {
            "/api/v1/nodes": (nodes, node),
            "/api/v1/pods": (nodes * PODS_PER_NODE, booked_pod),
            "/api/v1/resourcequotas": (TEAMS, quota),
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def kubeconfig(self) -> str:
        cluster = {"server": f"http://127.0.0.1:{self.server_port}"}
        config = {
            "current-context": "still",
            "clusters": [{"name": "still", "cluster": cluster}],
            "contexts": [{"name": "still", "context": {"cluster": "still"}}],
        }
        return json.dumps(config)


class Listing(http.server.BaseHTTPRequestHandler):
    server: StillCluster

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        self.send_response(200)
        self.end_headers()
        if "watch" in query:
            self.rfile.read(1)
            return
        count, make = self.server.collections[url.path]
        first = int(query.get("continue", 0))
        end = min(first + int(query["limit"]), count)
        metadata = {"resourceVersion": "1", "continue": str(end) if end < count else ""}
        page = {"metadata": metadata, "items": [make(number) for number in range(first, end)]}
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_: object) -> None:
        pass


class Asker:
    """kube-scheduler's part. Only the exchanges are timed, not its own JSON. It uses a bare
    socket, since http.client would add a third to the time.
    """

    def __init__(self, url: str, nodes: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._chance = random.Random(1)
        self._names = [rig.node_name(number) for number in range(nodes)]
        self._chance.shuffle(self._names)

    def ask_ms(self, number: int) -> float:
        number %= TEAMS  # Asking again ends a pod's hold, as its bind would have.
        pod = identified(rig.new_pod(f"new-{number}", *rig.random_ask(self._chance)), 3, number)
        pod["metadata"]["namespace"] = f"team-{number}"
        filtering, answer = self._post("/filter", pod, self._names)
        fitting = json.loads(answer)["NodeNames"]
        scoring, scores = self._post("/prioritize", pod, fitting)
        if len(fitting) < len(self._names) / 2 or not scores.startswith(b'[{"Host"'):
            sys.exit(f"unexpected answers: {answer[:200]!r}, {scores[:200]!r}")
        return (filtering + scoring) * 1000

    def _post(self, path: str, pod: Object, names: list[str]) -> tuple[float, bytes]:
        question = {"Pod": pod, "Nodes": None, "NodeNames": names}
        body = json.dumps(question, separators=(",", ":")).encode()
        request = f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        start = time.perf_counter()
        self._socket.sendall(request)
        header, _, answer = self._socket.recv(1024).partition(b"\r\n\r\n")
        (length,) = re.findall(rb"Content-Length: (\d+)", header)
        if missing := int(length) - len(answer):
            answer += self._socket.recv(missing, socket.MSG_WAITALL)
        return time.perf_counter() - start, answer


class Figures(NamedTuple):
    median_ms: float
    p99_ms: float
    cpu_ms: float
    peak_mb: float
    start_s: float


def measure(nodes: int, pods: int) -> Figures:
    with StillCluster(nodes) as cluster, tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder) / "kubeconfig"
        kubeconfig.write_text(cluster.kubeconfig())
        with rig.Scheduler(None, kubeconfig=kubeconfig) as scheduler:
            rig.wait_until(lambda: scheduler.request("GET", "/readyz")[0] == 200, "the lists", 600)
            start_s = rig.cpu_seconds(scheduler.pid)
            asker = Asker(scheduler.url, nodes)
            for number in range(WARM_UP):
                asker.ask_ms(number)
            before = rig.cpu_seconds(scheduler.pid)
            times = [asker.ask_ms(WARM_UP + number) for number in range(pods)]
            cpu_ms = (rig.cpu_seconds(scheduler.pid) - before) / pods * 1000
            peak_mb = rig.peak_mb(scheduler.pid)
        cluster.shutdown()
    return Figures(percentile(times, 50), percentile(times, 99), cpu_ms, peak_mb, start_s)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--nodes", type=positive, nargs="+", default=[1000, 10_000])
    parser.add_argument("--pods", type=positive, default=2000, help="how many are asked about")
    options = parser.parse_args()

    print(f"goal: at 1000 nodes, p99 under {REQUIRED_MS} ms in under {REQUIRED_MB} MB")
    print("  nodes  median ms  p99 ms  CPU ms  peak MB  CPU s to start")
    rows = []
    for nodes in options.nodes:
        rows.append(measure(nodes, options.pods))
        print("{:7} {:10.2f} {:7.2f} {:7.2f} {:8.0f} {:15.1f}".format(nodes, *rows[-1]), flush=True)
    if len(rows) > 1:
        growth = [last / first for first, last in zip(rows[0], rows[-1], strict=True)]
        size = options.nodes[-1] / options.nodes[0]
        print("x{:6.1f} {:10.1f} {:7.1f} {:7.1f} {:8.1f} {:15.1f}".format(size, *growth))


if __name__ == "__main__":
    main()
