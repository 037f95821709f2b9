"""What the tests of `aliquot run` share."""

import os
import signal
import sys
from pathlib import Path

from harness import wait_until

# Says that it has started, then stays until its input ends.
HOLD = ["sh", "-c", "echo up; exec cat"]


def python(source, *arguments):
    return [sys.executable, "-u", "-c", source, *arguments]


def run(machine, options, command, **more):
    """Runs a command to its end under `aliquot run OPTIONS`."""
    return machine.run([*machine.aliquot_run(*options.split()), *command], **more)


def start(machine, options, command=HOLD, **more):
    return machine.start([*machine.aliquot_run(*options.split()), *command], **more)


def hold(machine, options, **more):
    """A tenant that lives until `.finish()`."""
    process = start(machine, options, **more)
    assert process.read_line() == "up", process.stderr
    return process


def queue(machine, options, **more):
    """A run that is waiting for room."""
    process = start(machine, f"--wait {options}", **more)
    wait_until(lambda: "waiting for" in process.stderr, "the run to queue")
    return process


def parse_grant(text):
    """{key: value}, and under "cards" a list of (UUID, memory, compute)."""
    grant = {"cards": []}
    for key, _, value in (line.partition(" ") for line in text.splitlines()):
        if key == "card":
            uuid, *limits = value.split()
            grant["cards"].append((uuid, *(int(limit.split("=")[1]) for limit in limits)))
        else:
            grant[key] = value
    return grant


SHOW_GRANT = ["sh", "-c", 'cat "$ALIQUOT_GRANT"']


def granted(machine, options, **more):
    """The grant that a run with these options gets."""
    result = run(machine, options, SHOW_GRANT, **more)
    assert result.returncode == 0, result.stderr
    return parse_grant(result.stdout)


def refusal(machine, options, command=("echo", "ran"), **more):
    """The message of a run that must fail before its command starts."""
    result = run(machine, options, command, **more)
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    assert result.stderr.startswith("aliquot: ")
    return result.stderr


def left_behind(machine):
    return sorted(os.listdir(machine.runtime)) if machine.runtime.exists() else []


def state(pid):
    """The letter that ps shows, or None if the process has ended."""
    try:
        letter = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if letter == "Z" else letter


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def kill_afterwards(machine, pid):
    """For a process of the test's that has left its process group. Returns a way to kill it now."""
    handle = os.pidfd_open(pid)

    def kill():
        try:
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        except ProcessLookupError:
            pass

    machine.on_close(os.close, handle)
    machine.on_close(kill)
    return kill
