"""`aliquot plan`: what it makes of a cluster's manifests, however they were saved."""

import json
import re
import subprocess

import pytest
from harness import BUILD, ROOT, TIMEOUT

REGISTER = "hami.io/node-nvidia-register"
ALLOCATED = "hami.io/vgpu-devices-allocated"


def node(name, cards=1, annotations=(), labels=(), **spec):
    card = {"count": 10, "devmem": 10240, "devcore": 100, "type": "NVIDIA A10", "health": True}
    register = json.dumps([{"id": f"{name}{i}", "index": i, **card} for i in range(cards)])
    annotations = {REGISTER: register, **dict(annotations)}
    metadata = {"name": name, "labels": dict(labels), "annotations": annotations}
    return {"kind": "Node", "metadata": metadata, "spec": spec}


def container(name="main", **limits):
    return {"name": name, "resources": {"limits": {f"nvidia.com/{k}": limits[k] for k in limits}}}


def pod(name, memory=1024, metadata=(), status=(), **spec):
    spec = {"containers": [container(gpumem=memory)], **spec}
    metadata = {"name": name, **dict(metadata)}
    return {"kind": "Pod", "metadata": metadata, "spec": spec, "status": dict(status)}


def booked(name, slices, on="a", **more):
    return pod(name, metadata={"annotations": {ALLOCATED: slices}}, nodeName=on, **more)


def workload(kind, name, memory=1024, **spec):
    return {"kind": kind, "metadata": {"name": name}, "spec": {"template": pod("", memory), **spec}}


def quota(name, memory, **spec):
    spec = {"hard": {"limits.nvidia.com/gpumem": memory}, **spec}
    return {"kind": "ResourceQuota", "metadata": {"name": name}, "spec": spec}


def required(**selector):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}


def run(data, *options):
    """`data` is standard input: objects, text or bytes."""
    if isinstance(data, list):
        data = json.dumps({"kind": "List", "items": data}, indent=1)
    data = data.encode() if isinstance(data, str) else data
    command = [BUILD.aliquot, "plan", "-", *options]
    result = subprocess.run(command, input=data, capture_output=True, timeout=TIMEOUT)
    result.stdout, result.stderr = result.stdout.decode("ascii"), result.stderr.decode("ascii")
    return result


def plan(data, *options):
    result = run(data, "-o", "json", *options)
    assert result.returncode == 0, result.stderr
    return {each["name"]: each for each in json.loads(result.stdout)["pods"]}


def outcomes(data, *options):
    return {name: each["node"] or each["reason"] for name, each in plan(data, *options).items()}


def cards(planned):
    return [[tuple(card.values()) for card in each["cards"]] for each in planned["containers"]]


def test_json_has_every_container_and_the_reason():
    containers = [container(gpu=2, gpumem="4Gi", gpucores=30)]
    fits = pod("fits", initContainers=[{"name": "fetch"}], containers=containers)
    pods = plan([fits, pod("big", "7k"), node("a", 2)], "-n", "team")
    slices = [{"uuid": uuid, "memoryMiB": 4096, "compute": 30} for uuid in ("a0", "a1")]
    assert pods["fits"] == {
        "namespace": "team",
        "name": "fits",
        "node": "a",
        "reason": "",
        "containers": [{"name": "fetch", "cards": []}, {"name": "main", "cards": slices}],
    }
    assert (pods["big"]["node"], cards(pods["big"])) == (None, [[]])
    assert pods["big"]["reason"] == "2/2 CardInsufficientMemory (a)"


def test_the_manuals_example_prints_what_the_manual_shows():
    manifests, shown = re.findall(r"```\w*\n(.*?)```", (ROOT / "docs/plan.md").read_text(), re.S)[
        :2
    ]
    assert "$ aliquot plan cluster.yaml\n" + run(manifests).stdout == shown


def test_node_policies():
    objects = [node("a"), node("b"), workload("Deployment", "d", replicas=2)]
    assert outcomes(objects) == {"d-0": "a", "d-1": "a"}
    assert outcomes(objects, "--node-scheduler-policy", "spread") == {"d-0": "a", "d-1": "b"}


def test_bookings_are_kept_until_the_pod_ends():
    objects = [
        node("a"),
        pod("new", 3072),
        booked("old", "a0,NVIDIA,8000,20:;"),
        booked("done", "a0,NVIDIA,2000,0:;", status={"phase": "Succeeded"}),
        pod("small", 2240),
        pod("unbound", 9000, metadata={"annotations": {ALLOCATED: "a0,NVIDIA,1,0:;"}}),
    ]
    pods = plan(objects)
    assert cards(pods["old"]) == [[("a0", 8000, 20)]]
    assert [name for name in pods if pods[name]["node"]] == ["old", "small"]


@pytest.mark.parametrize("exit_code, outcome", [(0, "a"), (1, "1/1 CardInsufficientMemory (a)")])
def test_an_init_container_that_has_succeeded_holds_nothing(exit_code, outcome):
    statuses = [{"name": "warm", "state": {"terminated": {"exitCode": exit_code}}}]
    old = booked(
        "old",
        "a0,NVIDIA,9000,0:;a0,NVIDIA,1024,0:;",
        initContainers=[container("warm", gpumem=9000)],
        status={"initContainerStatuses": statuses},
    )
    assert outcomes([node("a"), old, pod("new", 9000)])["new"] == outcome


def test_a_native_sidecar_adds_to_its_pod():
    side = container("side", gpumem=6000)
    both = pod("both", 6000, initContainers=[{**side, "restartPolicy": "Always"}])
    assert outcomes([node("a"), both, pod("in-turn", 6000, initContainers=[side])]) == {
        "both": "1/1 CardInsufficientMemory (a)",
        "in-turn": "a",
    }


def test_one_bad_annotation_affects_only_its_object():
    objects = [
        node("a", annotations={REGISTER: "[{"}),
        node("b", 2, annotations={"hami.io/node-nvidia-score": "?", "hami.io/device-cordon": "b1"}),
        booked("odd", "b0,NVIDIA,lots,0:;", on="b"),
        pod("weighed", metadata={"annotations": {"hami.io/device-scoring-weights": "slot=1"}}),
        pod("fine"),
    ]
    pods = plan(objects)
    assert cards(pods["fine"]) == [[("b0", 1024, 0)]]
    assert ALLOCATED in pods["odd"]["reason"]
    assert pods["weighed"]["reason"].startswith("refused: hami.io/device-scoring-weights")
    assert f"Node a: {REGISTER}" in run(objects).stderr


def test_nodes_that_kube_scheduler_would_not_offer_are_left_out():
    gone = {**node("d"), "status": {"allocatable": {"nvidia.com/gpu": "0"}}}
    tainted = node("b", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    term = {"matchExpressions": [{"key": "rack", "operator": "Gt", "values": ["7"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    objects = [node("a", unschedulable=True), tainted, node("c", labels={"rack": "7"}), gone]
    objects += [
        pod("plain"),
        pod("tolerant", 10000, tolerations=[{"key": "gpu", "operator": "Exists"}]),
        pod("named", nodeName="a"),
        pod("choosy", nodeSelector={"rack": "8"}),
        pod("affine", affinity={"nodeAffinity": required}),
        pod("big", 10000),
        pod("moved", schedulerName="hami-scheduler", nodeSelector={"rack": "7"}),
        pod("foreign", schedulerName="volcano"),
        pod("idle", containers=[container(gpu=0)]),
    ]
    assert outcomes(objects) == {
        "plain": "c",
        "tolerant": "b",
        "named": "a",
        "choosy": "nodeSelector does not match (b, c, d); node unschedulable (a)",
        "affine": "node affinity does not match (b, c, d); node unschedulable (a)",
        "big": "1/1 CardInsufficientMemory (c); node unregistered (d); node unschedulable (a); "
        "taint not tolerated (b)",
        "moved": "c",
        "foreign": "left to scheduler volcano",
        "idle": "no GPU requested",
    }


def test_workloads_expand_to_the_pods_that_they_still_lack():
    owned = {
        "labels": {"pod-template-hash": "5f"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5f"}],
    }
    replica_set = workload("ReplicaSet", "web-5f", replicas=2)
    replica_set["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "web"}]
    objects = [
        node("a"),
        pod("web-5f-x", metadata=owned),
        replica_set,
        workload("Deployment", "web", replicas=2),
        workload("Deployment", "off", replicas=0),
        workload("Job", "sweep", parallelism=5, completions=2),
        workload("Job", "held", suspend=True),
        workload("CronJob", "nightly"),
    ]
    assert list(plan(objects)) == ["web-5f-x", "web-0", "sweep-0", "sweep-1"]
    assert "CronJob nightly: the pods of this kind are not planned" in run(objects).stderr


def test_quotas_apply_within_their_namespace_and_scope():
    objects = [node("a"), quota("all", "2Gi"), quota("timed", 0, scopes=["Terminating"])]
    objects += [pod("timed", activeDeadlineSeconds=9), workload("Job", "j", parallelism=3)]
    objects += [pod("other", metadata={"namespace": "other"})]
    over = "1/1 ResourceQuotaNotFit (a)"
    assert outcomes(objects) == {"timed": over, "j-0": "a", "j-1": "a", "j-2": over, "other": "a"}


@pytest.mark.parametrize("wrapper", ["", "data:\n device-config.yaml: |\n"])
def test_defaults_come_from_the_device_configuration_and_then_options(tmp_path, wrapper):
    config = tmp_path / "device-config.yaml"
    config.write_text(wrapper + "  nvidia: {defaultCores: 10, defaultGPUNum: 2, memoryFactor: 512}")
    objects, options = [node("a", 2), pod("p", 3)], ["--device-config-file", config]
    assert cards(plan(objects, *options)["p"]) == [[("a0", 1536, 10), ("a1", 1536, 10)]]
    assert cards(plan(objects, *options, "--default-gpu-num", "1")["p"]) == [[("a1", 1536, 10)]]


NODE = (
    f"kind: Node\nmetadata:\n  name: a\n  annotations:\n    {REGISTER}: a0,10,9000,100,A,0,true\n"
)
POD = """kind: Pod
metadata: {name: p}
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpumem: 4096
"""
CLEAN = f"{NODE}---\n{POD}"
MERGED = "x: &a {nvidia.com/gpumem: 4096}\ny: &b {nvidia.com/gpumem: 1}\n" + POD.replace(
    "nvidia.com/gpumem: 4096", "<<: [*a, *b]"
)
AS_JSON = [json.dumps(node("a"), indent="\t"), json.dumps(pod("p", 4096))]
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "joined-marks": f"\ufeff{NODE}\ufeff---\n\ufeff{POD}",
    "powershell": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "latin-1-comment": f"# café\n{CLEAN}".encode("latin-1"),
    "empty-documents": f"---\n# nothing\n---\n{NODE}---\n---\n{POD}...\n---",
    "quoted": CLEAN.replace("4096", '"4096"  # MiB'),
    "merge-keys": f"{NODE}---\n{MERGED}",
    "anchor-holder": f"{NODE}---\nx-metadata: &m {{name: p}}\n" + POD.replace("{name: p}", "*m"),
    "other-kinds": f"kind: Service\nspec: {{ports: []}}\n---\nkind: Role\n---\n{CLEAN}",
    "json-stream": "\n".join(AS_JSON),
    "json-array": f"[{','.join(AS_JSON)},]",
    "json-last-entries-commented-out": AS_JSON[0]
    + AS_JSON[1].replace("4096}}}]", '4096,\n// "a": 1\n}}}, /* {"name": "b"} */\n]'),
    "json-documents": "\n---\n".join(AS_JSON),
    "typed-list": json.dumps({"kind": "PodList", "items": [{**pod("p", 4096), "kind": None}]})
    + AS_JSON[0],
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them_give_the_same_plan(name):
    assert cards(plan(SAVED[name])["p"]) == [[("a0", 4096, 0)]]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(30))
BAD = {
    "quantity": (
        POD.replace("4096", "4GiB"),
        ':8: Pod p: spec.containers[0].resources.limits.nvidia.com/gpumem: "4GiB" is not a',
    ),
    "typo": (POD.replace("limits", "limit"), "resources.limit: is not a field"),
    "shape": (POD.replace("- name", "  name"), ":4: Pod p: spec.containers: must be a list"),
    "no-name": (POD.replace("{name: p}", "{}"), ":2: Pod: metadata.name: is missing"),
    "kind-case": (POD.replace("Pod", "pod"), ':1: kind: "pod" must be written Pod'),
    "kind-short": (NODE.replace("Node", "Nod"), ':1: kind: "Nod" must be written Node'),
    "kind-swapped": (NODE.replace("Node", "Ndoe"), '"Ndoe" must be written Node'),
    "near-resources": (
        POD.replace("resources", "resource"),
        ":6: Pod p: spec.containers[0].resource: is not a field; did you mean resources?",
    ),
    "near-annotations": (NODE.replace("annotations", "annotation"), "did you mean annotations?"),
    "near-replicas": ([workload("Deployment", "d", replica=5)], "did you mean replicas?"),
    "near-taints": ([node("a", Taints=[])], "Node a: spec.Taints: is not a field"),
    "near-items": ("kind: List\nitem: []", ":2: item: is not a field; did you mean items?"),
    "near-scopes": ([quota("q", 1, scope=[])], "did you mean scopes?"),
    "near-in-template": (
        [workload("Job", "j", template=pod("", nodeselector={}))],
        "spec.template.spec.nodeselector: is not a field; did you mean nodeSelector?",
    ),
    "near-terms": (
        [pod("p", affinity=required(nodeSelectorTerm=[]))],
        "did you mean nodeSelectorTerms?",
    ),
    "near-expressions": (
        [pod("p", affinity=required(nodeSelectorTerms=[{"matchExpression": []}]))],
        "did you mean matchExpressions?",
    ),
    "near-values": (
        [pod("p", affinity=required(nodeSelectorTerms=[{"matchFields": [{"valus": []}]}]))],
        "matchFields[0].valus: is not a field; did you mean values?",
    ),
    "near-taint-key": ([node("a", taints=[{"ky": "a"}])], "did you mean key?"),
    "near-privileged": (
        [pod("p", containers=[container() | {"securityContext": {"priviledged": True}}])],
        "did you mean privileged?",
    ),
    "effect": ([node("a", taints=[{"effect": "noschedule"}])], "did you mean NoSchedule?"),
    "operator": ([pod("p", tolerations=[{"operator": "In"}])], "must be Equal, Exists, Lt or Gt\n"),
    "restart": (
        [pod("p", initContainers=[container("i") | {"restartPolicy": "Alays"}])],
        'restartPolicy: "Alays" must be Always, OnFailure or Never; did you mean Always?',
    ),
    "stray-amount": (
        [pod("p", resources=container(gpumem=1)["resources"])],
        "spec.resources.limits.nvidia.com/gpumem: belongs under a container's resources",
    ),
    "stray-in-container": (
        [pod("p", containers=[container() | {"nodeSelector": {"a": "b"}}])],
        "containers[0].nodeSelector: belongs under the pod's spec",
    ),
    "stray-at-top": ([pod("p") | {"nodeSelector": {}}], "nodeSelector: belongs under spec"),
    "stray-in-workload": (
        [workload("Job", "j", tolerations=[])],
        "spec.tolerations: belongs under spec.template.spec",
    ),
    "stray-in-template": (
        [workload("Job", "j", template=pod("") | {"nodeSelector": {}})],
        "spec.template.nodeSelector: belongs under spec.template.spec",
    ),
    "stray-pods-annotations": (
        [workload("Job", "j", annotations={})],
        "spec.annotations: belongs under spec.template.metadata",
    ),
    "stray-replicas": (
        [workload("Deployment", "d", template=pod("", replicas=2))],
        "belongs under the Deployment's own spec",
    ),
    "stray-annotations": ([pod("p", annotations={})], "spec.annotations: belongs under metadata"),
    "stray-taints": ([node("a") | {"taints": []}], "taints: belongs under spec"),
    "kind-stop": (POD.replace("Pod", "Pod."), "only ASCII letters"),
    "long-name": (POD.replace("main", "m" * 400), "containers[0].name: is too long"),
    "tabs": (NODE.replace("  ", "\t"), "not tabs"),
    "fence": (f"```yaml\n{POD}```", "Markdown fence"),
    "no-kind": ("a: b", ":1: kind: is missing"),
    "no-separator": (NODE + POD, ':6: the key "kind" appears twice'),
    "open-quote": (POD + 'x: "open\n', "not valid YAML"),
    "comma": (",", ":1: stray punctuation"),
    "template": ("kind: {{ .Kind }}", "must be rendered"),
    "no-break-space": (POD.replace("        nvidia", "        \xa0nvidia"), "no-break space"),
    "json": ('{\n"kind": "Pod"\n"a": 1}', ":3: not valid JSON"),
    "binary": (b"\x7fELF\0\0", "not text"),
    "empty": ("", "the files have no Node"),
    "replicas": ([workload("Deployment", "d", replicas=-1)], "Deployment d: spec.replicas"),
    "many": ([workload("Job", "j", parallelism=2**31 - 1)], "more than 150000"),
    "deep-json": ("[" * 5_000_000, "more than 100 levels"),
    "deep-yaml": ("a: " + "[{" * 2_000_000, "more than 100 levels"),
    "deep-block": ("- " * 100_000, "more than 100 levels"),
    "long": ("a: " + "x" * 3_000_000, "longer than 2 MiB"),
    "bomb": (BOMB, "aliases expand to more than"),
    "cycle": ("a: &a [*a]", "refers to what contains it"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_refused_with_its_place(name):
    data, message = BAD[name]
    result = run(data)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "nvidia:\n  defaultCore: 1",
            ":2: nvidia.defaultCore: is not a key; the nearest is defaultCores",
        ),
        ("nvidia:\ndefaultCores: 1", ":2: defaultCores: belongs under nvidia"),
        ("nvidia: {}\nhygon:\n  memoryfactor: 2", ":3: hygon.memoryfactor: is not a key"),
        ("nvidia: {}\nvnpus:\n- templates:\n  - memroy: 1", ":4: vnpus[0].templates[0].memroy: is"),
        (
            "data:\n  device-config.yaml: |\n    nvidia:\n      a: 1",
            ":2: device-config.yaml:2: nvidia.a",
        ),
    ],
)
def test_an_unknown_key_of_the_device_config_is_refused(tmp_path, text, words):
    (tmp_path / "config").write_text(text)
    result = run(CLEAN, "--device-config-file", tmp_path / "config", "--vendors=hygon,ascend")
    assert result.returncode == 1 and f"{tmp_path}/config{words}" in result.stderr


def test_anchors_and_keys_that_only_hami_reads_are_accepted(tmp_path):
    (tmp_path / "config").write_text(
        "x-usual: &usual {defaultCores: '10'}\nnvidia: {<<: *usual, knownMigGeometries: []}\n"
        "iluvatar: {resourceCountName: iluvatar.ai/vgpu}\nenflame: {resourceNameVGCU: a.b/c}"
    )
    pods = plan(CLEAN, "--device-config-file", tmp_path / "config", "--vendors=enflame")
    assert cards(pods["p"]) == [[("a0", 4096, 10)]]


def test_near_misses_of_our_names_are_named():
    annotations = {"nvidia.com/use-gpu-type": "A10", "hami.io/swappable": "true"}
    annotations |= {"nvidia.com/nouse-gputype": "T4", "hygon.com/use-gpuuuid": "x", "a/b": "c"}
    stray = workload("Job", "j")
    stray["metadata"]["annotations"] = {"nvidia.com/use-gputype": "T4"}
    slips = pod("p", metadata={"annotations": annotations}, containers=[container(gpumen=1)])
    closed = node("a", annotations={"hami.io/device-cordoned": "a0"})
    lines = run([closed, slips, stray]).stderr.splitlines()
    assert [line.split("; ")[-1] for line in lines] == [
        "did you mean hami.io/device-cordon?",
        "did you mean nvidia.com/gpumem?",
        "did you mean aliquot.io/swappable?",
        "did you mean nvidia.com/use-gputype?",
        "move it to spec.template.metadata",
    ]


@pytest.mark.parametrize(
    ("key", "wrong", "right", "counts_as", "ending"),
    [
        ("hami.io/node-scheduler-policy", "numa", "spread", "binpack", "binpack or spread"),
        ("hami.io/gpu-scheduler-policy", "numa, Mutex", "numa, mutex", "no policy", "mean mutex?"),
        ("nvidia.com/numa-bind", "yes", "True", "false", "true or false"),
    ],
)
def test_an_unknown_value_of_an_annotation_is_named(key, wrong, right, counts_as, ending):
    def warnings(value):
        result = run([node("a"), pod("p", metadata={"annotations": {key: value}})])
        assert result.returncode == 0
        return result.stderr

    assert f'{key}, "{wrong.split()[-1]}" counts as {counts_as},' in warnings(wrong)
    assert warnings(wrong).endswith(f"{ending}\n")
    assert warnings(right) == ""


def test_a_misspelt_cap_and_a_claim_are_named():
    slip = quota("q", 1, hard={"limits.nvidia.com/gpumen": 1})
    claimant = pod("p", containers=[container()], resourceClaims=[{"name": "gpu"}])
    assert [line.split(": ")[-1] for line in run([slip, claimant]).stderr.splitlines()] == [
        '"limits.nvidia.com/gpumen" caps nothing; did you mean limits.nvidia.com/gpumem?',
        "its resourceClaims are left out of a plan",
    ]


def test_near_misses_of_a_cards_keys_are_named_once():
    slips = node("a", cards=2)
    annotations = slips["metadata"]["annotations"]
    for right, wrong in (("devmem", "devmen"), ("health", "healthy"), ("index", "custominfo")):
        annotations[REGISTER] = annotations[REGISTER].replace(right, wrong)
    assert [line.split(f"{REGISTER}: ")[-1] for line in run([slips]).stderr.splitlines()] == [
        "devmen is not a key of a card; did you mean devmem?",
        "healthy is not a key of a card; did you mean health?",
    ]


TERM = {"matchExpressions": [{"key": "a", "operator": "Exists"}]}


@pytest.mark.parametrize(
    ("group", "written"),
    [
        ("api", node("b", taints=[{}])),
        ("api", pod("p", tolerations=[{}], affinity=required(nodeSelectorTerms=[TERM]))),
        ("api", quota("q", 1)),
        *(("apis/apps", workload(k, "w")) for k in ("Deployment", "ReplicaSet", "StatefulSet")),
        ("apis/batch", workload("Job", "w")),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_no_field_of_kubernetes_is_taken_for_a_slip(api_server, group, written):
    schemas = api_server.get(f"/openapi/v3/{group}/v1")["components"]["schemas"]

    def with_every_field(value, schema):
        for reference in schema.get("allOf", []):
            schema = schemas[reference["$ref"].rpartition("/")[2]]
        if isinstance(value, list):
            return [with_every_field(item, schema["items"]) for item in value]
        if "properties" not in schema:
            return value
        fields = schema["properties"].items()
        return {key: with_every_field((value or {}).get(key), each) for key, each in fields}

    (schema,) = [each for name, each in schemas.items() if name.endswith(".v1." + written["kind"])]
    whole = with_every_field(written, schema)
    assert "finalizers" in whole["metadata"]
    result = run([node("a"), whole])
    assert (result.returncode, result.stderr) == (0, "")


def test_what_the_webhook_refuses_is_refused():
    loose = {**container(gpumem=1), "env": [{"name": "CUDA_DISABLE_CONTROL", "value": "true"}]}
    none = container(gpu=0, gpumem=1)
    objects = [node("a"), pod("loose", containers=[loose]), pod("none", containers=[none])]
    found = outcomes(objects)
    assert found["loose"].startswith("refused: env CUDA_DISABLE_CONTROL in container main")
    assert found["none"].endswith("is set, but nvidia.com/gpu is 0")
    assert outcomes(objects, "--allow-disable-control") == {**found, "loose": "a"}


def test_files_that_cannot_be_read_are_named(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(1 << 30)
    for name, message in ("huge", "128 MiB"), ("absent", "No such file"), ("", "Is a directory"):
        result = run(CLEAN, tmp_path / name)
        assert result.returncode == 1 and message in result.stderr
        assert str(tmp_path / name) in result.stderr


def test_names_stay_text():
    name = "x\x1b[2J\u009b\n{}%s"
    objects = [node("a"), pod(name), pod(name), pod("big" + name, "1Ti")]
    result = run(objects)
    assert "default/x?[2J???{}%s" in result.stdout and "x?[2J" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr
    assert plan(objects)[name]["node"] == "a"
