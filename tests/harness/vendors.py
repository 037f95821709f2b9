"""For each of the other vendors' cards: a node as its plugin leaves it, a pod, and the result.

NODE stands for the node's name. The expected texts are written out, not worked out.
"""

import json
from dataclasses import dataclass, field

NAMES = "amd ascend awsneuron biren cambricon enflame hygon iluvatar kunlun metax mthreads vastai"
ALL = "--vendors=" + NAMES.replace(" ", ",")
LOCK = "hami.io/mutex.lock"
SECONDS, NANOSECONDS = "now, in seconds", "now, in nanoseconds"


@dataclass
class Case:
    vendor: str
    offers: dict  # The node's capacity.
    registers: dict  # Its annotations.
    asks: dict
    cards: str  # As listed in `lists`.
    lists: list
    more: dict = field(default_factory=dict)  # The other annotations that the bind adds.
    lock: str = ""
    handshake: str = ""
    limits: dict = field(default_factory=dict)  # What the webhook changes, as are the next two.
    env: dict = field(default_factory=dict)
    notes: dict = field(default_factory=dict)
    annotations: dict = field(default_factory=dict)  # The pod's own.

    def node(self, name, annotations=None, labels=None):
        room = {key: str(amount) for key, amount in self.offers.items()}
        answer = {self.handshake: "Reported now"} if self.handshake else {}
        notes = {**self.registers, **answer, **(annotations or {})}
        return {
            "kind": "Node",
            "metadata": {"name": name, "annotations": notes, "labels": labels or {}},
            "status": {"capacity": room, "allocatable": room},
        }

    def pod(self, name):
        return pod(name, self.asks, annotations=self.annotations)


def container(name, asks, **more):
    limits = {key: str(amount) for key, amount in asks.items()}
    return {"name": name, "image": "none", "resources": {"limits": limits}, **more}


def pod(name, asks, annotations=None, **spec):
    return {
        "kind": "Pod",
        "metadata": {"name": name, "annotations": dict(annotations or {})},
        "spec": {"containers": [container("main", asks)], **spec},
    }


def pair(stem):
    return [f"hami.io/{stem}-devices-allocated", f"hami.io/{stem}-devices-to-allocate"]


def register(number, slots, memory, cores, model, info=None):
    """Cards c0, c1 and so on. `info` gives a card's custominfo from its index."""
    card = {"count": slots, "devmem": memory, "devcore": cores, "type": model, "health": True}
    cards = [{"id": f"c{index}", "index": index, **card} for index in range(number)]
    return json.dumps([each | {"custominfo": info and info(each["index"])} for each in cards])


def ascend(word, memory, asked, rounded, template):
    name = f"huawei.com/{word}"
    return Case(
        "ascend",
        {name: 4},
        {f"hami.io/node-register-{word}": register(1, 4, memory, 20, word)},
        {name: 1, f"{name}-memory": asked},
        f"c0,{word},{rounded},0:;",
        pair(word),
        {
            name: f'[{{"UUID":"c0","temp":"{template}","memory":{rounded}}}]',
            "predicate-time": SECONDS,
        },
        LOCK,
        f"hami.io/node-handshake-{word}",
        {f"{name}-memory": str(rounded)},
    )


def iluvatar(word):
    name, card = f"iluvatar.ai/{word}", f"10,32768,100,{word},0,true:"
    return Case(
        "iluvatar",
        {f"{name}.vCore": 200, f"{name}.vMem": 256},
        {f"hami.io/node-{word}-register": f"c0,{card}c1,{card}"},
        {f"{name}-vgpu": 2, f"{name}.vMem": 64},
        f"c0,{word},16384,100:c1,{word},16384,100:;",
        pair(word),
        lock=LOCK,
        handshake=f"hami.io/node-handshake-{word}",
        limits={f"{name}.vCore": "200"},
        env={"SOL_CONTINER_NAME": "main"},
    )


def metax_cards(*zones):
    card = {"totalDevCount": 16, "totalCompute": 100, "totalVRam": 65536, "healthy": True}
    return json.dumps([{"uuid": f"c{i}", "linkZone": zone, **card} for i, zone in enumerate(zones)])


def dies(*boards):
    return register(
        len(boards), 1, 32768, 0, "VA16", lambda i: {"DeviceStrategy": "die", "AIC": boards[i]}
    )


DRS = {
    "devices": [{"index": "3", "minor": "5", "capacity": 6}],
    "profiles": {"1g.6gb": "0", "3g.20gb": "1", "6g.40gb": "2"},
}

CASES = {
    "AMD": Case(
        "amd",
        {"amd.com/gpu": 10},
        {"hami.io/node-amd-register": register(1, 10, 196608, 304, "AMD_Instinct_MI300X")},
        {"amd.com/gpu": 1, "amd.com/gpumem": 49152, "amd.com/gpucores": 30},
        "c0,AMD_Instinct_MI300X,49152,91:;",
        pair("amd"),
        lock=LOCK,
    ),
    "Ascend910A": ascend("Ascend910A", 32768, 2000, 2184, "vir02"),
    "Ascend910B2": ascend("Ascend910B2", 65536, 8193, 16384, "vir06_1c_16g"),
    "Ascend910B3": ascend("Ascend910B3", 65536, 20000, 32768, "vir10_3c_32g"),
    "Ascend910B4-1": ascend("Ascend910B4-1", 65536, 1, 16384, "vir05_1c_16g"),
    "Ascend910B4": ascend("Ascend910B4", 32768, "8Gi", 8192, "vir05_1c_8g"),
    "Ascend310P": ascend("Ascend310P", 21527, 4096, 6144, "vir02"),
    "Ascend910C": Case(
        "ascend",
        {"huawei.com/Ascend910C": 12},
        {"hami.io/node-register-Ascend910C": register(3, 4, 65536, 20, "Ascend910C")},
        {"huawei.com/Ascend910C": 1},
        "c0,Ascend910C,65536,0:c1,Ascend910C,65536,0:;",
        pair("Ascend910C"),
        {
            "huawei.com/Ascend910C": '[{"UUID":"c0","memory":65536},{"UUID":"c1","memory":65536}]',
            "predicate-time": SECONDS,
        },
        LOCK,
        "hami.io/node-handshake-Ascend910C",
        {"huawei.com/Ascend910C": "2", "huawei.com/Ascend910C-memory": "65536"},
    ),
    "Ascend-soft": Case(
        "ascend",
        {"huawei.com/Ascend910B3": 4},
        {
            "hami.io/node-register-Ascend910B3": register(1, 4, 65536, 20, "Ascend910B3"),
            "hami-vnpu-core": "true",
        },
        {
            "huawei.com/Ascend910B3": 1,
            "huawei.com/Ascend910B3-memory": 16384,
            "huawei.com/Ascend910B3-core": 40,
        },
        "c0,Ascend910B3,16384,40:;",
        pair("Ascend910B3"),
        {
            "huawei.com/Ascend910B3": '[{"UUID":"c0","memory":16384,"core":40}]',
            "predicate-time": SECONDS,
        },
        LOCK,
        "hami.io/node-handshake-Ascend910B3",
        annotations={"huawei.com/vnpu-mode": "hami-core"},
    ),
    "AWSNeuron": Case(
        "awsneuron",
        {"aws.amazon.com/neuron": 6, "aws.amazon.com/neuroncore": 12},
        {},
        {"aws.amazon.com/neuron": 4},
        "".join(f"NODE-AWSNeuron-{index},AWSNeuron,0,3:" for index in range(4)) + ";",
        ["hami.io/aws-neuron-devices-allocated"],
        {
            "AWS_NEURON_IDS": "0,1,2,3",
            "NEURON_ALLOC_TIME": NANOSECONDS,
            "NEURON_ALLOCATED": "false",
            "aws.amazon.com/predicate-node": "NODE",
        },
    ),
    "AWSNeuron-core": Case(
        "awsneuron",
        {"aws.amazon.com/neuron": 2, "aws.amazon.com/neuroncore": 4},
        {},
        {"aws.amazon.com/neuroncore": 1},
        "NODE-AWSNeuron-1,AWSNeuron,0,1:;",
        ["hami.io/aws-neuron-devices-allocated"],
        {
            "AWS_NEURON_IDS": "2",
            "NEURON_ALLOC_TIME": NANOSECONDS,
            "NEURON_ALLOCATED": "false",
            "NEURON_RESOURCE_TYPE": "aws.amazon.com/neuroncore",
            "aws.amazon.com/predicate-node": "NODE",
        },
    ),
    "Biren": Case(
        "biren",
        {"birentech.com/gpu": 1},
        {"hami.io/node-biren-register": register(1, 1, 65536, 0, "Biren")},
        {"birentech.com/gpu": 1},
        "c0,Biren,0,0:;",
        pair("Biren"),
        lock=LOCK,
        handshake="hami.io/node-handshake-biren",
    ),
    "MLU": Case(
        "cambricon",
        {"cambricon.com/mlu.smlu.vcore": 200, "cambricon.com/mlu.smlu.vmemory": 192},
        {},
        {
            "cambricon.com/vmlu": 1,
            "cambricon.com/mlu.smlu.vmemory": 20,
            "cambricon.com/mlu.smlu.vcore": 10,
        },
        "NODE-cambricon-mlu-1,MLU,5120,10:;",
        pair("cambricon-mlu"),
        {
            "CAMBRICON_DSMLU_PROFILE": "1_10_20",
            "CAMBRICON_DSMLU_ASSIGHED": "false",
            "CAMBRICON_DSMLU_ASSIGNED": "false",
        },
        "cambricon.com/dsmlu.lock",
    ),
    "GCU": Case(
        "enflame",
        {"enflame.com/gcu": 2},
        {},
        {"enflame.com/gcu": 2},
        "NODE-GCU-0,GCU,100,100:NODE-GCU-1,GCU,100,100:;",
        pair("enflame-gcu"),
    ),
    "Enflame": Case(
        "enflame",
        {"enflame.com/drs-gcu": 6},
        {"enflame.com/gcu-drs-capacity": json.dumps(DRS)},
        {"enflame.com/drs-gcu": 3},
        "NODE-enflame-drs-3,Enflame,20480,50:;",
        ["hami.io/enflame-vgpu-devices-allocated"],
        {
            "enflame.com/gcu-assigned": "false",
            "enflame.com/gcu-assigned-id": "3",
            "enflame.com/gcu-assigned-index": "3",
            "enflame.com/gcu-assigned-minor": "5",
            "enflame.com/gcu-assigned-time": NANOSECONDS,
            "enflame.com/gcu-request-size": "3",
            "assigned-containers": '{"main":{"allocated":false,"request":3,"profileID":"1",'
            '"profileName":"3g.20gb"}}',
        },
    ),
    "DCU": Case(
        "hygon",
        {"hygon.com/dcunum": 4},
        {"hami.io/node-dcu-register": "DCU-0,4,65520,100,DCU-K100_AI,0,true,0,hami:"},
        {"hygon.com/dcunum": 1, "hygon.com/dcumem": 2048, "hygon.com/dcucores": 15},
        "DCU-0,DCU,2048,15:;",
        pair("dcu"),
        lock=LOCK,
        handshake="hami.io/node-handshake-dcu",
    ),
    **{word: iluvatar(word) for word in ("MR-V100", "MR-V50", "BI-V150", "BI-V100")},
    "kunlun": Case(
        "kunlun",
        {"kunlunxin.com/xpu": 8},
        {},
        {"kunlunxin.com/xpu": 2},
        "NODE-kunlun-0,kunlun,98304,100:NODE-kunlun-1,kunlun,98304,100:;",
        ["hami.io/kunlun-allocated"],
        {"BAIDU_COM_DEVICE_IDX": "0,1"},
    ),
    "XPU": Case(
        "kunlun",
        {"kunlunxin.com/vxpu": 4},
        {"hami.io/node-register-xpu": register(1, 4, 98304, 100, "XPU")},
        {"kunlunxin.com/vxpu": 1, "kunlunxin.com/vxpu-memory": 30000},
        "c0,XPU,49152,50:;",
        pair("xpu"),
        lock=LOCK,
        handshake="hami.io/node-handshake-xpu",
        limits={"kunlunxin.com/vxpu-memory": "49152"},
    ),
    "Metax-GPU": Case(
        "metax",
        {"metax-tech.com/gpu": 2},
        {},
        {"metax-tech.com/gpu": 1},
        "NODE-metax-1,Metax-GPU,65536,100:;",
        pair("metax-gpu"),
    ),
    "Metax-SGPU": Case(
        "metax",
        {"metax-tech.com/sgpu": 16},
        {"metax-tech.com/node-gpu-devices": metax_cards(1)},
        {"metax-tech.com/sgpu": 1, "metax-tech.com/vmemory": 8, "metax-tech.com/vcore": 25},
        "c0,Metax-SGPU,8192,25:;",
        pair("metax-sgpu"),
        {
            "metax-tech.com/gpu-devices-allocated": '[[{"uuid":"c0","compute":25,"vRam":8192}]]',
            "metax-tech.com/predicate-time": NANOSECONDS,
        },
        LOCK,
        notes={"metax-tech.com/sgpu-qos-policy": "best-effort"},
    ),
    "Mthreads": Case(
        "mthreads",
        {"mthreads.com/vgpu": 2, "mthreads.com/sgpu-core": 32, "mthreads.com/sgpu-memory": 192},
        {},
        {"mthreads.com/vgpu": 2},
        "NODE-mthreads-0,Mthreads,49152,16:NODE-mthreads-1,Mthreads,49152,16:;",
        ["hami.io/mthreads-vgpu-devices-allocated"],
        {
            "mthreads.com/gpu-index": "0,1",
            "mthreads.com/predicate-node": "NODE",
            "mthreads.com/predicate-time": NANOSECONDS,
        },
        limits={"mthreads.com/sgpu-core": "32", "mthreads.com/sgpu-memory": "192"},
        notes={"mthreads.com/request-gpu-num": "2"},
    ),
    "Vastai": Case(
        "vastai",
        {"vastaitech.com/va": 3},
        {"hami.io/node-va-register": dies("a", "a", "b")},
        {"vastaitech.com/va": 2},
        "c0,Vastai,0,0:c1,Vastai,0,0:;",
        pair("Vastai"),
        lock=LOCK,
        handshake="hami.io/node-handshake-va",
    ),
}
