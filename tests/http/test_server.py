"""The HTTP server, from the far side of a socket. Its routes are in probe.cc."""

import contextlib
import http.client
import os
import select
import socket
import ssl

import pytest
from harness import BUILD, TIMEOUT, KiB, MiB, Process, wait_until
from scheduler.tls.certificates import issue

PATIENT = 600_000


class Server(contextlib.ExitStack):
    def __init__(self, patience_ms=PATIENT, connections=1000, tls=(), under=()):
        super().__init__()
        command = [*under, BUILD.program("http_probe"), patience_ms, connections, *tls]
        self.process = Process(command, {"PATH": os.defpath})
        self.callback(self.process.kill)
        self.port = int(self.process.read_line())

    def send(self, data=b""):
        """On a new connection, which it returns."""
        client = self.enter_context(socket.create_connection(("127.0.0.1", self.port), TIMEOUT))
        client.sendall(data)
        return client

    def ask(self, data):
        return answer(self.send(data))


def get(path, *headers):
    return "\r\n".join([f"GET {path} HTTP/1.1", *headers, "", ""]).encode()


def post(body=b"", *headers, length=None):
    headers = headers or [f"Content-Length: {length or len(body)}"]
    return get("/echo", *headers).replace(b"GET", b"POST") + body


def answer(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, response.read().decode()


def rest(client):
    with client.makefile("rb") as stream:
        return stream.read()


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


CHUNKED = "Transfer-Encoding: chunked"


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        (post(b"abc"), 200, "abc"),
        (post(b"2\r\nab\r\n1;x=y\r\nc\r\n0\r\n\r\n", CHUNKED), 200, "abc"),
        (post(b"x" * MiB), 200, "x" * MiB),
        (get("/parameter?b=1&a=x+%2F%zz%4"), 200, "x /%zz%4"),
        (get("/parameter?aa=1"), 200, "absent"),
        (get("/nowhere"), 404, "no such path"),
        (get("/echo"), 405, "/echo takes POST"),
        (get("/fail"), 500, "it broke"),
        (b"\x16\x03\x01\r\n\r\n", 400, "malformed request"),
        (post(b"", "Content-Length: -1"), 400, "malformed request"),
        (post(b"ab", "Content-Length: 1", "Content-Length: 2"), 400, "malformed request"),
        (post(b"0\r\n\r\n", "Content-Length: 5", CHUNKED), 400, "malformed request"),
        (post(b"0\r\n\r\n", CHUNKED, "Content-Length: 5"), 400, "malformed request"),
        (post(b"", "Transfer-Encoding: gzip"), 400, "the only Transfer-Encoding is chunked"),
        (post(b"zz\r\n", CHUNKED), 400, "malformed request"),
        (post(length=10**15), 413, "limit of 1 MiB"),
        (post(b"fffffffffff\r\n", CHUNKED), 413, "limit of 1 MiB"),
        (post((b"8000\r\n" + b"x" * 32 * KiB + b"\r\n") * 33, CHUNKED), 413, "limit of 1 MiB"),
        (get("/peer", "Content-Length: 1"), 413, "takes no body"),
        (get("/peer", "A: " + "x" * 32 * KiB), 431, "32768 bytes"),
        (get("/peer", *["A: x"] * 10_000), 431, "32768 bytes"),
        (b"GET /" + b"x" * 100 * KiB, 431, "32768 bytes"),
    ],
    ids=lambda value: value if isinstance(value, int) else repr(value[:20]),
)
def test_each_request_gets_its_answer_or_a_refusal_that_says_why(server, data, status, words):
    got, text = server.ask(data)
    assert (got, words in text) == (status, True), text[:200]


def test_one_connection_carries_requests_in_a_row(server):
    head = get("/fail").replace(b"GET", b"HEAD")
    text = rest(
        server.send(post(b"one") + head + get("/nowhere") + get("/peer", "Connection: close"))
    )
    bodies = [part.partition(b"\r\n\r\n")[2] for part in text.split(b"HTTP/1.1 ")[1:]]
    assert bodies == [b"one", b"", b"no such path\n", b"unknown"]


def test_the_body_of_a_refused_request_is_not_taken_for_another(server):
    text = rest(server.send(post(get("/peer")).replace(b"/echo", b"/nowhere")))
    assert text.count(b"HTTP/1.1") == 1


def test_a_client_that_waits_for_leave_to_send_gets_it(server):
    client = server.send(post(b"", "Content-Length: 2", "Expect: 100-continue"))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"ab")
    assert answer(client) == (200, "ab")


def test_a_request_that_is_cut_short_is_not_handled(server):
    client = server.send(post(b"ab", length=3))
    client.shutdown(socket.SHUT_WR)
    assert answer(client) == (400, "the request is cut short\n")


@pytest.mark.unsanitized("it counts threads, and TSan has one of its own", only="thread")
def test_stalled_and_trickling_clients_run_out_of_time():
    with Server(patience_ms=500) as server:
        silent, deaf = server.send(), server.send(get("/large"))
        stalled = [server.send(b"POST /ec"), server.send(post(b"a", length=2))]
        trickling = server.send(post(length=MiB))
        while not select.select([trickling], [], [], 0.02)[0]:
            trickling.sendall(b"x")
        assert rest(silent) == b""
        # On a loaded machine, a client may be given up before its first byte.
        assert {rest(each)[:12] for each in (*stalled, trickling)} - {b""} == {b"HTTP/1.1 408"}
        tasks = f"/proc/{server.process.pid}/task"
        wait_until(lambda: len(os.listdir(tasks)) == 2, "every connection's thread to end")
        assert len(rest(deaf)) < 32 * MiB


def test_a_newcomer_takes_the_place_of_a_stalled_client_and_never_of_a_busy_one():
    with Server(connections=3) as server:
        busy = server.send(get("/block"))
        assert server.process.read_line() == "blocked"
        oldest, newer = server.send(), server.send()
        assert server.ask(get("/peer")) == (200, "unknown")
        (dropped,) = select.select([busy, oldest, newer], [], [], TIMEOUT)[0]
        assert dropped is not busy
        assert rest(dropped) == b""


def test_a_low_soft_limit_on_descriptors_costs_no_connection():
    with Server(under=["prlimit", "--nofile=16:"]) as server:
        clients = [server.send() for _ in range(40)]
        for client in reversed(clients):
            client.sendall(get("/peer"))
            assert answer(client) == (200, "unknown")


def test_large_bodies_share_a_budget_and_small_ones_always_pass():
    with Server() as server:
        hoarders = [server.send(post(b"x" * 900 * KiB, length=MiB)) for _ in range(2)]
        refused = select.select(hoarders, [], [], TIMEOUT)[0][0]
        assert answer(refused) == (503, "too many large requests at once: try again\n")
        assert server.ask(post(b"x" * 64 * KiB))[0] == 200
        for each in hoarders:
            each.close()
        wait_until(lambda: server.ask(post(b"x" * MiB))[0] == 200, "the budget to return")


def test_stopping_finishes_what_is_being_handled_and_waits_for_no_client():
    with Server() as server:
        server.send(), server.send(post(b"a", length=2)), server.send(get("/large"))
        busy = server.send(get("/block"))
        assert server.process.read_line() == "blocked"
        assert server.process.finish().returncode == 0
        assert answer(busy) == (200, "finished")


def test_only_a_client_that_the_authority_signed_is_verified(tmp_path):
    own, authority = issue(tmp_path), issue(tmp_path)

    def peer(pair):
        context = ssl.create_default_context(cadata=own.certificate)
        if pair:
            (tmp_path / "client").write_text("".join(pair))
            context.load_cert_chain(tmp_path / "client")
        with context.wrap_socket(server.send(), server_hostname="127.0.0.1") as client:
            client.sendall(get("/peer"))
            return answer(client)[1]

    with Server(tls=[*own, authority.certificate]) as server:
        assert peer(issue(tmp_path, authority)) == "verified"
        assert peer(None) == peer(issue(tmp_path)) == peer(own) == "unknown"
        assert server.ask(get("/peer")) == (400, "this port speaks HTTPS\n")
