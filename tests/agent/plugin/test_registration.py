"""The plugin's life with the kubelet: what it offers, when, and how it leaves."""

import http.client
import json
import signal
import socket
import time

import pytest
from agent.plugin.kubelet import Device, Rejected
from agent.plugin.node import Container
from harness import TIMEOUT, wait_until
from harness.kubernetes import free_ports


@pytest.fixture
def port():
    return free_ports(1)[0]


def probe(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    connection.request("GET", path)
    answer = connection.getresponse()
    return answer.status, answer.read().decode().strip()


def healthy_cards(node):
    return {name[:40] for name, device in node.kubelet.devices.items() if device.healthy}


def listen(path):
    rival = socket.socket(socket.AF_UNIX)
    rival.bind(str(path))
    rival.listen()
    return rival


@pytest.mark.parametrize(("hints", "numa"), [(False, [[], [], []]), (True, [[0], [1], []])])
def test_each_card_is_offered_once_for_each_slot(machine, node, hints, numa):
    machine.simulate("3x24GiB")
    node.set_conditions("card 0 numa 0", "card 1 numa 1")
    node.start(deviceSplitCount=4, enableNumaTopology=hints)
    assert node.kubelet.resource == "nvidia.com/gpu"
    assert node.kubelet.devices == {
        f"{machine.uuid(card)}-{slot}": Device(True, numa[card])
        for card in range(3)
        for slot in range(4)
    }


def test_many_large_cards_fit_the_kubelets_message(machine, node):
    machine.simulate("16x288GiB")
    node.set_conditions(*(f"card {card} numa {card // 2}" for card in range(16)))
    node.start(deviceSplitCount=1000, enableNumaTopology=True)
    assert len(node.kubelet.devices) == 16_000
    assert node.admit("pod", memory=288 << 10, cards=[15]).ids == [f"{node.uuid(15)}-0"]


def test_a_faulty_card_is_withdrawn_and_takes_no_pod(node):
    node.start().set_conditions("card 1 xid 79", "card 1 lost")
    wait_until(lambda: healthy_cards(node) == {node.uuid(0)}, "the card to be withdrawn")
    assert len(node.kubelet.devices) == 20
    with pytest.raises(Rejected, match=f"{node.uuid(1)} is not healthy: .+"):
        node.admit("pod", cards=[1])


def test_a_card_that_cannot_report_its_memory_is_skipped_or_gets_the_fallback(node):
    node.set_conditions("card 1 unsupported memory")
    assert len(node.start().kubelet.devices) == 10
    node.agent.kill()
    assert len(node.start(preConfiguredDeviceMemory=4096).kubelet.devices) == 20
    node.admit("pod", memory=4096, cards=[1])


def test_the_plugin_registers_again_each_time_the_kubelet_restarts(node):
    node.start().admit("before", memory=24000)
    for restarts in (1, 2):
        node.kubelet.stop()
        node.wait_for_state("waiting", "kubelet")
        node.kubelet.start()
        node.wait_for_registration(restarts)
    with pytest.raises(Rejected, match="other pods hold 24000"):
        node.admit("after")


def test_the_plugin_registers_again_when_the_kubelet_only_hangs_up(node):
    node.start().kubelet.hang_up()
    node.wait_for_registration(1)
    node.admit("pod")


def test_a_driver_that_comes_late_is_named_and_waited_for(node, port):
    node.set_conditions("no-driver")
    node.launch(f"--health-bind=127.0.0.1:{port}")
    node.wait_for_state("waiting", "kernel module")
    wait_until(lambda: "kernel module" in probe(port, "/readyz")[1], "the cause")
    assert (probe(port, "/healthz")[0], probe(port, "/readyz")[0]) == (200, 503)
    assert node.kubelet.registrations == 0
    node.set_conditions()
    node.wait_for_registration(0)
    assert probe(port, "/readyz") == (200, "ok")


def test_the_node_takes_no_pods_while_its_driver_is_replaced(node):
    node.start().admit("before", memory=24000)
    node.release_driver()
    wait_until(lambda: healthy_cards(node) == set(), "the cards to be withdrawn")
    node.release_driver(False)
    wait_until(lambda: len(healthy_cards(node)) == 2, "the cards to return")
    with pytest.raises(Rejected, match="other pods hold 24000"):
        node.admit("after")


def test_the_stock_plugin_is_reported_and_not_fought(node):
    stock = node.kubelet.plugins / "nvidia-gpu.sock"
    with listen(stock):
        node.launch()
        node.wait_for_state("waiting", f"another device plugin offers nvidia.com/gpu at {stock}")
        events = f"/api/v1/events?fieldSelector=involvedObject.name={node.name}"
        wait_until(lambda: "DevicePluginClash" in json.dumps(node.api.get(events)), "an event")
        assert node.kubelet.registrations == 0
    node.wait_for_registration(0)  # Though its socket is still there.

    stock.unlink()
    with listen(stock):
        node.wait_for_state("waiting", "another device plugin")
        assert node.kubelet.registrations == 1
    node.wait_for_registration(1)
    node.admit("pod")


def test_a_plugin_for_another_resource_is_no_clash(node):
    with listen(node.kubelet.plugins / "nvidia-gpu.sock"):
        node.start(resourceCountName="nvidia.com/vgpu").admit("pod")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_pods_on_their_way_are_served_before_the_agent_stops(node, port, ending):
    flags = (f"--health-bind=127.0.0.1:{port}", "--drain-timeout=300")
    node.start(*flags, under=["env", "--default-signal"])
    pod = node.bind("late", Container("first"), Container("second"))
    node.agent.signal(ending)
    node.wait_for_state("draining")
    assert probe(port, "/readyz") == (503, "the agent is stopping")
    wait_until(lambda: "still to be served" in node.agent.stderr, "the agent to miss the pod")
    assert set(node.kubelet.admit(pod)) == {"first", "second"}
    assert node.agent.wait() == 0
    assert [path.name for path in node.kubelet.plugins.glob("*.sock")] == ["kubelet.sock"]
    assert len(node.tenants()) == 2


def test_draining_ends_at_its_timeout(node):
    node.start("--drain-timeout=2").bind("never-admitted")
    began = time.monotonic()
    node.stop()
    assert time.monotonic() - began >= 2
    assert "--drain-timeout is over" in node.agent.stderr


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--node-name=", "needs the node's name"),
        ("--state-dir=", "--state-dir needs a path"),
        ("--kubeconfig=missing", "missing"),
        ("--library=missing", "cannot read missing"),
        ("--drain-timeout=-1", "--drain-timeout"),
        ("--mig-strategy=both", "none, single or mixed"),
        ("--device-list-strategy=cdi-cri", "no device nodes for a CDI strategy"),
        ("--broker-socket=missing/other.sock", "broker.sock"),
        ("--health-bind=nonsense", "--health-bind"),
    ],
)
def test_a_wrong_flag_is_named(node, flag, cause):
    agent = node.launch(flag)
    assert agent.wait() in (1, 2)
    assert cause in agent.stderr
    assert node.kubelet.registrations == 0
