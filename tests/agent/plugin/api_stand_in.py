"""As much of an API server as the agent needs, for a machine that has a card but no Kubernetes."""

import copy
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    result = target | {key: merged(target.get(key, {}), value) for key, value in patch.items()}
    return {key: value for key, value in result.items() if value is not None}


def kind_of(path):
    return path.split("/")[-2]


class ApiStandIn:
    """For one node, so selectors select everything. It has the calls that Node makes."""

    def __init__(self, folder):
        self._objects = {}
        self._history = []  # A resource version is a length of this.
        self._changed = threading.Condition()
        self._closed = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        self.kubeconfig = folder / "kubeconfig"
        cluster = {"server": f"http://127.0.0.1:{self._server.server_port}"}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))

    def close(self):
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    def get(self, path):
        with self._changed:
            if path.split("/")[-1] not in ("nodes", "pods", "resourceslices"):
                return copy.deepcopy(self._objects[path])
            items = [each for at, each in self._objects.items() if path.endswith(kind_of(at))]
            return {"metadata": {"resourceVersion": str(len(self._history))}, "items": items}

    def create(self, collection, body):
        own = {"uid": str(uuid.uuid4())}
        if "/namespaces/" in collection:
            own["namespace"] = collection.split("/")[-2]
        path = f"{collection}/{body['metadata'].get('name', own['uid'])}"
        return self._store("ADDED", path, merged(body, {"metadata": own}))

    def update(self, path, body):
        return self._store("MODIFIED", path, body)

    def patch(self, path, body):
        with self._changed:
            return self._store("MODIFIED", path, merged(self._objects[path], body))

    def delete(self, path):
        with self._changed:
            self._store("DELETED", path, self._objects[path])
            del self._objects[path]

    def watch(self, collection, version):
        while True:
            with self._changed:
                while not self._closed and version == len(self._history):
                    self._changed.wait()
                if self._closed:
                    return
                path, event = self._history[version]
            version += 1
            if collection.endswith(kind_of(path)):
                yield event

    def _store(self, change, path, body):
        with self._changed:
            version = str(len(self._history) + 1)
            self._objects[path] = merged(body, {"metadata": {"resourceVersion": version}})
            self._history.append((path, {"type": change, "object": self._objects[path]}))
            self._changed.notify_all()
            return self._objects[path]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        if "watch" in query:
            self._answer(self.server.api.watch(url.path, int(query["resourceVersion"][0])))
            return
        try:
            self._answer([self.server.api.get(url.path)])
        except KeyError:
            self._answer([{"kind": "Status", "reason": "NotFound"}], 404)

    def do_POST(self):
        self._write(self.server.api.create)

    def do_PUT(self):
        self._write(self.server.api.update)

    def _write(self, store):
        url, body = urlsplit(self.path), self._body()
        self._answer([body if "dryRun" in url.query else store(url.path, body)])

    def do_PATCH(self):
        self._answer([self.server.api.patch(urlsplit(self.path).path, self._body())])

    def _body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _answer(self, documents, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        try:
            for document in documents:
                self.wfile.write(json.dumps(document).encode() + b"\n")
        except ConnectionError:
            pass  # The agent has ended.

    def log_message(self, *_):
        pass
