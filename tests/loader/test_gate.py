"""In a swappable tenant every route to every function of the driver leads through the gate."""

import pytest
from harness import wait_until
from loader.platforms import LIBRARY, LIMIT, LIMITED, on

ROUTES = ["linked", "handle", "default", "next", "self", "proc:11030:0", "nested:13000:2"]
STAND_IN_CARD = "GPU-07070707-0707-0707-0707-070707070707"
platforms = on("stand_in", "old_glibc", "aarch64")


def grant(machine, *lines):
    """Writes or replaces the grant of a tenant on the stand-in, and returns its variables."""
    folder = machine.runtime / "job"
    (folder / "board").mkdir(parents=True, exist_ok=True)
    (folder / "lock").touch()
    text = [
        "aliquot-grant 1",
        "name job",
        f"card {STAND_IN_CARD} memory={LIMIT}",
        f"runtime {machine.runtime}",
        "ledger ledger",
        *lines,
        "end",
    ]
    (folder / "draft").write_text("\n".join(text))
    return {"ALIQUOT_GRANT": (folder / "draft").rename(folder / "private")}


@platforms
@pytest.mark.parametrize("swappable", ["yes", "no"])
def test_arguments_and_results_pass_unchanged(host, machine, swappable):
    commands = [f"pass {route}" for route in ROUTES for _ in range(2)]
    env = grant(machine, f"x-swappable {swappable}")
    *passed, allocated = host.run(*commands, "allocate linked", program="linked_probe", env=env)
    assert passed == ["0 0"] * len(commands) and allocated == LIMITED


@platforms
def test_while_it_is_parked_no_call_gets_through(host, machine):
    env = grant(machine, "x-swappable yes", "x-parked yes")
    calls = {f"call {route} cuDriverGetVersion": "801" for route in ROUTES[:5]}
    calls |= {"call handle cuFutureFunction": "98", "call linked cuInit": "0"}
    probes = {call: host.start(call, program="linked_probe", env=env) for call in calls}
    ledger = machine.runtime / "job/ledger"
    wait_until(lambda: ledger.exists() and waiting_threads(ledger) == len(calls), "all to wait")
    assert not any(probe.has_line() for probe in probes.values())
    grant(machine, "x-swappable yes")
    assert {call: probe.read_line() for call, probe in probes.items()} == calls


def waiting_threads(ledger):
    slots = ledger.read_bytes()[8192 : 8192 + 320 * 16]
    return sum(slots[12::320])


@on("stand_in")
def test_the_resolver_gives_a_door_even_to_a_function_that_no_table_lists(host, machine):
    query = ("proc2:99000:0", "cuFutureFunction")
    assert host.find([query], env=grant(machine, "x-swappable yes"))[query].file == LIBRARY
    assert host.find([query], env=grant(machine))[query].file.startswith("libcuda")
