"""What the tests of ps, top, set, pause, resume and doctor share."""

import json
import os
import struct
import subprocess

import pytest
from harness import MiB

ALICE, BOB = 61001, 61002
PID_OFFSET, SHARES_MEMORY_OFFSET = 40, 52  # In a record.
NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes users")
needs_namespaces = pytest.mark.skipif(
    subprocess.run([*NEW_PID_NAMESPACE, "true"], capture_output=True).returncode != 0,
    reason="cannot make PID and mount namespaces",
)


def start(machine, name="job", *options, memory="4GiB", inside=(), **popen):
    """A puppet with a context, in the tenant `name`. `inside` goes between run and the puppet."""
    run = machine.aliquot_run("--name", name, "--memory", memory, *options)
    return machine.puppet(under=[*run, *inside], **popen).open()


def succeed(machine, *arguments, **options):
    result = machine.aliquot(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def refuse(machine, *arguments, **options):
    """The message of a command that must fail."""
    result = machine.aliquot(*arguments, **options)
    assert result.returncode == 1, result
    return result.stderr


def ps(machine, interval=0.05, **options):
    return json.loads(
        succeed(machine, "ps", "-o", "json", "--interval", interval, **options).stdout
    )


def tenants(machine, **options):
    return {tenant["name"]: tenant for tenant in ps(machine, **options)["tenants"]}


def state(machine, name="job"):
    return tenants(machine)[name]["state"]


def share_runtime(machine):
    machine.share_build()
    machine.runtime.mkdir(exist_ok=True)
    machine.runtime.chmod(0o1777)
    machine.used()  # The simulator's state now exists.
    if not machine.real:
        (machine.folder / "sim").chmod(0o666)


def private(machine, name, file):
    (home,) = (machine.runtime / name / "private").iterdir()
    return home / file


def record_of(machine, name, pid):
    (record,) = (
        path
        for path in (machine.runtime / name / "board").iterdir()
        if struct.unpack_from("I", path.read_bytes(), PID_OFFSET) == (pid,)
    )
    return record


class Buffer:
    """Card memory with known contents."""

    def __init__(self, puppet, size=256 * MiB):
        self.puppet, self.size = puppet, size
        self.address = puppet.alloc(size)
        self.mark = os.urandom(16).hex()
        for address in self._ends():
            puppet("cuMemcpyHtoD_v2", address, f"hex={self.mark}", 16)

    def _ends(self):
        return self.address, self.address + self.size - 16

    def check(self):
        """That the process runs, and that its memory is as it was."""
        self.puppet(self.puppet.launch("nothing"))
        for address in self._ends():
            assert self.puppet("cuMemcpyDtoH_v2 ?bytes=16", address, 16) == self.mark


def leftovers(machine, name):
    """The files of a running tenant that only a command under way has a use for."""
    lasting = {"lock", "grant", "board", "private", "warden", "bell", "ledger", "control"}
    files = [*(machine.runtime / name).iterdir(), *private(machine, name, "").iterdir()]
    return [str(path.relative_to(machine.runtime)) for path in files if path.name not in lasting]
