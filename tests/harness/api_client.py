"""The API client in a process of its own, and a server that misbehaves as it is told."""

import http.server
import json
import os
import ssl
import threading
import time
from urllib.parse import parse_qsl, urlsplit

from harness.build import BUILD
from harness.process import Process


class ClientError(Exception):
    """`outcome` is "not done", "unknown" or "config"."""

    def __init__(self, message, outcome, status, reason):
        super().__init__(message)
        self.outcome, self.status, self.reason = outcome, status, reason


class Probe(Process):
    """The commands are in tests/kube/api/probe.cc. `news` collects [kind, name, detail]."""

    def __init__(self, **env):
        super().__init__([BUILD.program("api_probe")], {"PATH": os.environ["PATH"], **env})
        self.news = []

    def send(self, do, body=None, **command):
        command = {"do": do, "body": json.dumps(body or {}), **command}
        self.write_line(json.dumps(command, default=str))

    def answer(self):
        while "news" in (line := self._next()):
            pass
        if "error" in line:
            raise ClientError(*line["error"])
        return line["ok"]

    def do(self, do, **command):
        self.send(do, **command)
        return self.answer()

    def call(self, method, path, **command):
        return self.do("call", method=method, path=path, **command)

    def wait_for(self, *start):
        """The first news that starts so."""
        while not (found := [news for news in self.news if news[: len(start)] == list(start)]):
            self._next()
        return found[0]

    def changes(self):
        return [f"{kind} {name}" for kind, name, _ in self.news if kind in ("changed", "removed")]

    def _next(self):
        line = self.read_line()
        assert line, self.stderr
        line = json.loads(line)
        if "news" in line:
            self.news.append(line["news"])
        return line


class _Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        server = self.server
        server.requests.append(
            {
                "method": self.command,
                "path": urlsplit(self.path).path,
                "query": self.query,
                "headers": dict(self.headers),
                "time": time.monotonic(),
                "port": self.client_address[1],
            }
        )
        try:
            (server.script.pop(0) if server.script else server.otherwise)(self)
        except OSError:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def log_message(self, *_):
        pass


def answer(status=200, body=None, **headers):
    def step(exchange):
        data = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        exchange.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            exchange.send_header(name.replace("_", "-"), str(value))
        exchange.end_headers()
        exchange.wfile.write(data)

    return step


def hang_up(exchange):
    exchange.close_connection = True


def stay_silent(exchange):
    """Until the client gives up."""
    exchange.rfile.read(1)
    hang_up(exchange)


def stream(*lines, then=stay_silent):
    def step(exchange):
        exchange.send_response(200)
        exchange.send_header("Transfer-Encoding", "chunked")
        exchange.end_headers()
        text = b"".join(
            line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines
        )
        for start in range(0, len(text), 7):
            piece = text[start : start + 7]
            exchange.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        then(exchange)

    return step


def end_stream(exchange):
    exchange.wfile.write(b"0\r\n\r\n")


class FaultyServer(http.server.ThreadingHTTPServer):
    """Takes one step of `script` for each request, and `otherwise` when none is left."""

    def __init__(self, certificate, key):
        super().__init__(("127.0.0.1", 0), _Exchange)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.otherwise = [], [], stay_silent
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
