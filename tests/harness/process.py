"""Child processes whose every read and wait has a time limit."""

import os
import select
import signal
import subprocess
import tempfile
import time

from harness.build import BUILD

# Only a fault takes this long, even on a loaded machine.
TIMEOUT = 120 if BUILD.sanitizers else 30


class Died(AssertionError):
    """A process ended while an answer was due."""


def wait_until(condition, what=None, timeout=TIMEOUT):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while True:
        late = time.monotonic() > deadline
        if value := condition():
            return value
        if late:
            raise AssertionError(f"waited {timeout} s in vain for {what or condition}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)


class Lines:
    """Lines of text to one descriptor and from another."""

    def __init__(self, to_descriptor, from_descriptor):
        self._to = to_descriptor
        self._from = from_descriptor
        self._unread = b""

    def write_line(self, line):
        os.write(self._to, f"{line}\n".encode())

    def has_line(self, timeout=0):
        """Whether a line, or the end, came within `timeout`."""
        deadline = time.monotonic() + timeout
        poll = select.poll()
        poll.register(self._from, select.POLLIN)
        while b"\n" not in self._unread:
            if not poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                return False
            try:
                more = os.read(self._from, 1 << 16)
            except BlockingIOError:  # A FIFO can seem ready while its writer opens it.
                continue
            if not more:
                break
            self._unread += more
        return True

    def read_line(self, timeout=TIMEOUT):
        """The next line without its end, or None if no more will come."""
        assert self.has_line(timeout), f"no line within {timeout} s"
        if not self._unread:
            return None
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()


class Process(Lines):
    """A command in a process group of its own, with its stdin and stdout as lines.

    It stays a zombie until `kill`, so that its ID cannot pass to a stranger meanwhile.
    """

    def __init__(self, command, env, **options):
        self._errors = tempfile.TemporaryFile("a+b")
        self._last_errors = ""
        self._popen = subprocess.Popen(
            [str(word) for word in command],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
            **options,
        )
        self.pid = self._popen.pid
        self.folder = options.get("cwd")
        super().__init__(self._popen.stdin.fileno(), self._popen.stdout.fileno())

    @property
    def stderr(self):
        """All that it has written there so far."""
        if not self._errors.closed:
            self._last_errors = os.pread(self._errors.fileno(), 1 << 24, 0).decode(errors="replace")
        return self._last_errors

    def poll(self):
        """The exit status, minus the signal that ended it, or None while it runs."""
        if self._popen.returncode is not None:
            return self._popen.returncode
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if ended is None:
            return None
        return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status

    def wait(self, timeout=TIMEOUT):
        wait_until(lambda: self.poll() is not None, f"the end of {self._popen.args}", timeout)
        return self.poll()

    def finish(self, timeout=TIMEOUT):
        """Ends its input and waits for it, as subprocess.run does."""
        self._popen.stdin.close()
        deadline = time.monotonic() + timeout
        lines = iter(lambda: self.read_line(max(deadline - time.monotonic(), 0)), None)
        stdout = "".join(f"{line}\n" for line in lines)
        status = self.wait(timeout)
        return subprocess.CompletedProcess(self._popen.args, status, stdout, self.stderr)

    def signal(self, number):
        """To the process alone, not to its children."""
        if self._popen.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        """Ends it with the rest of its process group."""
        if self._popen.returncode is not None:
            return
        os.killpg(self.pid, signal.SIGKILL)
        self._popen.wait()
        self._last_errors = self.stderr
        for file in (self._popen.stdin, self._popen.stdout, self._errors):
            file.close()
