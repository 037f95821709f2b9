"""Cards whose mode is chosen, and the instances that the agent makes on them."""

import json
import re
import signal
import urllib.request

import pytest
from agent.plugin.kubelet import Rejected
from agent.plugin.node import LIBRARY, Container
from harness import MiB, wait_until
from harness.monitor import Scrape

SMALL, MEDIUM, LARGE = ("1g.5gb", 6), ("2g.10gb", 4), ("3g.20gb", 4)


def starts(card):
    return {
        profile["name"]: [place["start"] for place in profile["placements"]]
        for profile in card["migProfiles"]
    }


def scrape(node):
    port = re.search(r"metrics are served on port (\d+)", node.agent.stderr)[1]
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        return Scrape(answer.read().decode())


def test_whole_shared_and_mig_cards_mix_on_one_node(mig_node):
    node = mig_node
    node.configure(devicemodes={"mig": {"index": [0]}, "whole": {"index": [1]}})
    node.start(deviceMemoryScaling=2).wait_for_mig(0)
    assert [node.admin.is_on(card) for card in range(3)] == [True, False, False]
    assert [(card["mode"], card["count"], card["devmem"]) for card in node.cards()] == [
        ("mig", 7, 40960),
        ("hami-core", 1, 40960),
        ("hami-core", 10, 81920),
    ]
    assert [
        (each["name"], each["memoryMB"], each["core"], each["sliceCount"])
        for each in node.cards()[0]["migProfiles"]
    ] == [
        ("1g.5gb", 4864, 15, 1),
        ("1g.10gb", 9856, 15, 1),
        ("2g.10gb", 9856, 29, 2),
        ("3g.20gb", 19968, 43, 3),
        ("4g.20gb", 19968, 58, 4),
        ("7g.40gb", 40192, 100, 7),
    ]
    assert LIBRARY in node.admit("shared", cards=(2,)).mounts
    with pytest.raises(Rejected, match="is in MIG mode, but .* assigns no instance"):
        node.admit("no-instance", cards=(0,))


def test_a_node_in_mig_mode_offers_the_allowed_profiles_of_an_h100(machine, mig_node):
    machine.simulate("3xH100")
    mig_node.configure(
        operatingmode="mig", filterdevices={"index": [2]}, devicemodes={"hami-core": {"index": [1]}}
    )
    allowlist = [
        {"models": ["A100"], "profiles": ["1g.10gb"]},
        {"models": ["H200", "H100"], "profiles": ["1g.10gb+me", "1g.20gb", "3g.40gb", "9g.1gb"]},
    ]
    mig_node.start(migProfileAllowlist=allowlist).wait_for_mig(0)
    offered = {"1g.10gb+me": [6], "1g.20gb": [0, 2, 4, 6], "3g.40gb": [0, 4]}
    assert starts(mig_node.cards()[0]) == offered
    assert [mig_node.admin.is_on(card) for card in range(3)] == [True, False, False]


def test_cards_without_mig_stay_shared_on_a_node_in_mig_mode(machine, mig_node):
    machine.simulate("2x24GiB")
    mig_node.configure(operatingmode="mig", devicemodes={"mig": {"index": [1]}})
    (card,) = mig_node.start().cards()
    assert (card["mode"], card["health"]) == ("hami-core", True)
    mig_node.wait_for_log("devicemodes asks for MIG, which it lacks")


def test_an_instance_lives_as_long_as_its_pod(mig_node):
    node = mig_node
    flags = ["--metrics-bind-address=127.0.0.1:0", "--legacy-metrics", "--device-id-strategy=index"]
    node.start_dynamic(*flags)
    allocation = node.admit_instances("pod", MEDIUM)
    (instance,) = node.admin.instances(0)
    assert instance[:2] == MEDIUM
    assert allocation.env == {"NVIDIA_VISIBLE_DEVICES": instance.uuid}
    assert LIBRARY not in allocation.mounts and not node.tenants()
    puppet = node.puppet(allocation).open()
    assert puppet.total() == 9856 * MiB
    assert puppet.can_alloc(9000 * MiB) and not puppet.can_alloc(9856 * MiB)

    (record,) = (json.loads(path.read_text()) for path in node.records())
    assert (record["version"], record["instances"][0]["uuid"]) == (2, instance.uuid)
    shared = {"device_uuid": node.uuid(0), "mig_uuid": instance.uuid, "profile": "2g.10gb"}
    shared |= {"gpu_instance_id": str(instance.id), "compute_instance_id": "0", "zone": "vGPU"}
    owner = {"namespace": node.namespace, "pod": "pod", "container": "main", "vdevice_index": "0"}
    place = {"node": node.name, "device_index": "0", "placement_start": "4", "placement_size": "2"}
    series = scrape(node)
    assert series.find("hami_mig_device_info") == [(shared | owner, 1)]
    assert series.find("hami_node_gpu_mig_instance_info") == [(shared | place, 1)]
    assert series("MigInfo", podname="pod", instanceid=str(instance.id)) == 1
    assert series("nodeGPUMigInstance", migname=f"2g.10gb-{instance.id}") == 1

    node.set_phase("pod", "Succeeded")
    node.wait_for_log("has outlived its pod, and is still in use")
    assert node.admin.instances(0) == [instance] and puppet.can_alloc(MiB)
    puppet.kill()
    wait_until(lambda: not node.records(), "the record to go")
    assert node.admin.instances(0) == []
    assert not scrape(node).find("hami_mig_device_info")


def test_containers_get_several_instances_and_an_init_container_shares_them(mig_node):
    node = mig_node
    node.start_dynamic()
    given = node.kubelet.admit(node.bind_instances("pod", MEDIUM, SMALL, init=[MEDIUM]))
    medium, small = node.admin.instances(0)
    assert given["init"].env["NVIDIA_VISIBLE_DEVICES"] == medium.uuid
    assert given["main"].env["NVIDIA_VISIBLE_DEVICES"] == f"{medium.uuid},{small.uuid}"
    assert "destroyed" not in node.agent.stderr

    for name, place, problem in [
        ("overlapping", LARGE, "3g.20gb at 4 overlaps another instance"),
        ("same", SMALL, "1g.5gb at 6 overlaps another instance"),
        ("misplaced", ("2g.10gb", 1), "offers no instance 2g.10gb at 1"),
    ]:
        with pytest.raises(Rejected, match=problem):
            node.admit_instances(name, place)
        node.set_phase(name, "Failed")
    assert node.admin.instances(0) == [medium, small]


def test_a_new_pod_takes_the_place_of_an_instance_only_once_that_is_idle(mig_node):
    node = mig_node
    node.start_dynamic()
    node.admit_instances("old", MEDIUM)
    (old,) = node.admin.instances(0)
    straggler = node.occupy(old)
    node.set_phase("old", "Failed")
    with pytest.raises(Rejected, match="2g.10gb at 4 of .* is in the way, and still in use"):
        node.admit_instances("early", MEDIUM)
    node.set_phase("early", "Failed")
    assert straggler.can_alloc(MiB)
    straggler.kill()
    node.admit_instances("new", LARGE)
    wait_until(lambda: len(node.records()) == 1, "the old record to go")
    assert node.admin.places(0) == [LARGE]


def test_an_agent_killed_before_it_records_an_instance_leaves_none_behind(mig_node):
    node = mig_node
    node.start_dynamic(env={"ALIQUOT_CRASH_AT": "instance-made"})
    with pytest.raises(Rejected):
        node.admit_instances("unlucky", LARGE)
    assert node.agent.wait() == -signal.SIGKILL
    assert (node.admin.places(0), node.records()) == ([LARGE], [])
    node.set_phase("unlucky", "Failed")
    node.start()
    node.wait_for_places()


def test_what_the_agent_finds_is_adopted_cleared_or_left_to_its_user(mig_node):
    node = mig_node
    node.start_dynamic()
    node.admit_instances("ours", SMALL)
    node.agent.kill()
    node.kubelet.note(node.bind_instances("of-hami", MEDIUM), "main", [])
    node.admin.split(0, ("1g.5gb", 3), compute=False)
    busy, *_ = node.admin.split(0, ("1g.5gb", 0), ("1g.5gb", 1), MEDIUM)
    stranger = node.occupy(busy)

    node.start()
    node.wait_for_places(("1g.5gb", 0), MEDIUM, SMALL)
    wait_until(lambda: starts(node.cards()[0])["3g.20gb"] == [4], "the place to be withheld")
    assert starts(node.cards()[0])["1g.5gb"] == [1, 2, 3, 4, 5, 6]
    assert stranger.can_alloc(MiB)

    stranger.kill()
    node.set_phase("of-hami", "Succeeded")
    node.wait_for_places(SMALL)
    wait_until(lambda: starts(node.cards()[0])["3g.20gb"] == [0, 4], "the place to be offered")


def test_a_reboot_loses_mode_and_instances_and_the_agent_brings_them_back(machine, mig_node):
    node = mig_node
    node.start_dynamic()
    allocation = node.admit_instances("pod", LARGE)
    node.reboot()
    (machine.folder / "sim").unlink()
    assert not node.admin.is_on(0)
    node.start().wait_for_log("restored the instance 3g.20gb at 4")
    assert node.puppet(allocation).open().total() == 19968 * MiB


def test_a_card_keeps_its_mode_while_it_has_pods_or_processes(machine, mig_node):
    node = mig_node.start()
    node.admit("shared", cards=(0,))
    node.agent.kill()
    process = machine.puppet().open(1)
    node.set_conditions("card 2 no-reset")
    node.configure(operatingmode="mig")
    node.start()
    node.wait_for_log(f"{node.uuid(0)} keeps its mode while it has pods")
    node.wait_for_log(f"{node.uuid(1)} keeps its mode while it has processes")
    node.wait_for_log(f"{node.uuid(2)}: cannot switch MIG mode on: the card must be reset")
    wait_until(lambda: not any(card.get("health") for card in node.cards()), "the cards to close")
    assert not any(map(node.admin.is_on, range(3)))

    process.kill()
    node.set_phase("shared", "Succeeded")
    node.wait_for_mig(0)
    node.wait_for_mig(1)


def test_faulty_cards_keep_their_mode_and_do_not_hold_up_a_sound_one(mig_node):
    node = mig_node
    node.set_conditions("card 0 remap-failed", "card 2 lost")
    node.configure(operatingmode="mig")
    node.start().wait_for_mig(1)
    assert not node.admin.is_on(0) and not node.cards()[0].get("health")


def test_an_idle_pod_of_another_plugin_keeps_every_instance_and_mode(mig_node):
    node = mig_node
    node.admin.split(0, SMALL)
    unbooked = {"hami.io/vgpu-devices-allocated": None}
    notebook = Container(cards=(), limits={"nvidia.com/gpu": 1})
    node.bind("notebook", notebook, annotations=unbooked)
    node.configure(operatingmode="mig")
    node.start().wait_for_log(f"{node.uuid(1)} keeps its mode while it has pods")
    node.wait_for_log("is not ours and may be in use")
    assert (node.admin.places(0), node.admin.is_on(1)) == ([SMALL], False)


def test_mig_is_switched_off_only_for_a_named_card_without_instances(mig_node):
    node = mig_node
    node.admin.switch(0)
    node.admin.split(1, SMALL)
    node.admin.switch(2)
    node.configure(operatingmode="hami-core", devicemodes={"hami-core": {"index": [0, 1]}})
    node.start().wait_for_log("keeps its mode while it has instances")
    wait_until(lambda: node.kubelet.devices[f"{node.uuid(0)}-0"].healthy, "card 0 to be shared")
    assert [node.admin.is_on(card) for card in range(3)] == [False, True, True]
    assert node.admin.places(1) == [SMALL]
    assert [card.get("health", False) for card in node.cards()] == [True, False]
    assert LIBRARY in node.kubelet.admit(node.bind("pod", Container()))["main"].mounts
