"""Stand-ins for the /usage of a scene's agents, each at its pod's loopback address."""

import contextlib
import http.server
import json
import threading


class _Exchange(http.server.BaseHTTPRequestHandler):
    def do_GET(self):  # noqa: N802
        agents, node = self.server.agents, self.server.node
        agents.requests.append((node, self.path))
        answer = agents.answers.get(node, 404)
        if answer == "silence":
            self.rfile.read(1)
            return
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class Agents(contextlib.ExitStack):
    """`answers` has, by node, JSON, bytes, a status or "silence". `flag` is for the scheduler."""

    def __init__(self, scene, **answers):
        super().__init__()
        self.answers, self.requests, port = answers, [], 0
        for node, address in scene.addresses.items():
            server = self.enter_context(http.server.ThreadingHTTPServer((address, port), _Exchange))
            server.agents, server.node, port = self, node, server.server_port
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            self.callback(server.shutdown)
        self.flag = f"--agent-port={port}"
