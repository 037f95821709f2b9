"""An admission webhook that a test plays itself."""

import json
import ssl
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cluster.rig.cluster import CONTROL_ADDRESS, PATIENCE
from harness import wait_until

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


@contextmanager
def webhook(cluster, name, resource, decide, provoke, **fields):
    """`decide(object)` gives a JSON Patch for each creation of `resource`, or None to refuse it.

    `provoke()` must try such a creation as a dry run. It tells when the webhook is in force.
    """
    reached = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            reached.set()
            patch = [] if request["dryRun"] else decide(request["object"])
            review["response"] = {"uid": request["uid"], "allowed": patch is not None}
            if patch:
                encoded = b64encode(json.dumps(patch).encode()).decode()
                review["response"].update(patchType="JSONPatch", patch=encoded)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.certificate, cluster.key)
    with Server((CONTROL_ADDRESS, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
        entry = {
            "name": f"{name}.example.com",
            "clientConfig": {
                "url": f"https://{CONTROL_ADDRESS}:{server.server_port}/",
                "caBundle": b64encode(cluster.certificate.read_bytes()).decode(),
            },
            "rules": [{**rule, "resources": [resource]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
            **fields,
        }
        try:
            cluster.create(CONFIGURATIONS, {"metadata": {"name": name}, "webhooks": [entry]})
            wait_until(lambda: (provoke(), reached.is_set())[1], f"{name} to be called", PATIENCE)
            yield
        finally:
            cluster.delete(f"{CONFIGURATIONS}/{name}")
            server.shutdown()
