import pytest
from harness import wait_until
from harness.api_client import answer


@pytest.fixture
def events(namespace):
    return f"/api/v1/namespaces/{namespace}/events"


def test_repeats_of_an_event_are_counted_in_one_object(client, api_server, namespace, events):
    about = {"namespace": namespace, "name": "a", "uid": "1"}
    client.do("record", message="no room", **about)
    (first,) = wait_until(lambda: api_server.get(events)["items"])
    assert first["involvedObject"] == {"apiVersion": "v1", "kind": "Pod", **about}
    assert (first["type"], first["reason"]) == ("Warning", "Waiting")
    assert first["source"] == {"component": "probe", "host": "here"}

    for message in ["no room"] * 4 + ["other"]:
        client.do("record", message=message, **about)

    def counts():
        return {item["message"]: item["count"] for item in api_server.get(events)["items"]}

    wait_until(lambda: "other" in counts())
    assert counts() == {"no room": 1, "other": 1}
    assert client.do("flush")
    assert counts() == {"no room": 5, "other": 1}


def test_an_event_that_has_expired_is_made_again(client, api_server, namespace, events):
    for count in (1, 2):
        client.do("record", namespace=namespace, name="a", message="no room", interval_ms=50)
        (item,) = wait_until(lambda: api_server.get(events)["items"])
        assert item["count"] == count
        api_server.delete(events)


def test_long_names_and_messages_are_cut(client, api_server, namespace, events):
    client.do("record", namespace=namespace, name="a." * 126 + "a", message="é" * 2000)
    assert client.do("flush")
    assert [item["message"] for item in api_server.get(events)["items"]] == ["é" * 510 + "..."]


def test_a_nodes_event_goes_to_the_default_namespace(client, api_server, namespace):
    client.do("record", name=namespace, message="a card failed")
    assert client.do("flush")
    query = f"fieldSelector=involvedObject.name={namespace}"
    (item,) = api_server.get(f"/api/v1/namespaces/default/events?{query}")["items"]
    assert item["involvedObject"]["kind"] == "Node"


def test_a_silent_server_holds_up_no_one_and_the_queue_is_bounded(victim, faulty):
    victim.do("record", name="first", capacity=3)
    wait_until(lambda: faulty.requests)
    for i in range(10):
        victim.do("record", name=f"n{i}")
    assert victim.do("dropped") == 7
    assert not victim.do("flush", timeout_ms=10)
    assert victim.finish().returncode == 0


def test_only_so_many_events_are_remembered(victim, faulty):
    faulty.otherwise = answer()
    for name in "abcac":
        victim.do("record", name=name, capacity=2)
        assert victim.do("flush")
    assert [request["method"] for request in faulty.requests] == ["POST"] * 4 + ["PATCH"]


def test_a_refused_event_is_counted_and_logged(victim, faulty):
    faulty.otherwise = answer(403, {"message": "events are forbidden"})
    victim.do("record", name="a")
    assert victim.do("flush")
    assert victim.do("dropped") == 1
    assert "events are forbidden" in victim.wait_for("log")[1]


class Lease:
    """Its holders' clocks are decades wrong."""

    def __init__(self, api_server, namespace):
        self.server = api_server
        self.collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self.path = f"{self.collection}/leader"
        self.writes = 0
        api_server.create(self.collection, {"metadata": {"name": "leader"}})

    def renew(self, holder, seconds=600):
        self.writes += 1
        time = f"2001-01-01T00:00:{self.writes:02}.000000Z"
        spec = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": time}
        self.server.patch(self.path, {"spec": spec})


def becomes(client, holder, term):
    wait_until(lambda: client.do("lease") == {"holder": holder, "term": term}, f"term {term}")


def test_a_lease_is_followed_from_holder_to_holder(client, api_server, namespace):
    lease = Lease(api_server, namespace)
    lease.renew("a")
    assert client.do("follow", namespace=namespace, name="leader")
    assert client.do("lease") == {"holder": "a", "term": 1}
    lease.renew("a")
    for term, holder in enumerate(["b", "", "a"], start=2):
        lease.renew(holder)
        becomes(client, holder, term)
    api_server.delete(lease.path)
    becomes(client, "", 5)


def test_a_lease_runs_out_and_only_a_renewal_brings_it_back(client, api_server, namespace):
    lease = Lease(api_server, namespace)
    lease.renew("a", seconds=1)
    assert client.do("follow", namespace=namespace, name="leader")
    wait_until(lambda: client.do("lease")["holder"] == "")
    # If this brought it back, the next holder's term would be the third.
    api_server.patch(lease.path, {"metadata": {"labels": {"a": "b"}}})
    lease.renew("b", seconds=3)
    becomes(client, "b", 2)
    becomes(client, "", 2)
    lease.renew("b")
    becomes(client, "b", 3)
