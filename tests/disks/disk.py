"""A small file system that can be filled or made read-only while programs use it."""

import contextlib
import os
from pathlib import Path

import pytest
from harness.namespaces import unshared

FULL, READ_ONLY = "No space left on device", "Read-only file system"
either_fault = pytest.mark.parametrize("fault", [FULL, READ_ONLY], ids=["full", "read-only"])


class Disk:
    """A tmpfs at `path`, in a mount namespace in which the machine starts everything from now."""

    def __init__(self, machine, path, size="1m"):
        if os.geteuid() != 0:
            pytest.skip("joins a mount namespace")
        self.machine, self.path = machine, path
        path.mkdir(parents=True, exist_ok=True)
        mounted = unshared(f"mount -t tmpfs -o size={size} disk {path}; echo")
        holder = machine.start([*mounted, "cat"])
        assert holder.read_line() == ""
        self.seen = Path(f"/proc/{holder.pid}/root{path}")  # From the test's own namespace.
        enter = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt", f"--wd={machine.folder}"]
        start = machine.start
        machine.start = lambda command, *more, **options: start(
            [*enter, *command], *more, **options
        )

    def fill(self, pages_left=0):
        space = os.statvfs(self.seen)
        with open(self.seen / ".filler", "ab") as filler:
            filler.write(bytes((space.f_bavail - pages_left) * space.f_frsize))

    @contextlib.contextmanager
    def failing(self, fault):
        if fault == FULL:
            self.fill()
            yield
            (self.seen / ".filler").unlink()
        else:
            self._run("mount", "--bind", "-o", "ro", self.path, self.path)
            yield
            self._run("umount", "--lazy", self.path)

    def _run(self, *command):
        result = self.machine.run(command, {"LD_LIBRARY_PATH": None})
        assert result.returncode == 0, result.stderr
