"""What the agent finds out about the cards."""

import json

import pytest
from agent.cards.rig import Rig, set_conditions, write
from harness import GiB, MiB, wait_until

pytestmark = pytest.mark.sim_only

SCORES = {"ENABLE_TOPOLOGY_SCORE": "true"}


def scores(machine, snapshot):
    index = {machine.uuid(card): card for card in range(len(snapshot["cards"]))}
    return {
        (index[row["uuid"]], index[other]): score
        for row in snapshot["links"]
        for other, score in row["score"].items()
    }


def both_ways(first, second, trait, value):
    return [f"card {first} {trait} {second} {value}", f"card {second} {trait} {first} {value}"]


def test_cards_are_registered_as_hami_does(machine):
    set_conditions(machine, "card 1 numa 1")
    common = {"count": 10, "devmem": 24576, "devcore": 100, "mode": "hami-core", "health": True}
    common["type"] = "NVIDIA-Aliquot Simulated GPU"
    rig = Rig(machine)
    assert rig.offers() == [
        {"id": machine.uuid(0), **common},
        {"id": machine.uuid(1), "index": 1, "numa": 1, **common},
    ]
    snapshot = rig.ready()
    assert [card["nodes"] for card in snapshot["cards"]] == [["/dev/nvidia0"], ["/dev/nvidia1"]]
    assert snapshot["links"] == []


def test_the_kernels_word_on_numa_wins_and_minus_one_is_unknown(machine):
    set_conditions(machine, "card 0 numa 1", "card 1 numa 1")
    bus = machine.folder / "system/sys/bus/pci/devices"
    write(bus / "0000:10:00.0/numa_node", "3\n")
    write(bus / "0000:11:00.0/numa_node", "-1\n")
    assert [card["numa"] for card in Rig(machine).ready()["cards"]] == [3, None]


def test_a_card_that_lacks_every_optional_query_is_offered(machine):
    queries = ("reserved", "pci", "minor", "topology", "events", "video")
    set_conditions(machine, *(f"card 0 unsupported {query}" for query in queries))
    write(machine.folder / "system/dev/dxg", "")
    rig = Rig(machine, SCORES)
    rig.health_becomes(True, True)
    card = rig.ready()["cards"][0]
    assert (card["numa"], card["pci"], card["nodes"]) == (None, "", ["/dev/dxg"])
    assert set(scores(machine, rig.ready()).values()) == {0}
    assert rig.process.stderr.count("cannot report Xids") == 1
    usage = rig.ask("measure 20")[machine.uuid(0)]
    assert (usage["reserved"], usage["encoder"], usage["celsius"]) == (None, None, 30)


def test_a_card_with_unified_memory_is_skipped_or_takes_the_fallback(machine):
    set_conditions(machine, "card 0 unsupported memory")
    rig = Rig(machine)
    assert [offer["id"] for offer in rig.offers()] == [machine.uuid(1)]
    rig.logs(f"card 0 ({machine.uuid(0)}) is not offered: it does not report its memory; set pre")

    config = write(machine.folder / "config", "nvidia: {preConfiguredDeviceMemory: 8000}")
    assert [offer["devmem"] for offer in Rig(machine, config=config).offers()] == [8000, 24576]


@pytest.mark.parametrize(("trait", "words"), [("mig", "MIG mode"), ("lost", "fallen off the bus")])
def test_a_card_that_cannot_be_shared_is_skipped_until_it_can(machine, trait, words):
    set_conditions(machine, f"card 0 {trait}")
    rig = Rig(machine)
    assert [offer["id"] for offer in rig.offers()] == [machine.uuid(1)]
    assert words in rig.ready()["skipped"][0]
    set_conditions(machine)
    rig.health_becomes(True, True)
    assert rig.ready()["skipped"] == []


def test_each_pci_path_has_hamis_score(machine):
    machine.simulate("7x8GiB")
    paths = {"system": 10, "cpu": 20, "bridge": 30, "switches": 40, "switch": 50, "board": 60}
    lines = [both_ways(0, card, "pci", path) for card, path in enumerate(paths, 1)]
    set_conditions(machine, *sum(lines, []))
    found = scores(machine, Rig(machine, SCORES).ready())
    assert [found[0, card] for card in range(1, 7)] == list(paths.values())


def test_nvlinks_add_100_each_and_a_switch_gives_the_smaller_count(machine):
    machine.simulate("4x8GiB")
    switched = ["card 2 nvlink switch 18", "card 3 nvlink switch 12"]
    set_conditions(machine, *both_ways(0, 1, "nvlink", 2), *switched)
    found = scores(machine, Rig(machine, SCORES).ready())
    assert (found[0, 1], found[2, 3], found[0, 2]) == (250, 1250, 50)
    assert all(found[second, first] == score for (first, second), score in found.items())


def test_an_asymmetric_pair_scores_0_until_its_links_come_up(machine):
    set_conditions(machine, "card 0 nvlink 1 4")
    rig = Rig(machine, SCORES)
    assert scores(machine, rig.ready()) == {(0, 1): 0, (1, 0): 0}
    rig.logs("scores 450 one way and 50 the other")
    set_conditions(machine, *both_ways(0, 1, "nvlink", 4))
    rig.until(lambda snapshot: scores(machine, snapshot) == {(0, 1): 450, (1, 0): 450})


def test_a_hidden_card_shows_nowhere_even_when_it_fails(machine):
    machine.simulate("3x8GiB")
    entry = {"name": "gpu-1", "filterdevices": {"uuid": [machine.uuid(0).upper()], "index": [2]}}
    config = write(machine.folder / "config.json", json.dumps({"nodeconfig": [entry]}))
    rig = Rig(machine, SCORES, node_config=config)
    assert [offer["id"] for offer in rig.offers()] == [machine.uuid(1)]
    assert rig.ready()["links"] == [{"uuid": machine.uuid(1), "score": {}}]
    set_conditions(machine, "card 0 lost", "card 2 lost", "card 1 remap-failed")
    rig.health_becomes(False)
    assert rig.ready()["skipped"] == []


def test_only_strangers_memory_is_unmanaged(machine):
    tenant, stranger = machine.puppet().open(), machine.puppet().open()
    tenant.alloc(8 * GiB)
    stranger.alloc(GiB)
    rig = Rig(machine, tenant=tenant.pid)
    rig.until(lambda snapshot: [card["unmanaged"] for card in snapshot["cards"]] == [1664, 0])
    stranger.kill()
    rig.until(lambda snapshot: snapshot["cards"][0]["unmanaged"] == 0)


def test_usage_is_given_by_card_and_by_process(machine):
    set_conditions(machine, "card 0 video 30 40")
    first, second = machine.puppet().open(), machine.puppet().open()
    first.alloc(GiB)
    rig = Rig(machine)
    rig.ready()
    usage = rig.ask("measure 20")
    card, idle = usage[machine.uuid(0)], usage[machine.uuid(1)]
    assert (card["used"], card["encoder"], card["decoder"]) == (machine.used(), 30, 40)
    assert card["processes"] == {
        str(first.pid): [GiB + 518 * MiB, 30, 40],
        str(second.pid): [518 * MiB, 0, 0],
    }
    assert (idle["used"], idle["busy"], idle["milliwatts"], idle["processes"]) == (0, 0, 75000, {})
    second.busy()
    wait_until(lambda: rig.ask("measure 20")[machine.uuid(0)]["busy"] > 0, "a busy card")


def test_more_processes_than_the_first_buffer_holds_are_all_listed(machine):
    machine.simulate(context="2MiB")
    pids = {str(machine.puppet().open().pid) for _ in range(70)}
    rig = Rig(machine)
    rig.ready()
    assert set(rig.ask("measure 20")[machine.uuid(0)]["processes"]) == pids
