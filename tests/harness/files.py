"""Reads and writes a tenant's files as docs/formats.md describes them."""

import fcntl
import struct
from typing import NamedTuple

from harness.process import wait_until

_RECORD = struct.Struct("<4sI16sQQIIII9qQ5Q64s")
LEASES_OFFSET = 56
WANTED_UNTIL_OFFSET = 272


class Record(NamedTuple):
    path: object
    pid: int
    identity_tier: int
    card_seconds: float
    waiting_seconds: float
    claims_the_card: bool


def records(machine):
    for path in machine.runtime.glob("*/board/[!.]*"):
        fields = _RECORD.unpack(path.read_bytes()[: _RECORD.size])
        yield Record(path, fields[5], fields[7], fields[15] / 1e9, fields[17] / 1e9, fields[9] != 0)


def record_of(machine, puppet):
    pid = puppet.pid
    return wait_until(
        lambda: next((record for record in records(machine) if record.pid == pid), None),
        "the record of a process",
    )


def ledger_total(path):
    """What all slots hold on all cards, whether their processes live or not."""
    data = path.read_bytes()
    cards, _, _, slots, start, stride, held = struct.unpack_from("<7I", data, 12)
    counts = struct.Struct(f"<{cards}Q")
    return sum(sum(counts.unpack_from(data, start + slot * stride + held)) for slot in range(slots))


def write_grant(machine, name, cards, policy="force", priority=1):
    """Makes a tenant as a launcher would, and returns its variables.

    `cards` is {index: (bytes, percent)}, in the order in which the tenant is to number them.
    """
    lines = ["aliquot-grant 1", f"name {name}", f"policy {policy}", f"priority {priority}"]
    for index, (memory, compute) in cards.items():
        lines.append(f"card {machine.uuid(index)} memory={memory} compute={compute}")

    machine.runtime.mkdir(exist_ok=True)
    folder = machine.runtime / name
    private = folder / "private/secret"
    private.mkdir(parents=True)
    lock = (folder / "lock").open("w+")
    fcntl.lockf(lock, fcntl.LOCK_SH, 1)
    machine.on_close(lock.close)
    (folder / "board").mkdir()
    (folder / "grant").write_text("\n".join([*lines, "end\n"]))
    (private / "ledger").touch()
    paths = ["ledger ledger", f"runtime {machine.runtime}"]
    (private / "grant").write_text("\n".join([*lines, *paths, "end\n"]))
    return machine.preloaded(ALIQUOT_GRANT=private / "grant")
