"""Prepared claims through restarts and reboots, and a node that changes its way of offering."""

import json
import shutil
import time
from pathlib import Path

import grpc
import pytest
from agent.dra.kubelet import Refused, apply
from agent.dra.node import Share
from agent.plugin.node import LIBRARY, Container
from harness import BUILD, GiB, wait_until
from harness.relay import Relay

BOTH = ("--device-plugin", "--dra")


def prepare_again(node, name):
    return node.container(node.manager.prepare(node.claim_named(name)))


def test_preparing_again_changes_nothing_even_after_an_upgrade(machine, node):
    container = node.start_driver().prepare("trainer", Share(memory="4Gi"))
    node.puppet(container).open().alloc(2 * GiB)
    assert prepare_again(node, "trainer") == container
    node.agent.kill()
    newer = machine.folder / "newer.so"
    newer.write_bytes(BUILD.library.read_bytes() + b"newer")
    node.start_driver(f"--library={newer}")
    assert prepare_again(node, "trainer") == container
    assert Path(container.mounts[LIBRARY].source).read_bytes() == BUILD.library.read_bytes()
    assert not node.puppet(container).open().can_alloc(2 * GiB)


def test_unpreparing_leaves_nothing_and_can_be_repeated(node):
    node.start_driver().prepare("trainer")
    assert len(node.leftovers()) == 3
    for _ in range(2):
        node.manager.unprepare(node.claim_named("trainer"))
        assert node.leftovers() == []


def test_a_claim_keeps_its_room_while_a_process_is_left(node):
    puppet = node.start_driver().puppet(node.prepare("first", Share(memory="20Gi"))).open()
    node.api.delete(f"{node.pods}/first")
    node.manager.unprepare(node.claim_named("first"))
    with pytest.raises(Refused, match="would be overbooked"):
        node.prepare("second", Share(memory="20Gi"))
    puppet.process.kill()
    wait_until(lambda: not node.leftovers(), "the claim to go")
    prepare_again(node, "second")


def test_a_new_allocation_or_a_new_claim_of_the_name_replaces_the_old(node):
    node.start_driver().prepare("trainer", Share(memory="20Gi"))
    node.allocate("trainer")
    node.allocate("trainer", Share(memory="21Gi"))
    assert prepare_again(node, "trainer").env["CUDA_DEVICE_MEMORY_LIMIT_0"] == "21504m"
    node.api.delete(f"{node.claims}/trainer")
    node.claim("trainer", Share(memory="22Gi"))
    assert prepare_again(node, "trainer").env["CUDA_DEVICE_MEMORY_LIMIT_0"] == "22528m"
    assert len(node.leftovers()) == 3


def test_after_a_reboot_the_same_names_lead_to_the_same_limits(node):
    container = node.start_driver().prepare("trainer", Share(memory="4Gi"))
    node.reboot()
    shutil.rmtree(node.specs)
    node.start_driver()
    assert node.puppet(apply(node.specs, container.cdi_devices)).open().total() == 4 * GiB
    assert prepare_again(node, "trainer") == container


def test_claims_whose_pods_ended_while_the_agent_was_away_are_cleared(node):
    node.start_driver().prepare("stays")
    kept = node.leftovers()
    node.prepare("deleted")
    node.prepare("finished")
    node.agent.kill()
    node.api.delete(f"{node.pods}/deleted")
    node.set_phase("finished", "Succeeded")
    node.start_driver()
    wait_until(lambda: node.leftovers() == kept, "the ended pods' claims to go")


def test_pods_are_listed_ever_less_often_while_that_fails(node):
    with Relay(node.api) as relay:
        node.start_driver(f"--kubeconfig={relay.kubeconfig}").prepare("trainer")
        wait_until(lambda: any(each.path.startswith("/api/v1/pods?") for each in [*relay.watches]))
        relay.refusal = 403  # The watches go on.
        relay.requests.clear()
        node.api.delete(f"{node.pods}/trainer")
        node.wait_for_log("cannot tidy up the claims")
        first_seen = {}

        def has_skipped_a_round():
            """The driver looks at its claims every second."""
            lists = relay.requests.count(("GET", "/api/v1/pods"))
            return time.monotonic() - first_seen.setdefault(lists, time.monotonic()) > 1.5

        wait_until(has_skipped_a_round, "a pause between two lists")
        assert node.leftovers()
        relay.refusal = None
        wait_until(lambda: not node.leftovers(), "the claim to go")


@pytest.mark.parametrize("point", ["folder-drafted", "claim-stored"])
def test_a_crash_in_the_middle_is_made_good_by_the_next_call(node, point):
    node.start_driver(env={"ALIQUOT_CRASH_AT": point})
    with pytest.raises(grpc.RpcError):
        node.prepare("trainer", Share(memory="20Gi"))
    node.agent.wait()
    node.start_driver()
    assert node.puppet(prepare_again(node, "trainer")).open().total() == 20 * GiB


def test_a_damaged_record_is_logged_and_can_be_unprepared(node):
    node.start_driver().prepare("trainer")
    node.agent.kill()
    (record,) = (node.state / "claims").iterdir()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 2}))
    node.start_driver().wait_for_log(f"cannot use {record}: version: is not 1")
    assert len(node.leftovers()) == 3
    node.manager.unprepare(node.claim_named("trainer"))
    assert node.leftovers() == []


def test_a_card_passes_to_dra_when_its_last_pod_of_the_device_plugin_ends(machine, node):
    old = node.start(*BOTH).admit("old", memory=4096, cards=[1])
    node.agent.kill()
    config = {"nodeconfig": [{"name": node.name, "offerthrough": "dra"}]}
    (machine.folder / "config.json").write_text(json.dumps(config))
    shutil.rmtree(machine.runtime)
    node.start_driver(*BOTH, "--offer-through=device-plugin").wait_for_cards(0)
    assert node.annotations() == {} and node.kubelet.registrations == 1
    with pytest.raises(Refused, match=f"still held by {node.namespace}/old through the device"):
        node.prepare("new", Share(card=1))
    puppet = node.puppet(old).open()
    assert puppet.total() == 4 * GiB
    puppet.process.kill()
    node.api.delete(f"{node.pods}/old")
    node.wait_for_cards(0, 1)
    assert prepare_again(node, "new").env["CUDA_DEVICE_MEMORY_LIMIT_0"] == "1024m"


def test_a_card_passes_to_dra_when_the_last_pod_of_another_plugin_ends(machine, node):
    """HAMi's leaves no record. An annotation alone, which anybody may write here, holds nothing."""
    node.kubelet.resource = "nvidia.com/gpu"
    old = node.bind("old", Container(cards=[machine.uuid(1)]))
    node.kubelet.note(old, "main", [])
    node.bind("pretender", Container(cards=[machine.uuid(0)]))
    node.start_driver().wait_for_cards(0)
    with pytest.raises(Refused, match=f"still held by {node.namespace}/old through the device"):
        node.prepare("new", Share(card=1))
    node.api.delete(f"{node.pods}/old")
    node.wait_for_cards(0, 1)


def test_the_device_plugin_takes_over_when_the_last_claim_is_unprepared(node):
    container = node.start_driver().prepare("old")
    node.stop()
    node.launch(*BOTH)
    node.manager.register()
    node.wait_for_state("waiting", "pods that hold its cards through DRA")
    wait_until(lambda: node.slice() is None, "the slice to go")
    assert prepare_again(node, "old") == container
    with pytest.raises(Refused, match="now offers its cards through the device plugin"):
        node.prepare("late", Share(card=1))
    assert node.kubelet.registrations == 0
    node.manager.unprepare(node.claim_named("old"))
    node.wait_for_registration(0)
    node.admit("new", memory=24576)


def test_without_the_driver_the_device_plugin_waits_for_the_claims_pods(node):
    node.start_driver().prepare("old")
    node.stop()
    node.launch("--device-plugin")
    node.wait_for_state("waiting", "pods that hold its cards through DRA")
    assert not node.manager.socket.exists()
    node.api.delete(f"{node.pods}/old")
    node.wait_for_registration(0)
    assert node.leftovers() == []
