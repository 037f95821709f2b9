"""`aliquot plan` with other vendors' cards, and how those are divided and combined."""

import json
from dataclasses import replace

import pytest
import yaml
from cli.test_plan import cards, node, outcomes, plan, run
from harness import ROOT
from harness.vendors import ALL, CASES, NAMES, container, dies, metax_cards, pod, register

QOS, CLASS = "metax-tech.com/sgpu-qos-policy", "metax-tech.com/sgpu-app-class"
SGPU = CASES["Metax-SGPU"]
B3 = "huawei.com/Ascend910B3"


def in_turn(node, *wishes):
    """For each pod, of limits or of limits and annotations, its cards' last words or the reason."""
    pods = [pod(f"p{i}", *(w if isinstance(w, tuple) else (w,))) for i, w in enumerate(wishes)]
    return [
        each["reason"].removesuffix(" (n)")
        or " ".join(card[0].split("-")[-1] for card in cards(each)[0])
        for each in plan([node, *pods], ALL).values()
    ]


def sgpu(*zones):
    return replace(SGPU, registers={"metax-tech.com/node-gpu-devices": metax_cards(*zones)})


@pytest.mark.parametrize("word", CASES)
def test_it_gives_the_cards_that_the_scheduler_binds_and_reads_them_back(word):
    case = CASES[word]
    listed = case.cards.replace("NODE", "n")
    records = (record.split(",") for record in listed.rstrip(":;").split(":"))
    expected = [[(uuid, int(memory), int(cores)) for uuid, _, memory, cores in records]]
    assert (
        cards(plan([case.node("n"), case.pod("job")], f"--vendors={case.vendor}")["job"])
        == expected
    )

    bound = pod("job", case.asks, {case.lists[0]: listed}, nodeName="n")
    result = run([case.node("n"), bound], ALL)
    assert result.stderr == ""
    assert "1 already booked" in result.stdout
    assert "not registered" not in result.stdout


def test_every_vendors_section_of_the_device_config_is_accepted(tmp_path):
    vendors = yaml.safe_load((ROOT / "deploy/aliquot/files/vendors.yaml").read_text())
    assert sorted(vendors) == NAMES.split()
    sections = {each.get("section", name): None for name, each in vendors.items()}
    (tmp_path / "config").write_text(json.dumps({"nvidia": {}} | sections))
    result = run([node("a")], ALL, "--device-config-file", tmp_path / "config")
    assert result.returncode == 0, result.stderr


def test_a_vendor_is_off_unless_it_is_named():
    case = CASES["AMD"]
    assert outcomes([case.node("n"), case.pod("job")], "--vendors=hygon") == {
        "job": "no GPU requested"
    }
    result = run([case.node("n")], "--vendors=intel")
    assert result.returncode == 1
    assert '--vendors: "intel" is not one of amd, ascend,' in result.stderr


def test_the_device_config_renames_resources_and_brings_its_own_chips(tmp_path):
    chip = {"commonWord": "AscendX", "memoryAllocatable": 900, "memoryCapacity": 1000}
    settings = {
        "nvidia": {},
        "hygon": {"resourceMemoryName": "a.b/memory", "memoryFactor": 1024},
        "vnpus": {"configs": [chip | {"templates": [{"name": "half", "memory": 450}]}]},
    }
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps(settings))
    node = CASES["DCU"].node("n", {"hami.io/node-register-AscendX": register(1, 2, 900, 8, "X")})
    dcu = pod("dcu", {"hygon.com/dcunum": 1, "a.b/memory": 2})
    npu = pod("npu", {"huawei.com/AscendX": 1, "huawei.com/AscendX-memory": 10})
    planned = plan([node, dcu, npu], ALL, f"--device-config-file={config}")
    assert cards(planned["dcu"]) == [[("DCU-0", 2048, 100)]]
    assert cards(planned["npu"]) == [[("c0", 450, 0)]]

    config.write_text(json.dumps({"nvidia": {}, "hygon": {"resourceCountName": "amd.com/gpu"}}))
    refused = run([node], ALL, f"--device-config-file={config}").stderr
    assert "hygon: the resource amd.com/gpu has another meaning already" in refused


@pytest.mark.parametrize(
    ("asks", "annotations", "message"),
    [
        ({"amd.com/gpu": 1, "amd.com/gpucores": 0}, {}, "between 1 and 100"),
        ({"amd.com/gpumem": 1}, {}, "amd.com/gpu in container main: must be 1 or more"),
        ({"amd.com/gpu": 1, "enflame.com/gcu": 1}, {}, "cannot stand beside amd.com/gpu"),
        ({B3: 1, f"{B3}-core": 10}, {}, "needs the annotation huawei.com/vnpu-mode"),
        ({B3: 1, f"{B3}-memory": 65537}, {}, "more than a card's 65536 MiB"),
        ({B3: 2, f"{B3}-memory": 100}, {}, "is part of a card"),
        ({"huawei.com/Ascend910C": 3}, {}, "must be 1 or an even number"),
        ({"aws.amazon.com/neuroncore": 3}, {}, "must be 1 or an even number"),
        ({"cambricon.com/vmlu": 1, "cambricon.com/mlu.smlu.vmemory": "4Gi"}, {}, "an integer"),
        ({"cambricon.com/vmlu": 1}, {}, "needs cambricon.com/mlu.smlu.vmemory"),
        ({"cambricon.com/vmlu": 2, "cambricon.com/mlu.smlu.vmemory": 4}, {}, "must be 1"),
        ({"enflame.com/gcu-core": 101}, {}, "between 0 and 100"),
        ({"kunlunxin.com/vxpu": 1, "kunlunxin.com/vxpu-memory": 98305}, {}, "more than a card's"),
        ({"mthreads.com/vgpu": 1, "mthreads.com/sgpu-memory": 3}, {}, "must be 2, 4, 8"),
        (SGPU.asks, {QOS: "fast"}, "must be best-effort"),
        (SGPU.asks, {CLASS: "batch"}, "must be online or offline"),
        ({"metax-tech.com/sgpu": 2}, {CLASS: "online"}, "must be 1 beside"),
    ],
)
def test_a_request_that_its_plugin_cannot_serve_is_refused(asks, annotations, message):
    reason = outcomes([pod("job", asks, annotations)], ALL)["job"]
    assert reason.startswith("refused: ")
    assert message in reason


@pytest.mark.parametrize(
    ("word", "key", "value", "reason"),
    [
        ("AMD", "amd.com/nouse-gputype", "mi300", "1/1 CardTypeMismatch"),
        ("AMD", "amd.com/use-gpu-uuid", "c9", "1/1 CardUuidMismatch"),
        ("DCU", "hygon.com/use-dcutype", "z100", "1/1 CardTypeMismatch"),
        ("DCU", "hygon.com/nouse-gpuuuid", "DCU-0", "1/1 CardUuidMismatch"),
        ("Ascend310P", "hami.io/no-use-Ascend310P-uuid", "c0", "1/1 CardUuidMismatch"),
        ("Ascend310P", "huawei.com/vnpu-mode", "hami-core", "1/1 ModeNotFit"),
        (
            "AWSNeuron",
            "aws.amazon.com/nouse-neuron-uuid",
            "n-AWSNeuron-0",
            "1/6 CardUuidMismatch, 5/6 NumaNotFit",
        ),
        ("Mthreads", "mthreads.ai/use-gpuuuid", "x", "2/2 CardUuidMismatch"),
        ("XPU", "baidu.com/use-gpuuuid", "x", "1/1 CardUuidMismatch"),
        ("kunlun", "hami.io/use-xpu-uuid", "x", "8/8 CardUuidMismatch"),
    ],
)
def test_an_annotation_rules_cards_out(word, key, value, reason):
    assert in_turn(CASES[word].node("n"), (CASES[word].asks, {key: value})) == [reason]


def test_ascend_fills_from_the_largest_network_and_prefers_the_node_that_has_one():
    def node(name, *networks):
        listed = register(
            len(networks), 4, 65536, 20, "910B3", lambda i: {"NetworkID": networks[i]}
        )
        return CASES["Ascend910B3"].node(name, {"hami.io/node-register-Ascend910B3": listed})

    assert in_turn(node("n", 0, 0, 0, 1, 1), {B3: 3}) == ["c0 c1 c2"]
    for policy in ("binpack", "spread"):
        files = [node("a", 0, 1), node("b", 0, 0), pod("job", {B3: 2})]
        assert outcomes(files, ALL, f"--node-scheduler-policy={policy}") == {"job": "b"}


def test_vastai_prefers_the_node_whose_dies_share_a_board():
    case = CASES["Vastai"]
    nodes = [case.node(name, {"hami.io/node-va-register": dies(*name)}) for name in ("ab", "cc")]
    assert outcomes([*nodes, case.pod("job")], ALL) == {"job": "cc"}


def test_kunlun_takes_the_tightest_wing_and_else_partners():
    node, xpu = CASES["kunlun"].node("n"), "kunlunxin.com/xpu"
    wishes = [{xpu: count} for count in (3, 1, 2, 4, 2, 1)]
    assert in_turn(node, *wishes) == [
        "8/8 NumaNotFit", "0", "1 2", "4 5 6 7",
        "1/8 AllocatedCardsInsufficientRequest, 7/8 ExclusiveDeviceAllocateConflict", "3",
    ]  # fmt: skip
    ban = {"baidu.com/nouse-gpuuuid": "n-kunlun-0,n-kunlun-3,n-kunlun-4"}
    assert in_turn(node, ({xpu: 4}, ban)) == ["1 2 5 6"]
    assert in_turn(node, {xpu: 8}) == ["0 1 2 3 4 5 6 7"]


def test_kunlun_shares_a_card_only_in_equal_parts():
    sizes = [{"kunlunxin.com/vxpu": 1, "kunlunxin.com/vxpu-memory": m} for m in (1, 49152, 24576)]
    assert in_turn(CASES["XPU"].node("n"), *sizes) == ["c0", "1/1 ModeNotFit", "c0"]


def test_neuron_books_each_core_once_and_runs_by_the_instance_type():
    case = CASES["AWSNeuron-core"]
    planned = plan([case.node("n"), *(case.pod(f"p{i}") for i in range(5))], ALL)
    masks = [(card[0][-1], card[2]) for each in planned.values() for card in cards(each)[0]]
    assert masks == [("1", 1), ("1", 2), ("0", 1), ("0", 2)]

    three = {"aws.amazon.com/neuron": 3}
    inferentia = CASES["AWSNeuron"].node(
        "n", labels={"node.kubernetes.io/instance-type": "inf2.24xlarge"}
    )
    assert in_turn(inferentia, three, {"aws.amazon.com/neuroncore": 4}) == ["0 1 2", "3 4"]
    assert in_turn(CASES["AWSNeuron"].node("n"), three) == ["6/6 NumaNotFit"]


@pytest.mark.parametrize(
    ("asks", "size"),
    [({"memory": 6}, [6144, 17]), ({"memory": 7}, [20480, 50]), ({"memory": 20481}, [40960, 100]),
     ({"memory": "6Gi", "core": 18}, [20480, 50])],
)  # fmt: skip
def test_enflame_takes_the_smallest_profile_that_suffices(asks, size):
    job = pod("job", {f"enflame.com/gcu-{key}": amount for key, amount in asks.items()})
    assert cards(plan([CASES["Enflame"].node("n"), job], ALL)["job"]) == [
        [("n-enflame-drs-3", *size)]
    ]


def test_enflame_fills_a_card_although_each_slices_compute_is_rounded_up():
    for counts in ([1] * 6, [3, 1, 1, 1], [3, 3], [6]):
        wishes = [{"enflame.com/drs-gcu": count} for count in [*counts, 1]]
        *placed, last = in_turn(CASES["Enflame"].node("n"), *wishes)
        assert placed == ["3"] * len(counts)
        assert last.startswith("1/1 Card")


def test_vastai_mutex_keeps_off_a_board_that_is_in_use():
    one, alone = {"vastaitech.com/va": 1}, {"hami.io/gpu-scheduler-policy": "mutex"}
    node = CASES["Vastai"].node("n", {"hami.io/node-va-register": dies("a", "b", "b")})
    *placed, last = in_turn(node, one, (one, alone), (one, alone))
    assert placed == ["c2", "c0"]
    assert "1/3 ExclusiveDeviceAllocateConflict" in last


def test_enflame_needs_a_profile_of_exactly_that_many_slices():
    assert in_turn(CASES["Enflame"].node("n"), {"enflame.com/drs-gcu": 2}) == ["1/1 ModeNotFit"]


def test_mthreads_keeps_a_pods_containers_on_one_card():
    def job(name, *sizes):
        asks = [{"mthreads.com/vgpu": 1, "mthreads.com/sgpu-memory": size} for size in sizes]
        return pod(name, {}, containers=[container(f"c{i}", each) for i, each in enumerate(asks)])

    planned = plan([CASES["Mthreads"].node("n"), job("large", 64, 64), job("small", 8, 8)], ALL)
    assert "1/2 CardNotFoundCustomFilterRule" in planned["large"]["reason"]
    assert cards(planned["small"]) == [[("n-mthreads-1", 4096, 0)]] * 2


def test_an_init_container_reuses_a_whole_card_and_a_sidecar_does_not():
    node, one = CASES["GCU"].node("n"), {"enflame.com/gcu": 1}
    for more, card in (({}, "n-GCU-1"), ({"restartPolicy": "Always"}, "n-GCU-0")):
        job = pod("job", one, initContainers=[container("first", one, **more)])
        assert cards(plan([node, job], ALL)["job"]) == [[("n-GCU-1", 100, 100)], [(card, 100, 100)]]


def test_neuron_cores_cannot_be_shared_with_an_init_container():
    core = {"aws.amazon.com/neuroncore": 1}
    job = pod("job", core, initContainers=[container("first", core)])
    assert "cannot be in an init container" in outcomes([job], ALL)["job"]


def test_metax_shares_a_card_only_within_a_policy_and_a_class():
    def turns(key, *values):
        return in_turn(SGPU.node("n"), *((SGPU.asks, {key: value}) for value in values))

    assert turns(QOS, "fixed-share", "", "fixed-share") == ["c0", "1/1 CardQosPolicyMismatch", "c0"]
    mismatch = "1/1 CardAppClassMismatch"
    assert turns(CLASS, "offline", "", "online", "offline") == ["c0", mismatch, "c0", mismatch]
    assert turns(CLASS, "", "online") == ["c0", mismatch]
    assert turns(CLASS, *["offline"] * 4, "online") == ["c0"] * 5


def test_a_metax_online_pod_spares_a_card_of_offline_ones():
    def wish(kind):
        return SGPU.asks, {CLASS: kind, "hami.io/gpu-scheduler-policy": "binpack"}

    assert in_turn(sgpu(0, 0).node("n"), wish("offline"), wish("online")) == ["c1", "c0"]


def test_metax_prefers_linked_cards_and_nodes():
    two = {"metax-tech.com/sgpu": 2}
    assert in_turn(sgpu(1, 1, 2, 2, 2, 0, 0).node("n"), two) == ["c0 c1"]
    nodes = [sgpu(1, 1, 1).node("a"), sgpu(1, 1).node("b")]
    aware = {"metax-tech.com/sgpu-topology-aware": "true"}
    assert outcomes([*nodes, pod("job", two)], ALL) == {"job": "a"}
    assert outcomes([*nodes, pod("job", two, aware)], ALL) == {"job": "b"}

    case, key = CASES["Metax-GPU"], "metax-tech.com/gpu.topology."
    tables = {"a": (50, 0), "b": (10, 20), "c": (90, 70)}
    nodes = [
        case.node(name, {f"{key}losses": f'{{"1":{loss}}}', f"{key}scores": f'{{"1":{score}}}'})
        for name, (loss, score) in tables.items()
    ]
    assert outcomes([*nodes, case.pod("job")], ALL) == {"job": "b"}
    assert outcomes([*nodes, case.pod("job")], ALL, "--node-scheduler-policy=spread") == {
        "job": "c"
    }
