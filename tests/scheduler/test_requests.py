"""Who may ask what, the dry run, and bodies that cannot be used."""

import fcntl
import http.client
import json
import socket
import ssl
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest
from harness import TIMEOUT
from harness.gpu_cluster import await_room, known_node, rehearse
from harness.scheduler import NODES, REGISTER, Scheduler, agent_state, gpu_node, gpu_pod


@pytest.fixture
def outside():
    """An address of this machine that is not loopback, to send from."""
    get_address = 0x8915
    with socket.socket() as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):
                address = fcntl.ioctl(probe, get_address, name.encode().ljust(40, b"\0"))[20:24]
                if address[0] != 127:
                    return socket.inet_ntoa(address)
    pytest.skip("this machine has only loopback addresses")


def dry_run(scheduler, pod, nodes):
    answer = scheduler.post("/filter", {"Pod": pod, "Nodes": {"items": nodes}})
    assert answer["Error"] == ""
    return answer["Nodes"]["items"], answer["FailedNodes"]


def test_an_autoscaler_learns_which_new_node_would_help(scheduler, cluster, relay):
    node = known_node(scheduler, cluster)
    cluster.add_booked("tenant", node, 6000)
    await_room(scheduler, cluster, node, 4000)
    full = cluster.api.get(f"{NODES}/{node}")
    twin = {**full, "metadata": {**full["metadata"], "name": "twin", "uid": "new"}, "weight": 0.5}
    del twin["metadata"]["managedFields"]
    coming = gpu_node("coming", agent=agent_state("waiting"))
    small, spoilt = gpu_node("small", memory=4000), gpu_node("spoilt")
    spoilt["metadata"]["annotations"][REGISTER] = "["
    plain = {"metadata": {"name": "plain"}}

    pod = cluster.add_pod("job", memory=5000)
    fitting, failed = dry_run(scheduler, pod, [full, twin, coming, small, spoilt, plain])
    assert fitting == [twin, coming]
    assert failed.pop("spoilt").startswith(f"node has a bad annotation: {REGISTER}")
    short = "1/1 CardInsufficientMemory"
    assert failed == {node: short, "small": short, "plain": "node unregistered"}


def test_a_dry_run_changes_nothing(scheduler, cluster, relay):
    node = known_node(scheduler, cluster)
    nodes = [cluster.api.get(f"{NODES}/{node}")]
    assert dry_run(scheduler, cluster.add_pod("fits", memory=10_000), nodes)[0]
    assert dry_run(scheduler, cluster.add_pod("too-large", memory=10_001), nodes)[1]
    assert rehearse(scheduler, cluster, node, memory=10_000) == ""
    assert scheduler.metric("aliquot_scheduler_waiting_pods") == 0
    assert [call for call in relay.writes() if cluster.namespace in call[1]] == []


def test_only_kube_scheduler_reaches_bind_and_the_live_filter(api_server, cluster, outside):
    files = api_server.certificate, api_server.key
    tls = f"--cert_file={files[0]}", f"--key_file={files[1]}", f"--client-ca-file={files[0]}"
    with Scheduler(api_server, "--webhook-bind=127.0.0.1:0", *tls).ready() as scheduler:
        node = known_node(scheduler, cluster)
        pod = cluster.add_pod("job", memory=10_000)
        question = {"Pod": pod, "NodeNames": [node]}
        order = {"PodName": "job", "PodNamespace": cluster.namespace, "Node": node}
        order["PodUID"] = pod["metadata"]["uid"]
        live = [("/filter", question), ("/prioritize", question), ("/bind", order)]

        def status(path, body, **options):
            return scheduler.request("POST", path, body, source=outside, **options)[0]

        for listener in ("extender", "webhook"):
            assert [status(*call, on=listener) for call in live] == [403] * 3
        templates = {"Pod": pod, "Nodes": {"items": [gpu_node("template")]}}
        assert status("/filter", templates, on="webhook") == 200
        assert rehearse(scheduler, cluster, node, memory=10_000) == ""

        certified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        certified.load_cert_chain(*files)
        assert [status(*call, on="webhook", tls=certified) for call in live] == [200] * 3
        assert cluster.spread() == {node: 1}


def test_keys_are_read_in_any_case(scheduler, cluster):
    node = known_node(scheduler, cluster)
    answer = scheduler.post("/filter", {"pod": cluster.add_pod("job"), "nodenames": [node]})
    assert answer["NodeNames"] == [node]


def test_names_come_back_as_they_were_sent(scheduler):
    names = ["plain", 'qu"oted\n', "\u00e9" * 5000, ""]
    pod = {**gpu_pod("job", cards=0), "NodeNames": ["not these"]}
    body = {"NodeNames": names, "Later": ["nor these"], "Pod": pod}
    assert scheduler.post("/filter", body)["NodeNames"] == names


POD = {**gpu_pod("job"), "metadata": {"name": "job", "uid": "1"}}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not one JSON value"),
        (b"{} {}", "not one JSON value"),
        (b'{"Pod": {"metadata"', "incomplete JSON"),
        (b'{"Pod": "\xff"}', "syntax error"),
        (b"[]", "must be a JSON object"),
        (b"[" * 60_000, "nested more than 100 levels deep"),
        (b'{"Pod": {}, "Pod": {}}', 'the key "Pod" appears twice'),
    ],
    ids=["empty", "two", "cut", "not UTF-8", "list", "deep", "repeated key"],
)
def test_a_malformed_body_is_refused_with_the_cause(scheduler, body, cause):
    for path, expected in (("/filter", 200), ("/prioritize", 400), ("/bind", 200)):
        status, text = scheduler.request("POST", path, body)
        error = json.loads(text)["Error"]
        assert (status, error[:13]) == (expected, "bad request: ")
        assert cause in error


@pytest.mark.parametrize(
    ("path", "body", "error"),
    [
        ("/filter", {"NodeNames": ["a"]}, "Pod: must be an object"),
        ("/filter", {"Pod": POD, "NodeNames": "a"}, "NodeNames: must be a list"),
        ("/filter", {"Pod": POD, "NodeNames": ["a", {}]}, "NodeNames: must hold only names"),
        ("/filter", {"Pod": gpu_pod("job"), "NodeNames": []}, "Pod.metadata.uid: is missing"),
        ("/filter", {"Pod": POD, "Nodes": {"items": [{}]}}, "items[0].metadata.name: is missing"),
        ("/bind", {"PodName": "a", "PodNamespace": "b", "Node": "c"}, "PodUID: is missing"),
    ],
)
def test_a_field_of_the_wrong_shape_is_named(scheduler, path, body, error):
    assert error in scheduler.post(path, body)["Error"]


@pytest.mark.parametrize(
    ("path", "limit", "stated"),
    [
        ("/filter", 256 << 20, "256 MiB"),
        ("/prioritize", 32 << 20, "32 MiB"),
        ("/bind", 65536, "65536 bytes"),
    ],
)
def test_a_body_past_the_limit_is_refused_unread(scheduler, path, limit, stated):
    url = urlsplit(scheduler.url)
    with closing(http.client.HTTPConnection(url.hostname, url.port, timeout=TIMEOUT)) as connection:
        connection.request("POST", path, headers={"Content-Length": limit + 1})
        answer = connection.getresponse()
        assert answer.status == 413
        assert answer.read().decode() == f"the body is larger than the limit of {stated}\n"


def test_5000_whole_nodes_are_within_the_limit(scheduler):
    images = [{"names": [f"example.com/{'i' * 150}:{tag}"], "sizeBytes": 1} for tag in range(50)]
    nodes = [gpu_node(f"node-{index}", cards=8, memory=4000 + index) for index in range(5000)]
    for node in nodes:
        node["status"]["images"] = images
    fitting, failed = dry_run(scheduler, gpu_pod("job", memory=8990), nodes)
    assert fitting == nodes[4990:]
    assert len(failed) == 4990
