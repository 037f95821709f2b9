"""Reads and writes, and what is known about those that fail."""

import time

import pytest
from harness import wait_until
from harness.api_client import ClientError, answer, hang_up, stay_silent
from harness.kubernetes import free_ports, pod


def failure(probe, method, path="/things", **command):
    with pytest.raises(ClientError) as caught:
        probe.call(method, path, **command)
    return caught.value


def test_an_object_is_created_changed_and_deleted(client, api_server, pods):
    made = client.call("create", pods, body=pod("a", labels={"x": "1", "y": "2"}))
    patched = client.call("patch", pods, name="a", body={"metadata": {"labels": {"x": None}}})
    patched["metadata"]["annotations"] = {"note": 'é"\n😀'}
    client.call("update", pods, name="a", body=patched)
    stored = api_server.get(f"{pods}/a")
    assert stored["metadata"]["labels"] == {"y": "2"}
    assert stored["metadata"]["annotations"] == {"note": 'é"\n😀'}
    assert stored["metadata"].pop("managedFields")
    assert client.call("get", pods, name="a") == stored

    assert failure(client, "delete", pods, name="a", uid="another").status == 409
    client.call("delete", pods, name="a", uid=made["metadata"]["uid"])
    assert client.call("find", pods, name="a") is None


def test_a_refusal_is_not_done_and_gives_the_servers_words(client, pods):
    client.call("create", pods, body=pod("a"))
    error = failure(client, "create", pods, body=pod("a"))
    assert (error.outcome, error.status, error.reason) == ("not done", 409, "AlreadyExists")
    assert str(error) == f'POST {pods}: 409 pods "a" already exists'


@pytest.mark.parametrize("name", ["", "..", "a/binding"])
def test_a_name_cannot_lead_to_another_path(client, pods, name):
    assert "cannot be the name" in str(failure(client, "delete", pods, name=name))


def test_a_name_cannot_add_a_query(client, api_server, pods):
    api_server.create(pods, pod("a"))
    assert client.call("find", pods, name="a?pretty=true") is None


def test_a_list_comes_in_pages_and_obeys_selectors(client, api_server, pods):
    for i in range(7):
        api_server.create(pods, pod(f"p{i}", labels={"odd": str(i % 2)}))
    assert client.do("list", path=pods, page_size=2) == [f"p{i}" for i in range(7)]
    selected = {"labels": "odd in (1)", "fields": "metadata.name!=p3"}
    assert client.do("list", path=pods, page_size=1, **selected) == ["p1", "p5"]


def test_no_pod_that_the_server_accepts_blocks_a_list(client, api_server, pods):
    merging = pod("merging")
    driver = {"driver": "d", "volumeAttributes": {"<<": "text"}}
    merging["spec"]["volumes"] = [{"name": "v", "csi": driver}]
    api_server.create(pods, merging)

    fields = {}
    for _ in range(300):
        fields = {"f:a": fields}
    entry = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    api_server.create(pods, pod("nested", labels={"managedFields": "kept"}))
    managed = {"managedFields": [{**entry, "fieldsV1": fields}]}
    stored = api_server.patch(f"{pods}/nested", {"metadata": managed})
    assert stored["metadata"]["managedFields"][0]["fieldsV1"] == fields

    assert client.do("list", path=pods) == ["merging", "nested"]
    labels = client.call("get", pods, name="nested")["metadata"]["labels"]
    assert labels == {"managedFields": "kept"}


def test_a_page_past_a_limit_is_asked_for_in_smaller_ones(victim, faulty):
    page = {"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "a"}}]}
    faulty.script = [answer(body=b"[" * 200), answer(body=page)]
    assert victim.do("list", path="/things") == ["a"]
    assert [request["query"]["limit"] for request in faulty.requests] == ["500", "250"]


def test_a_write_that_never_left_is_not_done(start, api_server):
    probe = start()
    nowhere = f"https://127.0.0.1:{free_ports(1)[0]}"
    probe.do("connect", kubeconfig=api_server.write_kubeconfig("secret", nowhere))
    error = failure(probe, "create", attempts=2)
    assert (error.outcome, error.status) == ("not done", 0)
    assert "connect" in str(error)


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("create", hang_up),
        ("delete", hang_up),
        ("create", answer(500)),
        ("patch", answer(504, b"<html>", Retry_After=1)),
        ("update", answer(200, b"{")),
    ],
)
def test_a_write_of_unknown_outcome_is_sent_once(victim, faulty, method, fault):
    faulty.script = [answer(), fault]
    faulty.otherwise = answer(409)
    victim.call("get", "/things")  # libcurl by itself repeats what fails on a kept connection.
    assert failure(victim, method).outcome == "unknown"
    assert len(faulty.requests) == 2
    assert faulty.requests[0]["port"] == faulty.requests[1]["port"]


def test_a_write_that_times_out_is_unknown(victim, faulty):
    faulty.script = [answer()]
    victim.call("get", "/things")
    assert failure(victim, "create", timeout_ms=1500).outcome == "unknown"


def test_a_later_refusal_does_not_hide_an_unknown_outcome(victim, faulty):
    faulty.script = [answer(500), answer(409)]
    error = failure(victim, "create", idempotent=True)
    assert (error.outcome, error.status) == ("unknown", 409)


def test_a_read_is_repeated_with_growing_pauses(victim, faulty):
    faulty.script = [hang_up, answer(503), answer(500), answer(body={"a": 1})]
    assert victim.call("get", "/things") == {"a": 1}
    times = [request["time"] for request in faulty.requests]
    assert times[1] - times[0] >= 0.05
    assert times[3] - times[2] >= 0.2


def test_attempts_are_limited(victim, faulty):
    faulty.otherwise = answer(503, b"upstream is down\nmore")
    assert str(failure(victim, "get", attempts=3)) == 'GET /things: 503 "upstream is down"'
    assert len(faulty.requests) == 3


def test_retry_after_is_obeyed_if_there_is_time(victim, faulty):
    faulty.script = [answer(429, Retry_After=1), answer(), answer(429, Retry_After=200)]
    victim.call("create", "/things")
    assert faulty.requests[1]["time"] - faulty.requests[0]["time"] >= 1
    error = failure(victim, "create", timeout_ms=100_000)
    assert (error.outcome, error.status) == ("not done", 429)


def test_a_proxys_404_does_not_mean_that_the_object_is_gone(victim, faulty):
    faulty.script = [answer(404, b"no route")]
    assert failure(victim, "find").status == 404


def test_a_redirect_is_not_followed(victim, faulty):
    faulty.otherwise = answer(307, Location=f"{faulty.url}/elsewhere")
    assert failure(victim, "get").status == 307
    assert len(faulty.requests) == 1


def test_requests_per_second_are_limited(start, api_server, faulty):
    faulty.otherwise = answer()
    probe = start()
    probe.do("connect", kubeconfig=api_server.write_kubeconfig("t", faulty.url), qps=10, burst=2)
    began = time.monotonic()
    for _ in range(7):
        probe.call("get", "/things")
    assert time.monotonic() - began >= 0.5


def test_shutting_down_ends_a_call_and_refuses_the_next(victim, faulty):
    faulty.script = [stay_silent]
    victim.send("shut_down_on_input", method="create", path="/things", timeout_ms=600_000)
    wait_until(lambda: faulty.requests)
    victim.write_line("")
    with pytest.raises(ClientError, match="stopped") as caught:
        victim.answer()
    assert caught.value.outcome == "unknown"
    assert failure(victim, "create").outcome == "not done"
