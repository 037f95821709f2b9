"""What the containers of a prepared claim get, and which claims are refused."""

import re
import urllib.request

import pytest
from agent.dra.kubelet import Refused, apply, cdi_names
from agent.dra.node import Share, parameters
from agent.plugin.node import LIBRARY, grant_of
from harness import GiB, MiB, wait_until
from harness.kubernetes import free_ports


def cards_in(container):
    """Of its grant, as (UUID, MiB, percent)."""
    found = (re.fullmatch(r"card (\S+) memory=(\d+) compute=(\d+)", x) for x in grant_of(container))
    return [(each[1], int(each[2]) // MiB, int(each[3])) for each in found if each]


def terms_of(container):
    return [line.split()[1] for line in grant_of(container) if re.match("policy|priority", line)]


def test_a_process_is_held_to_what_the_scheduler_allocated(machine, node):
    claim = node.start_driver().claim("gpu", Share(memory="4Gi", cores=30, card=1))
    node.pod("trainer", "gpu")
    devices = node.manager.prepare(claim)
    assert [each[:3] for each in devices] == [(["gpu"], node.name, node.device(1))]
    container = node.container(devices)
    assert cards_in(container) == [(machine.uuid(1), 4096, 30)]
    puppet = node.puppet(container, env={}, user=4001).open()
    assert (puppet("cuDeviceGetCount ?"), puppet.total()) == (1, 4 * GiB)
    puppet.alloc(3 * GiB)
    assert not puppet.can_alloc(GiB) and puppet.pid in machine.processes(1)


def test_a_container_gets_what_allocate_would_give_it(node):
    def shape(container):
        text = str((sorted(container.env.items()), sorted(container.mounts.items())))
        return re.sub(r"pod-\w{16}|claim-\w{16}-0", "TENANT", text)

    allocated = node.start("--device-plugin").admit("first", memory=2048, cores=20)
    allocated.env["NVIDIA_VISIBLE_DEVICES"] = "void"
    node.api.delete(f"{node.pods}/first")
    node.agent.kill()
    node.start_driver().wait_for_cards(0, 1)
    assert shape(node.prepare("second", Share(memory="2Gi", cores=20))) == shape(allocated)


def test_tenants_show_under_their_pod(machine, node):
    (port,) = free_ports(1)
    node.start_driver(f"--metrics-bind-address=127.0.0.1:{port}")
    node.puppet(node.prepare("trainer")).open()
    assert f"{node.namespace}/trainer/main" in machine.aliquot("ps").stdout

    def scrape():
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()

    limit = r'hami_vgpu_memory_limit_bytes{.*pod="trainer".*} (\S+)'
    assert float(wait_until(lambda: re.search(limit, scrape()), "the tenant's series")[1]) == GiB
    assert 'aliquot_dra_prepares_total{result="prepared"} 1' in scrape()
    assert "aliquot_dra_serving 1" in scrape()


def test_a_whole_claim_is_one_grant_in_which_requests_add_up(machine, node):
    shares = Share("a", "1Gi", 10, 1), Share("a", "1Gi", 10), Share("b/small", "1500M", 5, 1)
    container = node.start_driver().prepare("trainer", *shares)
    assert cards_in(container) == [(machine.uuid(1), 1024 + 1431, 15), (machine.uuid(0), 1024, 10)]
    assert node.puppet(container).open()("cuDeviceGetCount ?") == 2


def test_containers_that_name_different_requests_get_a_grant_each(machine, node):
    shares = Share("a", "2Gi"), Share("b/small", "3Gi"), Share("spare", "4Gi")
    claim = node.start_driver().claim("gpu", *shares)
    node.pod("trainer", fetch=["gpu/a"], first=["gpu/a"], second=["gpu/b"], init=["fetch"])
    devices = node.manager.prepare(claim)
    for request, size in (("a", 2048), ("b", 3072), ("spare", 4096)):
        assert cards_in(node.container(devices, request)) == [(machine.uuid(0), size, 0)]
    labels = re.findall(r"/trainer/(\S+)", machine.aliquot("ps").stdout)
    assert sorted(labels) == ["first", "gpu.spare", "second"]


def test_pods_that_share_a_claim_share_its_budget_beyond_the_first_ones_end(machine, node):
    container = node.start_driver().prepare("first", Share(memory="4Gi"))
    node.pod("second", "first")
    first, second = node.puppet(container).open(), node.puppet(container).open()
    first.alloc(2 * GiB)
    assert not second.can_alloc(2 * GiB)
    first.process.kill()
    node.api.delete(f"{node.pods}/first")
    wait_until(lambda: "/second/main" in machine.aliquot("ps").stdout, "the other pod's name")
    assert second.can_alloc(2 * GiB) and not node.puppet(container).open().can_alloc(4 * GiB)


def test_a_container_may_have_only_one_claim_with_cards(node):
    node.start_driver()
    one, two, own = node.claim("one"), node.claim("two"), node.claim("own")
    node.claim("network", Share(more={"driver": "net.example.com"}))
    node.pod("trainer", both=["one", "two"], plain=["own", "network"])
    for_one, for_two, for_own = node.manager.prepare_all(one, two, own)
    assert "trainer/both also has cards from the claim two" in for_one
    assert "put all its requests in one claim" in for_two
    assert len(cards_in(node.container(for_own))) == len(node.tenants()) == 1


def test_a_pod_that_joins_prepared_claims_wrongly_stays_limited_and_is_told(node):
    one = node.start_driver().prepare("one", Share(memory="2Gi"))
    two = node.prepare("two", Share("a", "1Gi"), Share("b", "2Gi"))
    node.pod("late", both=["one", "two"], part=["two/a"])
    for message in ("gets only one of them", "part shares one grant for the requests a, b of two"):
        wait_until(lambda text=message: text in node.events("late"), "an event")
    puppet = node.puppet(apply(node.specs, one.cdi_devices + two.cdi_devices)).open()
    assert puppet.total() == 3 * GiB and not puppet.can_alloc(3 * GiB)


def test_claims_that_cannot_be_followed_are_refused_and_leave_nothing(node):
    node.start_driver()
    two = [Share("a"), Share("b")]
    cases = [
        ("kube-scheduler needs the feature gate", [Share(memory=None)], []),
        ("memory: must be more than 0", [Share(memory="0")], []),
        ("cores: must be from 0 to 100", [Share(cores=101)], []),
        ("allocated on another node, far", [Share(more={"pool": "far"})], []),
        ("gpu-9 is not a card that this node offers", [Share(more={"device": "gpu-9"})], []),
        ("the claim, memory: is unknown; use priority or policy", [], [parameters(memory="1Gi")]),
        ("its class, policy: must be force", [], [parameters(source="FromClass", policy="hard")]),
        ("priority: ", [], [parameters(priority=-1)]),
        ("kind: must be SliceParameters", [], [parameters(kind="GpuConfig")]),
        ("disable, which is looser than the administrator's", [], [parameters(policy="disable")]),
        ("a, b, which differ in priority or policy", two, [parameters("a", priority=0)]),
        (
            "borrow, which is looser than the administrator's, force",
            [],
            [parameters(policy="borrow"), parameters(source="FromClass", policy="force")],
        ),
    ]
    for number, (message, shares, config) in enumerate(cases):
        with pytest.raises(Refused, match=message):
            node.prepare(f"case-{number}", *shares, config=config)

    claim = node.claim("gpu", *two)
    with pytest.raises(Refused, match="no pod on this node has it"):
        node.manager.prepare(claim)
    for message, pod in (
        ("must use the same ones, or none in common", {"whole": ["gpu"], "part": ["gpu/a"]}),
        ("would replace its grant", {"main": ["gpu"], "mounts": ["/etc//aliquot/grant"]}),
        ("would replace its grant", {"main": ["gpu"], "message_path": "/etc/aliquot/grant"}),
    ):
        node.pod("trainer", **pod)
        with pytest.raises(Refused, match=message):
            node.manager.prepare(claim)
        node.api.delete(f"{node.pods}/trainer")
    for uid, message in (("../lock", "is no UID"), ("1234", "another claim has taken its name")):
        with pytest.raises(Refused, match=message):
            node.manager.prepare({"metadata": claim["metadata"] | {"uid": uid}})
    assert node.leftovers() == []


def test_parameters_choose_the_policy_and_the_priority(node):
    assert terms_of(node.start_driver().prepare("plain")) == ["borrow", "1"]
    config = [
        parameters(source="FromClass", policy="disable", priority=7),
        parameters("a/big", apiVersion="gpu.aliquot.io/v1", kind="SliceParameters", priority=0),
        parameters("a", policy="force"),
        parameters(driver="net.example.com", speed="high"),
    ]
    claim = node.claim("gpu", Share("a/big"), Share("b"), config=config)
    node.pod("trainer", first=["gpu/a"], second=["gpu/b"])
    devices = node.manager.prepare(claim)
    assert terms_of(node.container(devices, "a")) == ["force", "0"]
    assert terms_of(node.container(devices, "b")) == ["disable", "7"]

    node.stop()
    node.start_driver("--allow-disable-control", gpuCorePolicy="force")
    assert terms_of(node.prepare("strict")) == ["force", "1"]
    assert terms_of(node.prepare("free", config=[parameters(policy="disable")])) == ["disable", "1"]


@pytest.mark.parametrize(
    "first, second, message",
    [
        (Share(memory="20Gi"), Share(memory="4097Mi"), "24576 MiB, other claims hold 20480"),
        (Share(cores=70), Share(cores=31), "100 percent of compute, other claims hold 70"),
    ],
)
def test_a_card_is_never_overbooked(node, first, second, message):
    node.start_driver().prepare("first", first)
    with pytest.raises(Refused, match=f"would be overbooked: of its {message}"):
        node.prepare("second", second)
    node.prepare("elsewhere", second._replace(card=1))
    node.manager.unprepare(node.claim_named("first"))
    assert cdi_names(node.manager.prepare(node.claim_named("second")))


def test_admin_access_sees_a_full_card_and_books_nothing(node):
    label = {"resource.kubernetes.io/admin-access": "true"}
    node.api.patch(f"/api/v1/namespaces/{node.namespace}", {"metadata": {"labels": label}})
    admin = Share("watch", more={"adminAccess": True})
    node.start_driver().prepare("before", admin)
    node.prepare("tenant", Share(memory="24Gi", cores=100))
    container = node.prepare("after", admin)
    assert LIBRARY not in container.mounts and len(node.tenants()) == 1
    assert node.puppet(container).open().total() > 23 * GiB
    with pytest.raises(Refused, match="differ in adminAccess"):
        node.prepare("mixed", admin, Share(card=1))


def test_an_unenforced_namespace_gets_cards_with_no_limit_and_is_booked(node):
    node.start_driver(f"--unenforced-namespaces={node.namespace}")
    assert LIBRARY not in node.prepare("first", Share(memory="24Gi")).mounts
    with pytest.raises(Refused, match="would be overbooked"):
        node.prepare("second")
