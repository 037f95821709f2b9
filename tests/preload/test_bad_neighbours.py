"""A tenant that spoils its own files, or lies in them, harms no neighbour."""

import os
import random
import struct
import threading
import time

import pytest
from harness import GiB, shares
from harness.damage import overwrite, remove, replace_with
from harness.files import LEASES_OFFSET, record_of, write_grant

pytestmark = pytest.mark.sim_only


def size(path):
    return max(path.stat().st_size, 256)


CONTENT_DAMAGE = {
    "truncated": lambda path: os.truncate(path, 0),
    "cut": lambda path: os.truncate(path, 60),
    "huge": lambda path: os.truncate(path, 1 << 40),
    "scribbled": lambda path: overwrite(path, 0, random.Random(1).randbytes(size(path))),
    # These leave a record's magic, version, card and tenant as they were.
    "random_fields": lambda path: overwrite(path, 32, random.Random(2).randbytes(size(path))),
    "extreme_fields": lambda path: overwrite(path, 32, (b"\xff" * 7 + b"\x7f") * 32),
}
REPLACEMENTS = {
    "removed": remove,
    "fifo": replace_with(os.mkfifo),
    "directory": replace_with(os.mkdir),
    "symlink_loop": replace_with(lambda path: path.symlink_to(path)),
    "symlink_to_endless_file": replace_with(lambda path: path.symlink_to("/dev/zero")),
}


def start_vandal(machine):
    """A busy tenant, and its files."""
    load = shares.busy(machine, write_grant(machine, "vandal", {0: (2 * GiB, 20)}, priority=0))
    load.loop.advance()
    folder = machine.runtime / "vandal"
    return {
        "record": record_of(machine, load.puppet).path,
        "grant": folder / "grant",
        "lock": folder / "lock",
        "ledger": folder / "private/secret/ledger",
        "board": folder / "board",
        "folder": folder,
    }


def assert_unharmed(machine, neighbour):
    newcomer = shares.worker(machine, machine.tenant(memory=2 * GiB, compute=5))
    newcomer(newcomer.work(0.001), "; cuCtxSynchronize")
    shares.expect({neighbour: shares.at_least(38)}, window=0.15)
    for puppet in (neighbour.puppet, newcomer):
        assert puppet.used() == machine.processes()[puppet.pid]
        assert puppet.processes(puppet.nvml_device()).keys() == {puppet.pid}
        assert puppet.can_alloc(puppet.free())


@pytest.fixture
def neighbour(machine):
    return shares.busy(machine, machine.tenant(memory=2 * GiB, compute=50, policy="borrow"))


@pytest.mark.parametrize("damage", CONTENT_DAMAGE)
@pytest.mark.parametrize("targets", ["record", "grant", "lock+ledger"])
def test_a_tenant_that_damages_its_files_harms_no_neighbour(machine, neighbour, targets, damage):
    files = start_vandal(machine)
    for target in targets.split("+"):
        CONTENT_DAMAGE[damage](files[target])
    assert_unharmed(machine, neighbour)


@pytest.mark.parametrize("replacement", REPLACEMENTS)
@pytest.mark.parametrize("targets", ["record", "grant", "lock+ledger", "board", "folder"])
def test_a_tenant_that_replaces_its_files_harms_no_neighbour(
    machine, neighbour, targets, replacement
):
    files = start_vandal(machine)
    for target in targets.split("+"):
        REPLACEMENTS[replacement](files[target])
    assert_unharmed(machine, neighbour)


@pytest.mark.parametrize("policy", ["force", "borrow"])
@pytest.mark.parametrize("lease", [0.15, 3600])
def test_a_tenant_that_falsely_claims_to_be_busy_takes_nobodys_share(machine, policy, lease):
    liar = shares.worker(machine, write_grant(machine, "liar", {0: (0, 20)}, priority=0))
    liar(liar.work(0.001), "; cuCtxSynchronize")
    record = record_of(machine, liar).path
    done = threading.Event()

    def claim():
        """Busy, waiting and sampling, with all of its credit left and nothing borrowed."""
        while not done.wait(0.005):
            now = time.monotonic_ns()
            until = now + int(lease * 1e9)
            overwrite(record, LEASES_OFFSET, struct.pack("<6q", until, until, until, 0, 0, now))

    thread = threading.Thread(target=claim)
    thread.start()
    try:
        honest = shares.busy(machine, machine.tenant(compute=60, policy=policy))
        shares.expect({honest: shares.at_least(52)})
    finally:
        done.set()
        thread.join()
