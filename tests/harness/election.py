"""kube-scheduler's Lease, and the role that a replica takes from it."""

from datetime import UTC, datetime

from harness import wait_until


def readiness(scheduler):
    status, text = scheduler.request("GET", "/readyz")
    return status, text.strip()


def await_role(scheduler, role):
    wait_until(lambda: readiness(scheduler) == (200, f"ok: {role}"), role)


class Lease:
    """As kube-scheduler keeps it."""

    def __init__(self, cluster):
        self._api = cluster.api
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{cluster.namespace}/leases"
        self._api.create(leases, {"metadata": {"name": "lease"}})
        self._path = f"{leases}/lease"
        self.flags = [
            "--leader-elect",
            "--leader-elect-resource-name=lease",
            f"--leader-elect-resource-namespace={cluster.namespace}",
        ]

    def give_to(self, host, seconds=3600):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": f"{host}_1234", "leaseDurationSeconds": seconds, "renewTime": now}
        self._api.patch(self._path, {"spec": spec})
