"""Other vendors' pods, from a node's registration through webhook, filter and bind."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from harness import wait_until
from harness.election import Lease, await_role
from harness.gpu_cluster import GpuCluster
from harness.scheduler import NODES, Scheduler
from harness.vendors import ALL, CASES, LOCK, NANOSECONDS, SECONDS, container, pod
from scheduler.admission.webhook import Webhook

DCU = CASES["DCU"]


@pytest.fixture(scope="module")
def webhook(api_server, shared_relay):
    flags = (ALL, "--node-lock-retry-timeout=0", f"--kubeconfig={shared_relay.kubeconfig}")
    with Webhook(api_server, *flags) as webhook:
        yield webhook


class Pool(GpuCluster):
    def __init__(self, webhook):
        super().__init__(webhook.api, webhook.namespace)
        self.scheduler = webhook.scheduler

    def register(self, case, annotations=None):
        """Returns the node's name once the scheduler shows its cards."""
        name = f"node-{self.label}"
        self.api.create(NODES, case.node(name, annotations, {"test": self.label}))
        wait_until(
            lambda: self.scheduler.metric("hami_gpu_core_limit_ratio", node=name), "the cards"
        )
        return name

    def submit(self, manifest):
        return self.api.create(self.pods, manifest)

    def note(self, node, key):
        return self.api.get(f"{NODES}/{node}")["metadata"].get("annotations", {}).get(key)

    def verdict(self, manifest, node):
        """Of the dry run."""
        manifest["metadata"]["namespace"] = self.namespace
        nodes = {"items": [self.api.get(f"{NODES}/{node}")]}
        answer = self.scheduler.post("/filter", {"Pod": manifest, "Nodes": nodes})
        return answer["Error"] or answer["FailedNodes"].get(node, "")

    def await_verdict(self, manifest, node, verdict):
        wait_until(lambda: self.verdict(manifest, node) == verdict, f"the verdict {verdict!r}")


@pytest.fixture
def pool(webhook):
    with Pool(webhook) as pool:
        yield pool


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def with_times_named(annotations):
    def named(text):
        for name, unit in ((SECONDS, 1), (NANOSECONDS, 1e9)):
            if text.isdigit() and abs(int(text) / unit - time.time()) < 600:
                return name
        return text

    return {key: named(text) for key, text in annotations.items()}


@pytest.mark.parametrize("word", CASES)
def test_the_plugin_finds_exactly_what_it_reads(pool, webhook, word):
    case = CASES[word]
    node = pool.register(case)
    created = pool.submit(case.pod("job"))
    (main,) = created["spec"]["containers"]
    limits = {key: str(amount) for key, amount in case.asks.items()} | case.limits
    assert created["spec"]["schedulerName"] == "aliquot-scheduler"
    assert main["resources"]["limits"] == limits
    assert main["resources"]["requests"] == main["resources"]["limits"]
    env = {each["name"]: each["value"] for each in main.get("env", [])}
    env.pop("NVIDIA_VISIBLE_DEVICES", None)
    assert env == case.env
    assert "patch" not in webhook.response(created)

    assert pool.scheduler.filter(created, [node, "other"])["NodeNames"] == [node]
    assert pool.scheduler.bind(created, node) == ""
    expected = dict.fromkeys(case.lists, case.cards) | case.more | case.notes | case.annotations
    assert with_times_named(pool.pod("job")["metadata"]["annotations"]) == {
        **{key: text.replace("NODE", node) for key, text in expected.items()},
        "hami.io/vgpu-node": node,
        "hami.io/vgpu-time": SECONDS,
        "hami.io/bind-time": SECONDS,
        "hami.io/bind-phase": "allocating",
    }

    notes = pool.api.get(f"{NODES}/{node}")["metadata"].get("annotations", {})
    locks = {
        key: re.sub(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "TIME", text)
        for key, text in notes.items()
        if key.endswith(".lock")
    }
    holder = f",{pool.namespace},job" if case.lock == LOCK else ""
    assert locks == ({case.lock: f"TIME{holder}"} if case.lock else {})
    if case.handshake:
        form = r"Requesting_\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
        wait_until(lambda: re.fullmatch(form, pool.note(node, case.handshake)), "a request")
    for key in (set(case.lists) | set(case.more)) - {"predicate-time"}:
        forged = webhook.response(pod("forged", {}, {key: "x"}))
        assert f"[{key}]: only the scheduler writes" in forged["status"]["message"]


def test_a_node_serves_one_pod_at_a_time(pool):
    node = pool.register(DCU)
    first, second = (pool.submit(DCU.pod(name)) for name in ("first", "second"))
    assert pool.scheduler.bind(first, node) == ""
    held = pool.note(node, LOCK)
    assert pool.scheduler.bind(second, node).endswith("within 300s: node lock contention")
    assert pool.note(node, LOCK) == held
    pool.await_verdict(pod("rest", DCU.asks | {"hygon.com/dcucores": 85}), node, "")
    pool.annotate(node, {LOCK: None})
    assert pool.scheduler.bind(second, node) == ""
    assert pool.note(node, LOCK).endswith(",second")


def test_a_bind_waits_for_the_plugin_to_unlock(pool, api_server, relay):
    node = pool.register(DCU, {LOCK: ago(seconds=1)})
    created = pool.submit(DCU.pod("job"))
    flags = ("--vendors=hygon", "--node-lock-retry-timeout=1m0s")
    with (
        Scheduler(api_server, *flags, kubeconfig=relay.kubeconfig).ready() as patient,
        ThreadPoolExecutor() as threads,
    ):
        bind = threads.submit(patient.bind, created, node)
        wait_until(
            lambda: relay.requests.count(("GET", f"{NODES}/{node}")) > 1,
            "a second try",
        )
        pool.annotate(node, {LOCK: None})
        assert bind.result() == ""


def test_a_replica_that_loses_the_lead_while_it_waits_does_not_bind(pool, api_server, relay):
    node, lease = pool.register(DCU, {LOCK: ago(seconds=1)}), Lease(pool)
    lease.give_to("a")
    created = pool.submit(DCU.pod("job"))
    flags = ("--vendors=hygon", "--node-lock-retry-timeout=1m0s", "--hostname=a", *lease.flags)
    with (
        Scheduler(api_server, *flags, kubeconfig=relay.kubeconfig) as replica,
        ThreadPoolExecutor() as threads,
    ):
        await_role(replica, "leading")
        bind = threads.submit(replica.bind, created, node)
        wait_until(lambda: ("GET", f"{NODES}/{node}") in relay.requests, "a first try")
        lease.give_to("b")
        await_role(replica, "following")
        pool.annotate(node, {LOCK: None})
        assert "no longer the leader" in bind.result()
    assert pool.note(node, LOCK) is None
    assert "nodeName" not in pool.pod("job")["spec"]


def test_cambricons_plugin_is_always_asked_for_both_amounts(webhook):
    asks = {"cambricon.com/vmlu": 1, "cambricon.com/mlu.smlu.vmemory": 4}
    stored = webhook.api.create(f"{webhook.pods}?dryRun=All", pod("job", asks))
    limits = stored["spec"]["containers"][0]["resources"]["limits"]
    assert limits["cambricon.com/mlu.smlu.vcore"] == "100"


@pytest.mark.parametrize("asks", [CASES["MLU"].asks, {"kunlunxin.com/xpu": 1}])
def test_a_plugin_that_is_told_of_one_container_gets_no_pod_of_two(webhook, asks):
    both = pod("job", asks, containers=[container(name, asks) for name in "ab"])
    assert "only one regular container" in webhook.response(both)["status"]["message"]


@pytest.mark.parametrize(
    ("word", "age", "holder", "taken"),
    [
        ("DCU", 4, "", False),
        ("DCU", 6, "", True),
        ("DCU", 0, ",{},gone", True),
        ("DCU", 0, ",{},elsewhere", True),
        ("DCU", 0, ",{},job", True),
        ("DCU", 0, ",nonsense", True),
        ("MLU", 1, "", False),
        ("MLU", 3, "", True),
    ],
)
def test_only_a_lock_that_nobody_needs_is_taken_over(pool, word, age, holder, taken):
    case = CASES[word]
    pool.submit(pod("elsewhere", {}, nodeName="another"))
    node = pool.register(case, {case.lock: ago(minutes=age) + holder.format(pool.namespace)})
    error = pool.scheduler.bind(pool.submit(case.pod("job")), node)
    assert error == "" if taken else "node lock contention" in error


@pytest.mark.parametrize("word", ["DCU", "MLU"])
@pytest.mark.parametrize(("status", "kept"), [(403, False), (500, True)])
def test_a_failed_bind_unlocks_unless_it_may_have_landed(pool, relay, word, status, kept):
    case = CASES[word]
    node = pool.register(case)
    relay.bindings.append(lambda exchange: exchange.refuse(status))
    assert str(status) in pool.scheduler.bind(pool.submit(case.pod("job")), node)
    assert (pool.note(node, case.lock) is not None) == kept


def test_our_own_cards_beside_them_need_no_lock(pool):
    node = pool.add_node("both")
    pool.annotate(node, DCU.registers | {DCU.handshake: "Reported", LOCK: ago(seconds=1)})
    pool.await_verdict(DCU.pod("job"), node, "")
    assert pool.scheduler.bind(pool.add_pod("ours", memory=1), node) == ""


def test_a_plugin_that_stops_answering_loses_its_node_until_it_answers(pool):
    case = CASES["MR-V50"]
    node = pool.register(case, {case.handshake: "Requesting_2020-01-01 00:00:00"})
    wait_until(lambda: pool.note(node, case.handshake) is None, "the request to be withdrawn")
    pool.await_verdict(case.pod("job"), node, "node has no allocatable cards")
    pool.annotate(node, {case.handshake: "Reported"})
    pool.await_verdict(case.pod("job"), node, "")


def test_a_booking_outlasts_its_plugins_edits_and_a_restart(pool, api_server):
    case = CASES["Biren"]
    node = pool.register(case)
    assert pool.scheduler.bind(pool.submit(case.pod("first")), node) == ""
    api_server.patch(f"{pool.pods}/first", {"metadata": {"annotations": {case.lists[0]: ";"}}})
    second = pool.submit(case.pod("second"))
    with Scheduler(api_server, "--vendors=biren").ready() as restarted:
        assert restarted.filter(second, [node])["FailedNodes"] == {
            node: "1/1 CardTimeSlicingExhausted"
        }
        pool.delete("first")
        wait_until(lambda: pool.annotation("second", "aliquot.io/woken"), "the pod to be woken")
        assert restarted.bind(second, node) == ""


def test_a_quota_caps_each_vendor_apart(pool, webhook):
    node = pool.register(DCU)
    pool.set_quota("cap", hard={"limits.hygon.com/dcumem": "3000", "limits.nvidia.com/gpumem": "1"})
    try:
        large = container("main", DCU.asks | {"hygon.com/dcumem": 3001})
        assert "exceeding resource quota cap" in wait_until(lambda: webhook.refusal(large))
        assert pool.scheduler.bind(pool.submit(DCU.pod("first")), node) == ""
        assert pool.verdict(DCU.pod("second"), node) == "1/1 ResourceQuotaNotFit"
    finally:
        pool.set_quota("cap", hard=None)
        wait_until(lambda: not webhook.refusal(large), "the quota to go")


def test_a_bad_registration_closes_the_node_and_names_its_key(pool):
    node = pool.register(DCU)
    pool.annotate(node, {"hami.io/node-dcu-register": "DCU-0,4:"})
    problem = 'hami.io/node-dcu-register: "DCU-0,4" must have 7 fields'
    pool.await_verdict(DCU.pod("job"), node, f"node has a bad annotation: {problem}")


def test_the_webhook_refuses_two_kinds_of_card_and_a_named_node(webhook):
    assert webhook.refusal(container("a", DCU.asks), container("b", {"nvidia.com/gpu": 1})) == (
        "nvidia.com/gpu in container b: cannot stand beside hygon.com/dcunum in container a: "
        "a pod has one kind of card"
    )
    assert webhook.refusal(container("a", DCU.asks), nodeName="n").startswith("spec.nodeName")


def test_a_vendor_that_is_off_keeps_its_pods_and_one_that_is_on_follows_its_settings(api_server):
    settings = {"nvidia": {}, "vnpus": {"overwriteEnv": True, "runtimeClassName": "ascend"}}
    config = api_server.folder / "ascend.yaml"
    config.write_text(str(settings))
    runtime = {"metadata": {"name": "ascend"}, "handler": "ascend"}
    api_server.create("/apis/node.k8s.io/v1/runtimeclasses", runtime)
    with Webhook(api_server, "--enable-ascend", f"--device-config-file={config}") as webhook:
        assert (
            webhook.admit(container("a", {"amd.com/gpu": 1}))["schedulerName"]
            == "default-scheduler"
        )
        env = [
            {"name": name, "value": "0"}
            for name in ("ASCEND_VISIBLE_DEVICES", "KEPT", "NVIDIA_VISIBLE_DEVICES")
        ]
        hidden_earlier = [{"name": "ASCEND_VISIBLE_DEVICES"}]
        spec = webhook.admit(
            container("a", {}, env=env),
            container("b", {"huawei.com/Ascend310P": 1}, env=hidden_earlier),
        )
    plain, served = (
        [(each["name"], each.get("value", "")) for each in one["env"]] for one in spec["containers"]
    )
    assert plain == [
        ("KEPT", "0"),
        ("ASCEND_VISIBLE_DEVICES", ""),
        ("NVIDIA_VISIBLE_DEVICES", "void"),
    ]
    assert served == [("NVIDIA_VISIBLE_DEVICES", "void")]
    assert spec["runtimeClassName"] == "ascend"
