"""A watcher's handler ends up knowing what the API server knows, whatever happens between."""

import json
import random
import re
import signal
from pathlib import Path

import pytest
from harness import wait_until
from harness.api_client import answer, end_stream, hang_up, stream
from harness.kubernetes import pod


def thing(name, version, uid="u"):
    return {"metadata": {"name": name, "uid": uid, "resourceVersion": str(version)}}


def page(version, *items, **metadata):
    return answer(body={"metadata": {"resourceVersion": str(version), **metadata}, "items": items})


def event(kind, item):
    return {"type": kind, "object": item}


def watch(probe, path, **options):
    probe.do("watch", path=path, **options)
    assert probe.do("synced")


def known(probe):
    objects = {}
    for kind, name, detail in probe.news:
        if kind == "changed":
            assert objects.get(name, detail)[0] == detail[0], "a namesake was not removed first"
            objects[name] = detail
        elif kind == "removed":
            assert objects.pop(name)[0] == detail
    return objects


def stored(api_server, path):
    items = [item["metadata"] for item in api_server.get(path)["items"]]
    return {item["name"]: [item["uid"], item["resourceVersion"]] for item in items}


def test_changes_follow_the_list(client, api_server, pods):
    api_server.create(pods, pod("a", labels={"in": "yes"}))
    watch(client, pods, labels="in=yes")
    api_server.create(pods, pod("outside"))
    api_server.create(pods, pod("b", labels={"in": "yes"}))
    api_server.patch(f"{pods}/b", {"metadata": {"labels": {"more": "1"}}})
    api_server.patch(f"{pods}/a", {"metadata": {"labels": {"in": "no"}}})
    client.wait_for("removed", "a")
    assert client.changes() == ["changed a", "changed b", "changed b", "removed a"]
    assert client.do("problem") == ""


def test_a_handler_that_throws_loses_only_its_own_object(client, api_server, pods, namespace):
    for name in ("poison", "sound"):
        api_server.create(pods, pod(name))
    watch(client, pods)
    assert client.changes() == ["changed sound"]
    assert f"{namespace}/poison" in client.wait_for("log")[1]


def test_a_barrier_leaves_nothing_behind(client, api_server, pods):
    choose = random.Random(4)
    watch(client, pods, page_size=3)
    for _ in range(12):
        client.signal(signal.SIGSTOP)
        for name in choose.choices("abcdefgh", k=6):
            if not api_server.find(f"{pods}/{name}"):
                api_server.create(pods, pod(name))
            elif choose.random() < 0.5:
                api_server.delete(f"{pods}/{name}")
            else:
                labels = {"n": str(choose.randrange(99))}
                api_server.patch(f"{pods}/{name}", {"metadata": {"labels": labels}})
        client.send("barrier")
        client.signal(signal.SIGCONT)
        assert client.answer()
        assert known(client) == stored(api_server, pods)


def test_what_changed_across_a_restart_of_the_server_is_found(client, api_server, pods):
    for name in ("deleted", "kept", "replaced"):
        api_server.create(pods, pod(name))
    watch(client, pods)
    api_server.stop()
    try:
        wait_until(lambda: "connect" in client.do("problem"))
        assert not client.do("barrier", timeout_ms=100)
        client.signal(signal.SIGSTOP)
    finally:
        api_server.start()
    for name in ("deleted", "replaced"):
        api_server.delete(f"{pods}/{name}")
    api_server.create(pods, pod("replaced"))
    client.signal(signal.SIGCONT)
    wait_until(lambda: client.do("problem") == "")
    assert known(client) == stored(api_server, pods)
    assert client.changes().count("changed kept") == 1


def test_a_watch_that_is_forbidden_says_so(start, api_server, namespace, pods):
    probe = start()
    token = api_server.account_token(namespace, "nobody")
    probe.do("connect", kubeconfig=api_server.write_kubeconfig(token))
    probe.do("watch", path=pods)
    assert "cannot list resource" in probe.wait_for("log")[1]
    assert "403" in probe.do("problem")
    assert not probe.do("synced", timeout_ms=0)


def test_a_barrier_does_not_trust_a_silent_watch(victim, faulty):
    faulty.script = [page(1), stream(), page(2, thing("a", 2))]
    watch(victim, "/things")
    wait_until(lambda: len(faulty.requests) == 2)
    assert victim.do("barrier")
    assert victim.changes() == ["changed a"]


def test_a_watch_goes_on_from_its_last_whole_event_or_bookmark(victim, faulty):
    bookmark = event("BOOKMARK", {"metadata": {"resourceVersion": "7"}})
    faulty.script = [
        page(1),
        stream(event("ADDED", thing("a", 2)), b'{"type":"DELE', then=hang_up),
        stream(bookmark, then=end_stream),
        answer(429, Retry_After=1),
        stream(event("DELETED", thing("a", 8))),
    ]
    watch(victim, "/things")
    victim.wait_for("removed", "a")
    watches = faulty.requests[1:]
    assert [request["query"]["resourceVersion"] for request in watches] == ["1", "2", "7", "7"]
    assert watches[0]["query"]["allowWatchBookmarks"] == "true"
    assert watches[3]["time"] - watches[2]["time"] >= 1


def test_each_kind_of_gap_leads_to_a_new_list(victim, faulty):
    faulty.script = [
        page(1, thing("a", 1), thing("b", 1), thing("c", 1)),
        stream(event("ERROR", {"code": 410, "message": "too old"})),
        page(2, thing("b", 1), thing("c", 1)),
        answer(410),
        page(3, thing("b", 3, uid="new"), **{"continue": "more"}),
        answer(410),
        page(4, thing("c", 1)),
        stream(b"<html>\n"),
        page(5),
    ]
    watch(victim, "/things")
    victim.wait_for("removed", "c")
    assert victim.changes()[3:] == ["removed a", "removed b", "changed b", "removed b", "removed c"]
    assert known(victim) == {}


def test_a_watch_that_has_grown_too_old_is_no_problem_during_the_new_list(victim, faulty):
    faulty.script = [page(1), stream(event("ERROR", {"code": 410, "message": "too old"}))]
    faulty.otherwise = stream()  # A list that takes its time.
    watch(victim, "/things")
    wait_until(lambda: len(faulty.requests) == 3, "the second list")
    assert victim.do("problem") == ""


def test_a_connection_that_falls_silent_is_replaced(victim, faulty):
    faulty.script = [page(1), stream()]
    faulty.otherwise = stream(event("ADDED", thing("a", 2)))
    watch(victim, "/things", renewal=1)
    victim.wait_for("changed", "a")
    assert "in time" in victim.wait_for("log")[1]


def test_a_server_that_ends_each_watch_at_once_is_not_hammered(victim, faulty):
    faulty.script = [page(1)]
    faulty.otherwise = stream(then=end_stream)
    watch(victim, "/things")
    wait_until(lambda: len(faulty.requests) >= 5)
    assert faulty.requests[4]["time"] - faulty.requests[1]["time"] >= 0.7


def test_a_watcher_ends_without_waiting_for_the_server(victim, faulty):
    victim.do("watch", path="/things")
    wait_until(lambda: faulty.requests)
    assert victim.finish().returncode == 0


@pytest.mark.unsanitized("peak memory says nothing of the program")
def test_20000_pods_are_listed_a_page_at_a_time(victim, faulty, api_server, pods):
    sample = pod("the-name")
    variables = [{"name": f"VARIABLE_{i}", "value": "v" * 20} for i in range(30)]
    sample["spec"]["containers"][0]["env"] = variables
    text = json.dumps(api_server.create(pods, sample), separators=(",", ":"))

    def serve(exchange):
        if "watch" in exchange.query:
            return stream()(exchange)
        first = int(exchange.query.get("continue", 0))
        end = first + int(exchange.query["limit"])
        items = ",".join(text.replace("the-name", f"p{i}") for i in range(first, end))
        metadata = json.dumps(
            {"resourceVersion": "1", "continue": str(end) if end < 20_000 else ""}
        )
        return answer(body=f'{{"metadata":{metadata},"items":[{items}]}}'.encode())(exchange)

    faulty.otherwise = serve
    watch(victim, "/things", quiet=True)
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{victim.pid}/status").read_text())
    assert len(faulty.requests) >= 40
    assert int(peak[1]) * 1024 < 20_000 * len(text) * 2 / 3
