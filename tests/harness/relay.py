"""A way to the real API server on which a test can lose, hold and count what passes."""

import http.client
import http.server
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress


class _Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        relay = self.server
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        relay.requests.append((self.command, path))
        scripted = path.endswith("/binding") and relay.bindings
        if relay.refusal:
            return self.refuse(relay.refusal)
        if self.command != "GET" and not path.endswith("/binding"):
            relay.side_writes_flow.wait()
        try:
            (relay.bindings.pop(0) if scripted else _Exchange.forward)(self)
        except (OSError, http.client.HTTPException):
            self.hang_up()
        finally:
            relay.watches.pop(self, None)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def forward(self, answer_too=True):
        relay, api = self.server, self.server.api_server
        upstream = http.client.HTTPSConnection("127.0.0.1", api.port, context=relay.tls)
        headers = {key: self.headers[key] for key in ("Authorization", "Content-Type")}
        with closing(upstream):
            upstream.request(
                self.command, self.path, self.body, {k: v for k, v in headers.items() if v}
            )
            if "watch=true" in self.path:
                relay.watches[self] = upstream.sock
                if relay.refusal:
                    return self.refuse(relay.refusal)
            answer = upstream.getresponse()
            if not answer_too:
                return
            self.send_response(answer.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            while True:
                piece = answer.read1()
                if self.path.startswith("/api/v1/pods?"):
                    relay.pods_flow.wait()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                if not piece:
                    return

    def refuse(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.send_header("Connection", "close")
        self.end_headers()

    def hang_up(self):
        self.close_connection = True

    def log_message(self, *_):
        pass


class Relay(http.server.ThreadingHTTPServer):
    """Each Binding takes one step of `bindings`, a function of its exchange, while there is one.

    Lists and watches of pods stand still while `pods_flow` is clear, and writes other than Bindings
    while `side_writes_flow` is.
    """

    request_queue_size = 64

    def __init__(self, api_server):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.api_server = api_server
        self.tls = ssl.create_default_context(cafile=api_server.certificate)
        url = f"http://127.0.0.1:{self.server_port}"
        self.kubeconfig = api_server.write_kubeconfig(api_server.token, url)
        self.requests, self.bindings = [], []
        self.refusal, self.watches = None, {}
        self.pods_flow, self.side_writes_flow = threading.Event(), threading.Event()
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def mend(self):
        self.bindings.clear()
        self.pods_flow.set()
        self.side_writes_flow.set()

    @contextmanager
    def outage(self, status):
        """Breaks every watch, and answers every request with `status`."""
        self.refusal = status
        for upstream in list(self.watches.values()):
            with suppress(OSError):
                socket.socket.shutdown(upstream, socket.SHUT_RDWR)
        try:
            yield
        finally:
            self.refusal = None

    def writes(self):
        return [request for request in self.requests if request[0] != "GET"]

    def finish_request(self, *arguments):
        with suppress(ConnectionError):
            super().finish_request(*arguments)

    def __exit__(self, *_):
        self.mend()
        self.shutdown()
        self.server_close()
