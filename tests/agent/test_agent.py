"""aliquot-agent as an operator runs it."""

import os
import signal
import socket
import struct

import pytest
from harness import TIMEOUT, wait_until

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="the agent runs as root")


@pytest.fixture
def path(machine):
    return machine.folder / "broker/socket"


@pytest.fixture
def metrics(machine):
    return machine.folder / "agent.prom"


@pytest.fixture
def command(machine, path, metrics):
    return [machine.build.agent, "--broker-socket", path, "--metrics-file", metrics]


def start(machine, command):
    agent = machine.start(command)
    wait_until(lambda: "listens" in agent.stderr, "the agent to listen")
    return agent


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(TIMEOUT)
    client.connect(str(path))
    return client


def ask(path, request=b"HPID\0\1\0\1"):
    """The reply's status and PID."""
    with connect(path) as client:
        client.send(request)
        return struct.unpack(">6xHI", client.recv(12))


def series(metrics):
    lines = [line.split() for line in metrics.read_text().splitlines() if line[0] != "#"]
    return {name: int(value) for name, value in lines if "_answer_seconds" not in name}


def ended(result):
    return f'aliquot_broker_connections_total{{result="{result}"}}'


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_it_ends_cleanly_with_a_client_still_connected(machine, command, path, metrics, ending):
    agent = start(machine, command)
    with connect(path):
        assert ask(path) == (0, os.getpid())
        agent.signal(ending)
        assert agent.wait() == 0
    assert list(path.parent.iterdir()) == []
    assert sum(series(metrics).values()) == 2
    assert series(metrics)["aliquot_broker_open_connections"] == 0


def test_it_takes_over_from_one_that_was_killed(machine, command, path):
    start(machine, command).kill()
    assert path.is_socket()
    start(machine, command)
    assert ask(path) == (0, os.getpid())


def test_a_second_one_leaves_the_first_alone(machine, command, path, metrics):
    start(machine, command)
    ask(path)
    wait_until(lambda: series(metrics)[ended("answered")] == 1)
    second = machine.run(command)
    assert second.returncode == 1
    assert second.stderr == f"aliquot-agent: another process already serves {path}\n"
    assert series(metrics)[ended("answered")] == 1
    assert ask(path) == (0, os.getpid())


def test_clients_change_the_counters_but_never_their_labels(machine, command, path, metrics):
    start(machine, command)
    at_first = series(metrics)
    assert set(at_first.values()) == {0}
    for version in range(2, 52):
        assert ask(path, struct.pack(">4sHH", b"HPID", version, 1)) == (2, 0)
    wait_until(lambda: series(metrics) == at_first | {ended("bad_request"): 50})
    assert metrics.read_text().count("# TYPE aliquot_broker_connections_total counter\n") == 1


@pytest.mark.parametrize("name, cause", [("missing/file", "No such file"), (".", "regular file")])
def test_a_metrics_file_that_cannot_be_kept_stops_the_start(machine, command, path, name, cause):
    result = machine.run([*command[:-1], name])
    assert result.returncode == 1
    assert cause in result.stderr
    assert not path.exists()


@pytest.mark.parametrize("words", [["--broker-connections", "0"], ["--no-such-option"]])
def test_bad_usage_names_the_option(machine, command, path, words):
    result = machine.run(command + words)
    assert result.returncode == 2
    assert words[0] in result.stderr
    assert not path.parent.exists()
