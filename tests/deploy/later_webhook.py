"""Somebody else's mutating webhook, which the API server calls after ours."""

import base64
import contextlib
import http.server
import json
import ssl
import threading

from scheduler.admission.webhook import CONFIGURATIONS

NAME = "z-later"


def to_be_patched(pod, path, value):
    patch = json.dumps([{"op": "add", "path": path, "value": value}])
    return pod | {"metadata": pod["metadata"] | {"annotations": {NAME: patch}}}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        review["response"] = {"uid": request["uid"], "allowed": True}
        if patch := request["object"]["metadata"].get("annotations", {}).get(NAME):
            encoded = base64.b64encode(patch.encode()).decode()
            review["response"] |= {"patchType": "JSONPatch", "patch": encoded}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def later_webhook(api_server):
    """Applies the patch of each pod from to_be_patched."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(api_server.certificate, api_server.key)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
        webhook = {
            "name": "later.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            # Its removal takes effect late, and must fail no other test's pod.
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
            "rules": [rule | {"resources": ["pods"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}/",
                "caBundle": base64.b64encode(api_server.certificate.read_bytes()).decode(),
            },
        }
        api_server.create(CONFIGURATIONS, {"metadata": {"name": NAME}, "webhooks": [webhook]})
        stack.callback(api_server.delete, f"{CONFIGURATIONS}/{NAME}")
        yield
