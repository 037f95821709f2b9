"""Claims, from the stock scheduler through the kubelet to the agent, with nothing else installed.

This cluster's containerd ignores CDI. So the tests take the names that the kubelet hands to it from
the kubelet's checkpoint, and apply their specs to a process on the node.
"""

import json
import sys
import time

import pytest
from agent.dra.kubelet import DRIVER, apply
from agent.dra.node import API, parameters
from cluster.rig.cluster import NODES, PATIENCE, UP
from cluster.rig.manifests import container, pod
from cluster.rig.pods import assert_held_to, card_of
from cluster.rig.release import DAEMON_SET, NAMESPACE
from harness import BUILD, ROOT, GiB, Process, Puppet, wait_until
from harness.kubernetes import ApiError

NODE = NODES[0]


def slices(cluster):
    return {
        each["spec"]["nodeName"]: each for each in cluster.get(f"{API}/resourceslices")["items"]
    }


@pytest.fixture(scope="module")
def dra_alone(cluster, watch, any_release):
    def has_agents():
        return any("-agent-" in each["metadata"]["name"] for each in watch.pods(NAMESPACE))

    # A device plugin that has lost its right to mark its node waits out its whole drain.
    if cluster.find(DAEMON_SET):
        cluster.delete(DAEMON_SET)
    wait_until(lambda: not has_agents(), "the agents to go", PATIENCE)
    any_release.begin("dra.enabled=true", "scheduler.enabled=false")

    def offered():
        return [len(each["spec"]["devices"] or []) for each in slices(cluster).values()] == [2, 2]

    wait_until(offered, "each node to offer its cards", PATIENCE)
    return any_release


def request(name="gpu", index=None, exactly=None, **amounts):
    exactly = {"deviceClassName": DRIVER, "capacity": {"requests": amounts}} | (exactly or {})
    if index is not None:
        choice = f"device.attributes['{DRIVER}'].index == {index}"
        exactly["selectors"] = [{"cel": {"expression": choice}}]
    return {"name": name, "exactly": exactly}


def create(space, name, *requests, config=(), constraints=()):
    """A pod with a claim of its own, from a template."""
    config = [{"opaque": each["opaque"]} for each in config]
    devices = {"requests": requests, "config": config, "constraints": constraints}
    template = {"metadata": {"name": name}, "spec": {"spec": {"devices": devices}}}
    space.cluster.create(f"{API}/namespaces/{space.name}/resourceclaimtemplates", template)
    main = container(cards=0, resources={"claims": [{"name": "gpu"}]})
    claims = [{"name": "gpu", "resourceClaimTemplateName": name}]
    return space.create(pod(name, main, node=NODE, resourceClaims=claims))


def hurry(waiting, condition, what):
    """The API server may refuse the kubelet a new pod's claim. It tries again at a pod's change."""
    waiting.wait_bound()

    def check():
        second = {"annotations": {"hurried": str(int(time.monotonic()))}}
        return condition() or not waiting.namespace.cluster.patch(
            waiting.path, {"metadata": second}
        )

    waiting.wait(check, what)


def running(waiting):
    hurry(waiting, lambda: waiting.phase != "Pending", "to start")
    return waiting.wait_running()


def prepared(cluster):
    """By a pod's UID, the CDI names that the kubelet has for its claim."""
    state = json.loads(cluster.path_on(NODE, "/var/lib/kubelet/dra_manager_state").read_text())
    return {
        uid: [
            name
            for device in claim["DriverState"][DRIVER]["Devices"] or []
            for name in device["CDIDeviceIDs"]
        ]
        for claim in json.loads(state["Data"])["ClaimInfoStateList"] or []
        for uid in claim["PodUIDs"]
    }


def puppet_as(started):
    """A CUDA program on the node, with what a runtime would give the pod's container."""
    cluster = started.namespace.cluster
    given = apply(cluster.path_on(NODE, "/run/cdi"), prepared(cluster)[started.uid])
    specification = json.dumps({"mounts": given.mounts, "env": given.env, "user": 4001})
    cluster.path_on(NODE, "/run/container").mkdir(exist_ok=True)
    runtime = [sys.executable, "-I", ROOT / "tests/agent/plugin/runtime.py", "/run/container"]
    command = [UP, "on", NODE, "unshare", "--mount", *runtime, specification, BUILD.puppet]
    process = Process(command, cluster.environment)
    started.namespace.connections.callback(process.finish)
    return Puppet(process).open()


def test_claims_fill_the_cards_and_one_that_does_not_fit_waits(cluster, dra_alone, space):
    strict = [parameters(policy="force", priority=0)]
    first = create(space, "first", request(memory="16Gi", cores=30), config=strict)
    second = create(space, "second", request(memory="17Gi"))
    one, other = puppet_as(running(first)), puppet_as(running(second))
    assert first.object["spec"]["schedulerName"] == "default-scheduler"
    assert card_of(one) != card_of(other)
    assert_held_to(one, 16 * 1024)
    assert_held_to(other, 17 * 1024)

    parts = request(memory="5000M", exactly={"count": 2})
    distinct = [{"distinctAttribute": f"{DRIVER}/uuid"}]
    both = puppet_as(running(create(space, "both", parts, constraints=distinct)))
    assert {card_of(both), card_of(both, 1)} == {card_of(one), card_of(other)}
    assert_held_to(both, 4769)
    with pytest.raises(ApiError, match="needs the constraint distinctAttribute"):
        create(space, "careless", parts)

    late = create(space, "late", request(memory="8Gi"))
    wait_until(lambda: "cannot allocate all claims" in late.complaint, "a refusal", PATIENCE)
    agent = ["-n", NAMESPACE, "exec", dra_alone.agent(NODE)["metadata"]["name"], "--"]
    listing = cluster.run("kubectl", *agent, "/opt/aliquot/bin/aliquot", "ps")
    assert f"{space.name}/first/main" in listing and f"{space.name}/both/main" in listing

    label = {"resource.kubernetes.io/admin-access": "true"}
    cluster.patch(space.path, {"metadata": {"labels": label}})
    everything = request(memory="1Mi", exactly={"adminAccess": True, "allocationMode": "All"})
    watcher = puppet_as(running(create(space, "watcher", everything)))
    assert watcher("cuDeviceGetCount ?") == 2 and watcher.total() > 23 * GiB

    freed = card_of(other)
    space.connections.close()
    second.delete()
    successor = puppet_as(running(late))
    assert card_of(successor) == freed
    assert_held_to(successor, 8 * 1024)
    space.clear()
    assert prepared(cluster) == {}
    for folder in ("/var/lib/aliquot/claims", "/run/cdi"):
        assert list(cluster.path_on(NODE, folder).iterdir()) == []


def test_a_claim_outlasts_the_agent_and_the_kubelet(cluster, dra_alone, space):
    kept = running(create(space, "kept", request(index=1, memory="2Gi")))
    before = slices(cluster)[NODE]["metadata"]["uid"]
    cluster.script("kill-kubelet", NODE)
    cluster.kill_container(dra_alone.agent(NODE), "agent")
    cluster.script("start-kubelet", NODE)

    def published_again():
        return slices(cluster).get(NODE, {"metadata": {"uid": before}})["metadata"]["uid"] != before

    wait_until(published_again, "the slice that the kubelet wiped", PATIENCE)
    assert_held_to(puppet_as(kept), 2048)
    assert_held_to(puppet_as(running(create(space, "new", request(memory="1Gi")))), 1024)


def test_a_refusal_reaches_the_pods_events(cluster, dra_alone, space):
    typo = create(space, "typo", request(memory="1Gi"), config=[parameters(priorty=0)])
    events = f"{space.path}/events?fieldSelector=reason=FailedPrepareDynamicResources"
    hurry(typo, lambda: "priorty: is unknown" in str(cluster.get(events)), "to be told why")
