"""All pods, kept current by one unbroken watch, which also feeds the audit."""

import json
import socket
import threading

from cluster.rig.audit import Audit
from harness import wait_until


class PodWatch:
    def __init__(self, cluster):
        self.audit = Audit(cluster.cards)
        self._cluster = cluster
        self._pods = {}
        self._deleted_at = {}
        self._connection = cluster.connect(timeout=None)
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self):
        # From version 0, a watch begins with the pods that there are.
        path = "/api/v1/pods?watch=1&resourceVersion=0&timeoutSeconds=86400"
        headers = {"Authorization": f"Bearer {self._cluster.token}"}
        self._connection.request("GET", path, None, headers)
        self._socket = self._connection.sock
        self._events = self._connection.getresponse()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._connection.close()

    def find(self, namespace, name):
        assert self._thread.is_alive(), self.audit.faults
        return self._pods.get((namespace, name))

    def pods(self, namespace):
        assert self._thread.is_alive(), self.audit.faults
        return [pod for (where, _), pod in self._pods.copy().items() if where == namespace]

    def deleted_at(self, uid, timeout):
        """Waits for it. By the cluster's clock."""
        return wait_until(lambda: self._deleted_at.get(uid), f"the deletion of {uid}", timeout)

    def _follow(self):
        try:
            for line in self._events:
                event = json.loads(line)
                assert event["type"] != "ERROR", event
                self._note(event["object"], gone=event["type"] == "DELETED")
            self.audit.faults.append("the watch ended")
        except Exception as error:
            self.audit.faults.append(f"the watch broke: {error!r}")

    def _note(self, pod, gone):
        metadata = pod["metadata"]
        self.audit.observe(pod, gone)
        if gone:
            self._deleted_at[metadata["uid"]] = self._cluster.clock()
            del self._pods[metadata["namespace"], metadata["name"]]
        else:
            self._pods[metadata["namespace"], metadata["name"]] = pod
