"""The chart, installed by the real Helm."""

import json
from contextlib import contextmanager

from cluster.rig import images
from cluster.rig.cluster import NODES, PATIENCE
from cluster.rig.manifests import gpu_pod
from harness import ROOT, wait_until
from harness.kubernetes import ApiError

CHART = ROOT / "deploy/aliquot"
VALUES = ROOT / "tests/cluster/values.yaml"
NAME = NAMESPACE = "aliquot"
SCHEDULER_NAME = "aliquot-scheduler"
DEPLOYMENT = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/aliquot-scheduler"
DAEMON_SET = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets/aliquot-agent"
LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/aliquot-scheduler"


def is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


class Release:
    def __init__(self, cluster, watch):
        self._cluster, self._watch = cluster, watch
        self._is_usual = False
        images.load_tools(cluster)
        images.load_product(cluster, "first")
        for node in NODES:
            cluster.label(node, {"gpu": "on"})

    def helm(self, *arguments):
        return self._cluster.run("helm", "--namespace", NAMESPACE, *arguments)

    def ensure(self):
        if self._is_usual:
            self.wait_ready()
        else:
            self.apply()

    def apply(self, *settings, nodes=NODES):
        """Installs or upgrades, with `settings` as for --set, and waits for agents on `nodes`."""
        self.begin(*settings)
        self.wait_ready(nodes)

    def begin(self, *settings):
        self._is_usual = False
        options = ["--install", "--create-namespace", f"--values={VALUES}"]
        self.helm("upgrade", NAME, CHART, *options, *(f"--set={each}" for each in settings))
        self._is_usual = not settings

    def roll_back(self):
        """From one `apply` with settings to the usual values."""
        self.helm("rollback", NAME)
        self.wait_ready()
        self._is_usual = True

    def uninstall(self):
        self._is_usual = False
        self.helm("uninstall", NAME, "--ignore-not-found")
        wait_until(lambda: not self._watch.pods(NAMESPACE), "the release's pods to go", PATIENCE)

    def schedulers(self):
        return self._pods("scheduler")

    def leader(self):
        holder = self._cluster.get(LEASE)["spec"]["holderIdentity"].partition("_")[0]
        return self._watch.find(NAMESPACE, holder)

    def agent(self, node):
        (found,) = (each for each in self._pods("agent") if each["spec"]["nodeName"] == node)
        return found

    @contextmanager
    def without_schedulers(self):
        replicas = len(self.schedulers())
        self._cluster.patch(f"{DEPLOYMENT}/scale", {"spec": {"replicas": 0}})
        try:
            wait_until(lambda: not self.schedulers(), "the schedulers to go", PATIENCE)
            yield
        finally:
            self._cluster.patch(f"{DEPLOYMENT}/scale", {"spec": {"replicas": replicas}})
        self.wait_ready()

    def wait_ready(self, nodes=NODES):
        wait_until(lambda: self._has_rolled_out(nodes), "the release to roll out", PATIENCE)
        wait_until(lambda: all(map(self._serves, nodes)), "the nodes to offer cards", PATIENCE)
        wait_until(self._has_leader, "a scheduler to lead", PATIENCE)
        wait_until(self._admits, "the webhook to be in force", PATIENCE)

    def wait_for_schedulers(self):
        """Of the last `begin`, whatever becomes of the agents."""
        rollout = ("rollout", "status", "deployment/aliquot-scheduler")
        self._cluster.run("kubectl", "--namespace", NAMESPACE, *rollout)
        wait_until(self._admits, "the webhook to be in force", PATIENCE)

    def _pods(self, component):
        label = "app.kubernetes.io/component"
        pods = self._watch.pods(NAMESPACE)
        return [each for each in pods if each["metadata"]["labels"][label] == component]

    def _has_rolled_out(self, nodes):
        pods = self._watch.pods(NAMESPACE)
        if not pods or not all(map(is_ready, pods)):
            return False
        deployment, daemon_set = self._cluster.get(DEPLOYMENT), self._cluster.get(DAEMON_SET)
        replicas = deployment["spec"]["replicas"]
        return (
            all(
                each["status"].get("observedGeneration") == each["metadata"]["generation"]
                for each in (deployment, daemon_set)
            )
            and deployment["status"].get("updatedReplicas") == replicas
            and deployment["status"].get("readyReplicas") == replicas
            and daemon_set["status"].get("updatedNumberScheduled") == len(nodes)
            and daemon_set["status"]["numberReady"] == len(nodes)
            and len(pods) == replicas + len(nodes)
        )

    def _serves(self, name):
        node = self._cluster.get(f"/api/v1/nodes/{name}")
        state = json.loads(node["metadata"]["annotations"].get("aliquot.io/agent", "{}"))
        slots = sum(card["count"] for card in self._cluster.cards(name))
        offered = node["status"]["allocatable"].get("nvidia.com/gpu")
        return state.get("state") == "serving" and offered == str(slots)

    def _has_leader(self):
        return self._cluster.find(LEASE) and self.leader()

    def _admits(self):
        """Only the webhook gives this pod a count, and does so beside HAMi too."""
        probe = gpu_pod("probe", 1, cards=0, schedulerName=SCHEDULER_NAME)
        try:
            stored = self._cluster.create("/api/v1/namespaces/default/pods?dryRun=All", probe)
        except ApiError:
            return False
        return "nvidia.com/gpu" in stored["spec"]["containers"][0]["resources"]["limits"]
