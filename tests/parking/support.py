"""A card with room for few, and the swappable tenants on it."""

import contextlib
import os
import signal
from pathlib import Path

from cli.control_support import Buffer, start, tenants
from cli.running import parent, state
from harness import GiB, wait_until

# A context takes about half a GiB, so ROOM holds one tenant of BIG or two of SMALL.
ROOM = 5 * GiB
BIG = 3 * GiB
SMALL = 3 * GiB // 2


def shrink_card(machine, room=ROOM):
    """Leaves `room`, also on a real card: a process of no tenant takes the rest."""
    if machine.real:
        stranger = machine.puppet().open()
        stranger.alloc(stranger.free() - room)
    else:
        machine.simulate(f"1x{room >> 20}MiB")


def swappable(machine, name, size=BIG, residency=0, memory="4GiB", **options):
    flags = ["--swappable", "--gpu", 0, "--min-residency", residency]
    puppet = start(machine, name, *flags, memory=memory, **options)
    wait_until(lambda: parking(machine, name)["has_warden"], "the warden to start")
    return Buffer(puppet, size)


def states(machine):
    return {name: tenant["state"] for name, tenant in tenants(machine).items()}


def parked(machine):
    return {name for name, state in states(machine).items() if state == "parked"}


def parking(machine, name):
    return tenants(machine)[name]["parking"]


def wardens(machine, name):
    """{PID: whether it is a warden and not what restarts one}, of those that `run` started."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            if (
                (process / "comm").read_text() == "aliquot-warden\n"
                and bytes(machine.runtime) in (process / "environ").read_bytes()
                and name.encode() in words
            ):
                found[int(process.name)] = b"warden" in words
    return found


def warden_of(machine, name):
    def find():
        return next((pid for pid, is_one in wardens(machine, name).items() if is_one), None)

    return wait_until(find, f"the warden of {name}")


def kill_warden(machine, name):
    warden = warden_of(machine, name)
    os.kill(warden, signal.SIGKILL)
    wait_until(lambda: state(warden) is None, "the warden to end")


def dismiss_warden(machine, name):
    wait_until(lambda: parking(machine, name)["has_warden"], "the warden")
    warden = warden_of(machine, name)
    for pid in (parent(warden), warden):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not parking(machine, name)["has_warden"], "the warden to go")


def start_warden(machine, name, crash_at=None):
    command = [machine.build.aliquot, "warden", name, "--min-residency", 0]
    warden = machine.start(command, {"ALIQUOT_CRASH_AT": crash_at})
    wait_until(lambda: warden.poll() is not None or parking(machine, name)["has_warden"])
    return warden
