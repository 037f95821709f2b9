"""What the page's listener answers, with no browser."""

import http.client
import json
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT, MiB
from harness.bookings import usage, use
from harness.scheduler import Scheduler
from scheduler.report.agents import Agents


@pytest.fixture(scope="module")
def scheduler(api_server):
    with Scheduler(api_server) as scheduler:
        yield scheduler.ready()


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ("GET /view.json?page=0", 400, "page: must be a number"),
        ("GET /view.json?page=x", 400, "page: must be a number"),
        ("GET /view.json?page=999999999999&filter=%FF%00+%", 200, '"page":1,'),
        ("GET /view.json?filter=" + "x" * 321, 400, "filter: at most 320 bytes"),
        ("GET /usage.json?nodes=" + "a," * 25, 400, "nodes: at most 24 names"),
        ("GET /usage.json?nodes=absent", 200, '"nodes":[]'),
        ("GET /../../etc/passwd", 404, "no such path"),
        ("POST /view.json", 405, "takes GET"),
        ("POST /bind", 404, "no such path"),
    ],
)
def test_it_only_shows_and_names_what_is_wrong(scheduler, request_, status, words):
    got, text = scheduler.request(*request_.split(), on="page")
    assert (got, words in text) == (status, True), text


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9396", 200),
        ("[::1]:9396", 200),
        ("site.example", 403),
        ("127.0.0.1.example", 403),
    ],
)
def test_a_web_site_cannot_read_it_under_its_own_name(scheduler, host, status):
    url = urlsplit(scheduler.urls["page"])
    connection = http.client.HTTPConnection(url.hostname, url.port, timeout=TIMEOUT)
    connection.request("GET", "/view.json", headers={"Host": host})
    assert connection.getresponse().status == status
    connection.close()


def test_no_other_listener_serves_it(scheduler):
    for listener in ("extender", "metrics"):
        assert scheduler.request("GET", "/view.json", on=listener)[0] == 404


def test_each_agent_that_fails_affects_only_its_own_node(scene):
    cases = {
        "failing": (500, "status 500"),
        "moved": (302, "status 302"),
        "garbled": (b"<html>", "cannot be read"),
        "huge": (b" " * 3 * MiB, "larger than 2 MiB"),
        "newer": ({"version": 2}, "version: must be 1"),
        "other": (usage([], node="elsewhere"), "another node's name"),
        "wild": (usage([use("wild-0", 1, -1)], node="wild"), "must be a number, 0 or more"),
        "silent": ("silence", "Timeout"),
    }
    for name in (*cases, "well"):
        scene.node(name)
    scene.node("bare", agent=None)
    answers = {name: answer for name, (answer, _) in cases.items()}
    well = usage([use("well-0", 7, 1.4), {"uuid": "blind"}], node="well")
    with (
        Agents(scene, well=well, **answers) as agents,
        Scheduler(scene.server, agents.flag) as scheduler,
    ):
        query = f"/usage.json?nodes={','.join(cases)},well,bare"
        text = scheduler.ready().request("GET", query, on="page")[1]
    nodes = {node["name"]: node for node in json.loads(text)["nodes"]}
    assert nodes["well"]["cards"] == [
        {"uuid": "well-0", "memory_mib": 7, "compute": 1},
        {"uuid": "blind", "memory_mib": None, "compute": None},
    ]
    assert nodes["bare"]["problem"] == "no agent's address is known"
    for name, (_, problem) in cases.items():
        assert problem in nodes[name]["problem"]
    assert {path for _, path in agents.requests} == {"/usage"}
