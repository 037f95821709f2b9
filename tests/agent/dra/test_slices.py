"""What the driver offers, on a real API server."""

import json
import socket

import pytest
from agent.dra.kubelet import DRIVER, Refused
from agent.dra.node import Share, parameters
from harness import GiB, wait_until
from harness.kubernetes import ApiServer
from harness.pod_folders import Container


def generation(resource_slice):
    return resource_slice["spec"]["pool"]["generation"]


def test_each_card_is_a_device_that_claims_can_share(machine, node):
    node.set_conditions("card 1 numa 1")
    published = node.start_driver(deviceMemoryScaling=1.5, deviceCoreScaling=2).wait_for_cards(0, 1)
    (owner,) = published["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["uid"]) == ("Node", node.api.get(node.path)["metadata"]["uid"])
    spec = published["spec"]
    assert (spec["driver"], spec["nodeName"]) == (DRIVER, node.name)
    assert spec["pool"] == {"name": node.name, "generation": 1, "resourceSliceCount": 1}

    device = spec["devices"][1]
    assert device["allowMultipleAllocations"]
    memory = {"default": "36Gi", "validRange": {"min": "1Mi", "max": "36Gi", "step": "1Mi"}}
    cores = {"default": "0", "validRange": {"min": "0", "max": "100", "step": "1"}}
    assert device["capacity"] == {
        "memory": {"value": "36Gi", "requestPolicy": memory},
        "cores": {"value": "200", "requestPolicy": cores},
    }
    attributes = device["attributes"]
    assert attributes["uuid"] == {"string": machine.uuid(1)}
    assert attributes["index"] == attributes["numaNode"] == {"int": 1}
    driver = machine.observer("nvmlSystemGetDriverVersion", "?text 80")
    assert attributes["driverVersion"]["version"] == ".".join(
        str(int(n)) for n in driver.split(".")
    )
    name = machine.observer("nvmlDeviceGetName", machine.observer.nvml_device(), "?text 96")
    assert attributes["productName"]["string"].endswith(name)
    assert node.annotations() == {} and node.kubelet.registrations == 0


def test_a_restart_leaves_the_slice_alone_and_a_change_raises_its_generation(node):
    before = node.start_driver().slice()
    node.stop()
    assert not node.manager.socket.exists()
    assert node.start_driver().slice() == before
    node.stop()
    assert generation(node.start_driver(deviceMemoryScaling=2).slice()) == generation(before) + 1


def test_a_slice_that_is_deleted_or_changed_is_put_right(node):
    before = node.start_driver().slice()
    node.api.delete(node.slice_path)
    again = node.wait_for_cards(0, 1)
    assert generation(again) > generation(before)
    node.api.patch(node.slice_path, {"spec": {"devices": again["spec"]["devices"][:1]}})
    assert node.wait_for_cards(0, 1)["spec"]["devices"] == before["spec"]["devices"]


def test_the_card_with_the_most_room_comes_first(node):
    node.start_driver().prepare("large", Share(memory="12Gi"))
    node.wait_for_cards(1, 0)
    node.prepare("busy", Share(cores=60, card=1))
    node.wait_for_cards(0, 1)
    with pytest.raises(Refused):  # The scheduler still counts it.
        node.prepare("wrong", Share(memory="11Gi"), config=[parameters(priority="high")])
    node.wait_for_cards(1, 0)
    node.manager.unprepare(node.claim_named("wrong"))
    node.wait_for_cards(0, 1)


def test_nothing_is_offered_until_the_kubelet_accepts_the_driver(node):
    node.launch()
    node.manager.register(error="no such version")
    node.wait_for_log("taking no claims: the kubelet refused the driver: no such version")
    assert node.slice() is None
    node.manager.socket.unlink()
    node.manager.register()
    node.wait_for_cards(0, 1)


def test_a_faulty_card_is_withdrawn_and_takes_no_claim(node):
    node.start_driver().set_conditions("card 1 xid 79")
    node.wait_for_cards(0)
    with pytest.raises(Refused, match="is not healthy: .+"):
        node.prepare("late", Share(card=1))
    wait_until(lambda: node.machine.uuid(1) in node.events(node.name), "an event")


def test_the_cards_are_withdrawn_while_the_driver_is_released(node):
    node.start_driver()
    for value, cards in (("true", ()), (None, (0, 1))):
        node.api.patch(node.path, {"metadata": {"labels": {"aliquot.io/release-driver": value}}})
        node.wait_for_cards(*cards)


def offered(node, card):
    (device,) = (x for x in node.slice()["spec"]["devices"] if x["name"] == node.device(card))
    return device["capacity"]["memory"]["value"]


def test_memory_that_no_tenant_holds_is_not_offered(machine, node):
    machine.puppet().open().alloc(4 * GiB)
    tenant = node.start_driver().puppet(node.prepare("own", Share(memory="8Gi", card=1))).open()
    tenant.alloc(4 * GiB)
    node.stop()

    node.start_driver()
    wait_until(lambda: offered(node, 0) != "24Gi", "the stranger's memory to be missed")
    assert 19 * 1024 < int(offered(node, 0).removesuffix("Mi")) <= 20 * 1024
    assert offered(node, 1) == "24Gi"


def test_memory_of_a_pod_that_has_only_another_drivers_claim_is_not_offered(machine, node):
    uid = node.pod("networked", "nic")["metadata"]["uid"]
    # The agent tells a pod's processes by their control group or, as here, by their board.
    Container(machine, "team/networked/main", {0: (8 * GiB, 0)}, uid=uid).puppet().alloc(4 * GiB)
    node.start_driver()
    wait_until(lambda: offered(node, 0) != "24Gi", "its memory to be missed")
    assert 19 * 1024 < int(offered(node, 0).removesuffix("Mi")) <= 20 * 1024


def test_nothing_is_offered_beside_another_device_plugin(node):
    node.start_driver()
    with socket.socket(socket.AF_UNIX) as rival:
        rival.bind(str(node.kubelet.plugins / "nvidia-gpu.sock"))
        rival.listen()
        node.wait_for_cards()
        with pytest.raises(Refused, match="offered by another device plugin"):
            node.prepare("late", Share(card=1))
    node.wait_for_cards(0, 1)


def test_without_the_feature_gate_it_says_so_and_offers_nothing(node, tmp_path):
    with ApiServer(tmp_path, ["--feature-gates=DRAConsumableCapacity=false"]) as server:
        server.create("/api/v1/nodes", {"metadata": {"name": node.name}})
        node.launch(f"--kubeconfig={server.kubeconfig}")
        node.manager.register()
        node.wait_for_log("turn on the feature gate DRAConsumableCapacity")
        wait_until(lambda: "ResourceSliceFailed" in str(server.get("/api/v1/events")), "an event")
        assert server.find(node.slice_path) is None


@pytest.mark.parametrize(
    "flags, choice, message",
    [
        (["--offer-through=both"], "", '--offer-through "both" must be device-plugin or dra'),
        ([], "claims", 'offerthrough: "claims" must be device-plugin or dra'),
        ([], "device-plugin", "through device-plugin, which needs --device-plugin"),
        (["--device-plugin"], "DRA", "through dra, which needs --dra"),
    ],
)
def test_a_choice_that_cannot_be_followed_stops_the_agent(machine, node, flags, choice, message):
    config = {"nodeconfig": [{"name": node.name, "offerthrough": choice}]}
    (machine.folder / "config.json").write_text(json.dumps(config))
    done = machine.run(node.command(*flags))
    assert done.returncode != 0 and message in done.stderr
