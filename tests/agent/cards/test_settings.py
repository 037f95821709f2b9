"""device-config.yaml, config.json, and the flags and variables that go with them."""

import json

import pytest
from agent.cards.rig import Rig, refusal, write

pytestmark = pytest.mark.sim_only

DEVICE_CONFIG = """\
nvidia:
  resourceCountName: example.com/gpu
  resourceMemoryName: nvidia.com/gpumem
  overwriteEnv: false
  defaultGPUNum: 1
  deviceSplitCount: 4
  deviceMemoryScaling: 1.5
  deviceCoreScaling: 1.15
  gpuCorePolicy: force
  libCudaLogLevel: 2
  runtimeClassName: ""
  migProfileAllowlist:
    - models: ["A100"]
      profiles: ["1g.5gb"]
cambricon:
  resourceCountName: cambricon.com/vmlu
"""


def node_config(machine, *entries):
    return write(machine.folder / "config.json", json.dumps({"nodeconfig": entries}, indent=1))


def capacity(rig):
    offer = rig.offers()[0]
    return offer["count"], offer["devmem"], offer["devcore"]


@pytest.mark.parametrize(
    "saved",
    [
        DEVICE_CONFIG.encode(),
        DEVICE_CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        DEVICE_CONFIG.encode("utf-16"),
    ],
    ids=["plain", "windows", "utf-16"],
)
def test_hamis_device_config_applies(machine, saved):
    rig = Rig(machine, config=write(machine.folder / "config", saved))
    assert capacity(rig) == (4, 36864, 115)
    wanted = {"resource": "example.com/gpu", "policy": "force", "level": 2, "warnings": []}
    assert wanted.items() <= rig.ask("settings").items()


def test_a_nodes_entry_overrides_only_what_it_sets_and_only_there(machine):
    files = {
        "config": write(machine.folder / "config", DEVICE_CONFIG),
        "node_config": node_config(
            machine,
            {"name": "gpu-10", "devicesplitcount": "wrong", "operatingmode": "mig"},
            {"name": "gpu-1", "deviceSplitCount": 20, "devicememoryscaling": 0, "migstrategy": "x"},
            {
                "name": "gpu-1",
                "enablenumatopology": True,
                "filterdevices": {"uuid": [], "index": []},
            },
        ),
    }
    rig = Rig(machine, **files)
    assert capacity(rig) == (20, 36864, 115)
    assert {"numa": True, "warnings": []}.items() <= rig.ask("settings").items()
    assert capacity(Rig(machine, node="gpu-2", **files)) == (4, 36864, 115)


def test_an_absent_or_blank_node_config_is_none(machine):
    for path in (machine.folder / "absent", write(machine.folder / "blank", "\n")):
        assert capacity(Rig(machine, node_config=path)) == (10, 24576, 100)


def test_a_blank_device_config_is_refused_as_the_scheduler_does(machine):
    path = write(machine.folder / "blank", "# Nothing yet\n")
    assert "nvidia: is missing" in refusal(machine, config=path)


def test_a_mode_or_an_entry_without_effect_is_reported(machine):
    mps = {"name": "gpu-1", "operatingmode": "mps", "x-why": "a note"}
    rig = Rig(machine, node_config=node_config(machine, mps, {"devicesplitcount": 2}))
    mode, entry = rig.ask("settings")["warnings"]
    assert "mps acts as hami-core" in mode and "without a name has no effect" in entry
    assert capacity(rig) == (10, 24576, 100)


@pytest.mark.parametrize(
    ("flag", "text", "place", "nearest"),
    [
        (
            "config",
            "nvidia:\n  devicesplitcount: 3",
            "2: nvidia.devicesplitcount",
            "deviceSplitCount",
        ),
        ("config", "# Ours\nnvida:\n\n  deviceSplitCount: 3", "2: nvida", "nvidia"),
        ("node_config", "nodeconfigs: []", "1: nodeconfigs", "nodeconfig"),
        ("node_config", "nodeconfig:\n- nmae: gpu-1", "2: nodeconfig[0].nmae", "name"),
        (
            "node_config",
            "nodeconfig:\n- name: gpu-1\n  filterdevice:\n    index: [0]",
            "3: nodeconfig[0].filterdevice",
            "filterdevices",
        ),
    ],
)
def test_an_unknown_key_is_refused_with_the_nearest(machine, flag, text, place, nearest):
    path = write(machine.folder / "file", text)
    wanted = f"{path}:{place}: is not a key; the nearest is {nearest}"
    assert refusal(machine, **{flag: path}).strip() == wanted


def test_the_writers_own_keys_are_accepted_at_every_level(machine):
    note = {"x-why": "a note"}
    entry = {"name": "gpu-1", "devicesplitcount": 2, "filterdevices": note}
    entry["devicemodes"] = note | {"hami-core": note}
    assert capacity(Rig(machine, node_config=node_config(machine, entry))) == (2, 24576, 100)


def test_disable_core_limit_wins_over_the_policy(machine):
    config = write(machine.folder / "c", "nvidia: {gpuCorePolicy: force, disableCoreLimit: true}")
    assert Rig(machine, config=config).ask("settings")["policy"] == "disable"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("deviceSplitCount", value) for value in ("-1", "1001", "2.5", "ten", "[1]")),
        *(("deviceMemoryScaling", value) for value in ("-1", "nan", "inf", "1,5", "1e9", "150%")),
        ("deviceCoreScaling", "0.001"),
        ("preConfiguredDeviceMemory", "16Gi"),
        ("gpuCorePolicy", "strict"),
        ("libCudaLogLevel", "9"),
        ("enableNumaTopology", "maybe"),
    ],
)
def test_a_wrong_value_is_refused_with_its_place(machine, key, value):
    config = write(machine.folder / "config", f"nvidia:\n  {key}: {value}\n")
    assert refusal(machine, config=config).startswith(f"{config}:2: nvidia.{key}: ")


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"devicemodes": {"split": {"index": [0]}}}, "use hami-core, whole or mig"),
        ({"devicemodes": {"mig": {"indices": [0]}}}, "use uuid or index"),
        ({"devicemodes": {"mig": {"index": [0]}, "whole": {"index": [0]}}}, "card 0 has another"),
        ({"operatingmode": "fast"}, "must be hami-core"),
        ({"filterdevices": {"uuid": ["0"]}}, 'uuid[0]: "0" is not a card\'s UUID'),
        ({"filterdevices": {"uuids": []}}, "use uuid or index"),
        ({"filterdevices": {"index": 1}}, "must be a list"),
    ],
)
def test_a_wrong_entry_is_refused(machine, entry, words):
    assert words in refusal(machine, node_config=node_config(machine, {"name": "gpu-1", **entry}))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"nodeconfig": [', "not valid JSON"),
        ("[" * 1000, "nest"),
        (" " * (2 << 20), "larger than 1 MiB"),
        ("nvidia: {}\n---\nnvidia: {}\n", ":3: a second document"),
    ],
    ids=["cut", "deep", "large", "two"],
)
def test_a_wrong_file_is_refused(machine, text, words):
    path = write(machine.folder / "file", text)
    for flag in ("config", "node_config"):
        line = refusal(machine, **{flag: path})
        assert line.startswith(str(path)) and words in line


def test_a_config_that_cannot_be_read_is_refused(machine):
    assert "No such file" in refusal(machine, config=machine.folder / "absent")
    assert "Is a directory" in refusal(machine, node_config=machine.folder)


@pytest.mark.parametrize(
    ("env", "flags", "words"),
    [
        ({}, {"mig": "both"}, "must be none, single or mixed"),
        ({}, {"lists": "cdi-cri,cdi"}, '"cdi" must be envvar, volume-mounts, cdi-annotations or'),
        ({}, {"ids": "serial"}, "must be uuid or index"),
        ({}, {"discovery": "wsl"}, "must be auto, nvml or tegra"),
        ({"DP_DISABLE_HEALTHCHECKS": "13;31"}, {}, 'DP_DISABLE_HEALTHCHECKS: "13;31"'),
        ({"ENABLE_TOPOLOGY_SCORE": "2"}, {}, "must be true or false"),
    ],
)
def test_a_wrong_flag_or_variable_is_refused(machine, env, flags, words):
    assert words in refusal(machine, env, **flags)


@pytest.mark.parametrize(
    ("lists", "wanted"),
    [
        ("", (True, False)),
        ("volume-mounts", (False, True)),
        ("envvar, volume-mounts", (True, True)),
    ],
)
def test_list_strategies_add_up(machine, lists, wanted):
    settings = Rig(machine, lists=lists, ids="index").ask("settings")
    assert (settings["variable"], settings["mounts"], settings["by_index"]) == (*wanted, True)
