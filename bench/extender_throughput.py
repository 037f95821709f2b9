#!/usr/bin/env python3
"""Measures how many pods a second kube-scheduler binds from a backlog, with the chart's settings,
first alone and then with the extender. etcd and the API server are real, and the nodes have 8 cards
and no kubelet. Writes are those that the API server counted until the last pod was bound.
"""

import contextlib
import functools
import http.client
import random
import re
import ssl
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import extender_rig as rig
from extender_rig import Object
from rig import new_parser, positive

PODS = "/api/v1/namespaces/default/pods"
REQUIRED_PERCENT = 40

# By the labels of apiserver_request_total. kube-scheduler's events are in another group.
WRITES = {
    "bindings": 'subresource="binding",verb="POST"',
    "patches": 'resource="pods",.*verb="PATCH"',
    "our events": 'group="",resource="events",.*verb="(?:POST|PATCH)"',
}


def create_all(api: Any, collection: str, objects: Iterable[Object]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(functools.partial(api.create, collection), objects))


def node(number: int) -> Object:
    """It also offers what only the extender counts, so that the same pods fit without one."""
    made = rig.new_node(number)
    amounts = {"nvidia.com/gpumem": rig.CARD_MIB, "nvidia.com/gpucores": 100}
    for room in (made["status"]["capacity"], made["status"]["allocatable"]):
        room |= {name: str(amount * rig.CARDS) for name, amount in amounts.items()}
    return made


def count_writes(api: Any) -> Counter[str]:
    page = api.get("/metrics")
    counts: Counter[str] = Counter()
    for name, labels in WRITES.items():
        series = rf"^apiserver_request_total\{{.*{labels}.*\}} (\d+)$"
        counts[name] = sum(map(int, re.findall(series, page, re.MULTILINE)))
    return counts


def watch_unbound(api: Any) -> http.client.HTTPResponse:
    """From now on. A pod that is bound shows as deleted."""
    version = api.get(f"{PODS}?limit=1")["metadata"]["resourceVersion"]
    tls = ssl.create_default_context(cafile=api.certificate)
    connection = http.client.HTTPSConnection("127.0.0.1", api.port, context=tls, timeout=120)
    path = f"{PODS}?watch=true&resourceVersion={version}&fieldSelector=spec.nodeName%3D"
    connection.request("GET", path, headers={"Authorization": f"Bearer {api.token}"})
    return connection.getresponse()


def await_binds(watch: http.client.HTTPResponse, count: int) -> None:
    while count > 0:
        line = watch.readline()
        if not line:
            raise SystemExit("the API server ended the watch")
        count -= line.startswith(b'{"type":"DELETED"')


def measure(api: Any, pods: int, percentage: int, extended: bool) -> float:
    """Prints a row, and returns the pods per second after the first tenth."""
    chance = random.Random(1)
    create_all(api, PODS, [rig.new_pod(f"job-{n}", *rig.random_ask(chance)) for n in range(pods)])
    before = count_writes(api)
    with contextlib.ExitStack() as stack:
        watch = stack.enter_context(watch_unbound(api))
        extender = stack.enter_context(rig.Scheduler(api).ready()) if extended else None
        kube = rig.KubeScheduler(api, extender and extender.url, percentage=percentage)
        processes = [stack.enter_context(kube), *filter(None, [extender])]
        timed = pods - pods // 10
        await_binds(watch, pods - timed)
        start, cpu = time.perf_counter(), [rig.cpu_seconds(each.pid) for each in processes]
        await_binds(watch, timed)
        rate = timed / (time.perf_counter() - start)
        cpu = [rig.cpu_seconds(each.pid) - was for each, was in zip(processes, cpu, strict=True)]
    writes = count_writes(api) - before
    api.delete(PODS)
    print(
        f"{percentage:7} {'yes' if extended else 'no':>9} {rate:7.0f}",
        *(f"{writes[name] / pods:{len(name) + 1}.2f}" for name in WRITES),
        " " + " + ".join(f"{seconds / timed * 1000:.2f}" for seconds in cpu),
        flush=True,
    )
    return rate


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--nodes", type=positive, default=1000)
    parser.add_argument("--pods", type=positive, default=2000)
    parser.add_argument(
        "--scored", type=int, nargs="+", default=[100], help="percentageOfNodesToScore"
    )
    options = parser.parse_args()
    if options.pods > options.nodes * rig.CARDS * 3:
        parser.error("that many pods may not fit")

    with tempfile.TemporaryDirectory() as folder, rig.ApiServer(folder) as api:
        create_all(api, "/api/v1/nodes", map(node, range(options.nodes)))
        print(f"{'':26} writes for each pod{'':10} CPU ms for each pod")
        print(" scored  extender  pods/s ", "  ".join(WRITES), " kube-scheduler + extender")
        for percentage in options.scored:
            alone, extended = (measure(api, options.pods, percentage, on) for on in (False, True))
            print(f"{extended / alone:.0%} of kube-scheduler alone (goal {REQUIRED_PERCENT}%)")


if __name__ == "__main__":
    main()
