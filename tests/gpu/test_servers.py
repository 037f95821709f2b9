"""Two LLM servers on one card, each of which sizes itself to what it is told is free."""

from gpu.shared_machine import ask_all
from harness import GiB, MiB

SLICES = [8 * GiB, 12 * GiB]


def test_two_servers_fill_their_slices_sleep_and_wake_with_their_graphs_intact(machine):
    servers = [
        machine.job(
            f"server{size}", "server_job.py", run=("--memory", size // MiB, "--compute", 40)
        )
        for size in SLICES
    ]
    machine.wait_for_jobs()
    started = ask_all(servers, "start")
    expected, others = ask_all(servers, "answer", 20)
    assert expected == others and len(expected) == started[0]["graphs"] > 30

    for server, size, facts in zip(servers, SLICES, started, strict=True):
        assert facts["total"] == size
        assert 0.88 * size < machine.held_by(server) <= size

    for _ in range(3):
        for index, (sleeper, size) in enumerate(zip(servers, SLICES, strict=True)):
            other = servers[1 - index]
            other.send("answer", 20)
            free = sleeper.ask("sleep")
            assert machine.held_by(sleeper) < size - started[index]["cache"]
            assert abs(size - free - machine.held_by(sleeper)) <= 16 * MiB
            free = sleeper.ask("wake")
            assert abs(size - free - machine.held_by(sleeper)) <= 16 * MiB
            assert sleeper.ask("answer", 2) == other.receive() == expected
    for server in servers:
        server.finish()
