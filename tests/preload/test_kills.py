"""A process that is killed at any point costs the others nothing, and its memory comes back."""

import contextlib
import fcntl
import os
import random
import re
import signal
import socket
import time

import pytest
from harness import CONTEXT_MARGIN, ROOT, Died, GiB, MiB, wait_until
from harness.allocators import ALLOCATORS, give_back
from harness.files import ledger_total
from harness.namespaces import unshared

pytestmark = pytest.mark.sim_only

LIMIT = 4 * GiB
KILLS = int(os.environ.get("ALIQUOT_KILLS", 300))

# Only the command line and the agent pass these, and the points in their own folders.
NOT_THE_LIBRARYS = {"file-drafted", "grant-drafted", "grant-obeyed"}
POINTS = sorted(
    {
        name
        for source in (ROOT / "src").rglob("*")
        if source.suffix in (".cc", ".h")
        and source.relative_to(ROOT).parts[1] not in ("cli", "agent")
        for name in re.findall(r'\bCrashPoint\("([^"]+)"\)', source.read_text())
    }
    - NOT_THE_LIBRARYS
)

# Only the first process of a tenant passes these.
FOUNDING = {"ledger-created", "ledger-sized", "folder-drafted"}


def live_a_whole_life(puppet):
    puppet.open()
    for take in ALLOCATORS.values():
        give_back(puppet, take(puppet, 64 * MiB))
    puppet.can_alloc(LIMIT)
    puppet("repeat 20", puppet.work(0.001), "; cuCtxSynchronize ; cuDevicePrimaryCtxReset_v2 0")


def assert_all_is_returned(machine, tenant, survivors):
    newcomer = machine.puppet(tenant).open()
    newcomer.alloc(newcomer.free())
    held = machine.processes()
    assert held.keys() == {each.pid for each in (newcomer, *survivors)}
    assert sum(held.values()) == newcomer.total()
    newcomer(newcomer.launch("nothing"), "; cuCtxSynchronize")

    for puppet in (newcomer, *survivors):
        puppet.kill()
    watcher = machine.puppet(tenant)
    assert watcher("nvmlDeviceGetMemoryInfo", watcher.nvml_device(), "?memory")[2] == 0
    assert ledger_total(tenant["CUDA_DEVICE_MEMORY_SHARED_CACHE"]) == 0


def identity_setting(machine, point):
    """A container under a driver that reports host PIDs. Returns variables and a command prefix."""
    machine.simulate(pids="host")
    if "broker" not in point:
        return {}, unshared(pids=True)
    folder = machine.folder / "broker"
    folder.mkdir(mode=0o755)
    silent_broker = socket.socket(socket.AF_UNIX)
    machine.on_close(silent_broker.close)
    silent_broker.bind(str(folder / "broker.sock"))
    silent_broker.listen()
    place = "/run/aliquot/broker"
    setup = f"mount -t tmpfs run /run; mkdir -p {place}; mount --bind {folder} {place}"
    return {"LIBVGPU_HOSTPID_BROKER": 1}, unshared(setup, pids=True)


@contextlib.contextmanager
def turn_taken(folder):
    """Holds the lock under which processes without a better source find their identity."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def test_the_source_has_crash_points():
    assert FOUNDING < set(POINTS)


@pytest.mark.parametrize("point", POINTS)
def test_a_death_at_any_step_harms_nobody(machine, point):
    """A point that this scenario does not reach fails it, and needs one."""
    tenant = machine.tenant(memory=LIMIT, compute=50)
    variables, under = identity_setting(machine, point) if "identity" in point else ({}, ())
    survivors = []
    if point not in FOUNDING:
        survivors.append(machine.puppet(tenant).open())
        survivors[0].alloc(256 * MiB)
        work = survivors[0].busy()

    victim = machine.puppet(tenant | variables | {"ALIQUOT_CRASH_AT": point}, under=under)
    waits_its_turn = point == "identity-lock-awaited"
    with turn_taken(machine.runtime) if waits_its_turn else contextlib.nullcontext():
        with pytest.raises(Died):
            if point.startswith("reap"):
                victim.open()
                casualty = machine.puppet(tenant).open()
                casualty.alloc(GiB)
                casualty.kill()
            live_a_whole_life(victim)
    assert victim.process.wait() in (-signal.SIGKILL, 128 + signal.SIGKILL)

    if under:
        successor = machine.puppet(tenant, under=under).open()
        assert successor.can_alloc(GiB)
        assert successor.process.finish().returncode == 0
    if survivors:
        work.advance(2).stop()
    assert_all_is_returned(machine, tenant, survivors)


@pytest.mark.parametrize(
    ("kinds", "step"), [("no_pools", 2 * MiB), ("", 32 * MiB)], ids=["known_sizes", "with_pools"]
)
def test_random_kills_among_32_busy_processes(machine, kinds, step):
    """ALIQUOT_KILLS says how many. Each process may pass the limit by `step` for an instant."""
    machine.simulate("1x64GiB", context="8MiB")
    tenant = machine.tenant(memory=LIMIT, compute=90)
    chance = random.Random(1)

    def churn():
        return f"churn {chance.getrandbits(32)} 40 {GiB} {kinds}"

    def start_victim():
        puppet = machine.puppet(tenant)
        puppet.send("cuInit 0 ; cuCtxCreate_v2 ? 0 0 ; loop 500", churn())
        return puppet

    survivors = [machine.puppet(tenant).open() for _ in range(4)]
    loops = [survivor.loop(churn(), pause=0.0005) for survivor in survivors]
    victims = [start_victim() for _ in range(28)]
    for kill in range(KILLS):
        time.sleep(chance.random() * 0.004)
        # One kill in three hits the newest, which is still joining.
        victim = victims.pop(-1 if chance.random() < 1 / 3 else chance.randrange(len(victims)))
        assert victim.process.poll() is None, victim.process.stderr
        victim.kill()
        victims.append(start_victim())
        if kill % 50 == 0:
            for loop in loops:
                loop.advance()

    for victim in victims:
        victim.kill()
    for loop in loops:
        loop.advance().stop()
    assert LIMIT * 0.9 < machine.peak() <= LIMIT + 32 * (CONTEXT_MARGIN + step)
    wait_until(lambda: len(machine.processes()) == len(survivors))
    assert_all_is_returned(machine, tenant, survivors)
