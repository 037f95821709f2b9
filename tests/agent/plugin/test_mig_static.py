"""Cards that the administrator has split."""

import pytest
from agent.plugin.kubelet import Rejected
from agent.plugin.mig_node import KubeletOfMany
from agent.plugin.node import LIBRARY
from harness import MiB, wait_until


@pytest.fixture
def node(mig_node):
    KubeletOfMany.take_over(mig_node)
    return mig_node


def test_none_leaves_a_split_card_alone(node):
    instances = node.admin.split(0, ("3g.20gb", 0))
    assert [card["index"] for card in node.start().cards()] == [1, 2]
    node.wait_for_log("it is in MIG mode; choose its mode, or a --mig-strategy")
    assert node.admin.instances(0) == instances and not node.kubelet.mixed


def test_single_offers_each_device_as_a_card_for_one_container(node):
    first, second = instances = node.admin.split(0, ("3g.20gb", 0), ("3g.20gb", 4))
    node.start("--mig-strategy=single")
    assert sorted(node.kubelet.devices) == [first.uuid, second.uuid]
    kind = "NVIDIA-Aliquot Simulated A100-SXM4-40GB MIG 3g.20gb"
    assert [(card["id"], card["count"], card["devmem"], card["type"]) for card in node.cards()] == [
        (each.uuid, 1, 19968, kind) for each in instances
    ]
    node.wait_for_log("a node that has MIG devices offers no other cards")

    allocation = node.admit("pod", cards=(1,))
    assert allocation.ids == [second.uuid]
    assert allocation.env == {"NVIDIA_VISIBLE_DEVICES": second.uuid}
    assert LIBRARY not in allocation.mounts
    assert node.puppet(allocation).open().total() == 19968 * MiB
    with pytest.raises(Rejected, match="would be overbooked: of its 1 slots"):
        node.admit("another", cards=(1,))
    node.set_phase("pod", "Succeeded")
    wait_until(lambda: not node.records(), "the record to go")
    assert node.admin.instances(0) == instances


def test_mixed_offers_a_resource_for_each_profile_beside_other_cards(node):
    large, small, media = node.admin.split(1, ("3g.20gb", 0), ("1g.5gb", 4), ("1g.5gb+me", 5))
    node.start_dynamic("--mig-strategy=mixed")
    assert [card["mode"] for card in node.cards()] == ["mig", "hami-core"]
    offers = {
        "nvidia.com/mig-3g.20gb": [large.uuid],
        "nvidia.com/mig-1g.5gb": [small.uuid],
        "nvidia.com/mig-1g.5gb.me": [media.uuid],
    }
    wait_until(lambda: node.kubelet.offers() == offers, "the three resources")

    follower = node.kubelet.mixed["nvidia.com/mig-1g.5gb"]
    allocation = follower.allocate([small.uuid])
    assert allocation.env == {"NVIDIA_VISIBLE_DEVICES": small.uuid}
    assert node.puppet(allocation).open().total() == 4864 * MiB
    with pytest.raises(Rejected, match="is not a device of nvidia.com/mig-1g.5gb"):
        follower.allocate([large.uuid])

    node.set_conditions("card 1 xid 79")
    wait_until(lambda: not follower.devices[small.uuid].healthy, "its card's fault to show")
    node.wait_for_log("is unhealthy")
    assert node.admin.instances(1) == [large, small, media]


def test_a_node_with_only_mixed_devices_serves(machine, node):
    machine.simulate("1xA100")
    (instance,) = node.admin.split(0, ("7g.40gb", 0))
    node.launch("--mig-strategy=mixed")
    node.wait_for_state("serving")
    offers = {"nvidia.com/mig-7g.40gb": [instance.uuid]}
    wait_until(lambda: node.kubelet.offers() == offers, "the resource")
    assert node.cards() == []


def test_a_card_that_becomes_dynamic_keeps_what_mixed_pods_may_hold(node):
    node.admin.split(0, ("3g.20gb", 0), ("1g.5gb", 6))
    container = {"name": "main", "image": "none"}
    container["resources"] = {"limits": {"nvidia.com/mig-3g.20gb": 1}}
    spec = {"nodeName": node.name, "containers": [container]}
    node.api.create(node.pods, {"metadata": {"name": "idle"}, "spec": spec})
    node.start_dynamic()
    node.wait_for_places(("3g.20gb", 0))
    node.wait_for_log("is not ours and may be in use, so its place is not offered")
