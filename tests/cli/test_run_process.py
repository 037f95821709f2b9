"""Under `aliquot run`, a command is as good as run directly, and nothing is left afterwards."""

import os
import pty
import select
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from cli.running import hold, kill_afterwards, left_behind, parent, python, run, start, state
from harness import TIMEOUT, GiB, Puppet, wait_until

# Prints each signal as it comes, none merged with the next, and ends at SIGRTMAX.
LISTENER = python("""
import os, signal
wanted = signal.valid_signals() - {signal.SIGTSTP}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("pid", os.getpid(), "listens")
while (number := signal.sigwait(wanted)) != signal.SIGRTMAX:
    print("got", int(number))
""")


def listen(machine):
    process = start(machine, "", LISTENER)
    pid = int(process.read_line().split()[1])
    return process, pid


@pytest.mark.parametrize("status", [0, 1, 125, 255])
def test_the_exit_status_is_the_commands(machine, status):
    result = run(machine, "--memory 2g", ["sh", "-c", f"exit {status}"])
    assert (result.returncode, result.stdout, result.stderr) == (status, "", "")
    assert left_behind(machine) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGSEGV, signal.SIGKILL, 40])
def test_death_by_a_signal_is_death_by_that_signal(machine, number):
    assert run(machine, "", ["sh", "-c", f"ulimit -c 0; kill -{number:d} $$"]).returncode == -number
    assert left_behind(machine) == []


def test_a_command_that_cannot_run_has_the_shells_status(machine):
    (machine.folder / "text").write_text("exit 3\n")
    (machine.folder / "orphan").write_text("#!/no/interpreter\n")
    (machine.folder / "orphan").chmod(0o755)
    for command, status in [
        ("no-such-program", 127),
        ("./orphan", 127),
        ("./text", 126),
        ("/", 126),
    ]:
        result = run(machine, "", [command])
        assert result.returncode == status
        assert result.stderr.startswith(f"aliquot: cannot run {command}: ")
        assert left_behind(machine) == []
    (machine.folder / "text").chmod(0o755)
    assert run(machine, "", ["./text"]).returncode == 3


@pytest.mark.parametrize("to_group", [False, True])
def test_each_signal_arrives_once(machine, to_group):
    process, _ = listen(machine)
    send = os.killpg if to_group else os.kill
    # Real-time signals queue, so a second copy cannot hide behind the first.
    for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH, *[40] * 20]:
        send(process.pid, number)
        assert process.read_line() == f"got {number:d}"
    process.signal(signal.SIGRTMAX)
    result = process.finish()
    assert (result.returncode, result.stdout) == (0, "")


def test_a_signal_to_the_group_reaches_a_command_that_has_left_it(machine):
    process = start(machine, "", ["setsid", *LISTENER])
    kill_afterwards(machine, int(process.read_line().split()[1]))
    os.killpg(process.pid, signal.SIGTERM)
    assert process.read_line() == f"got {signal.SIGTERM:d}"


def test_run_stops_and_continues_with_the_command(machine):
    process, pid = listen(machine)
    for stop, resume in [
        (lambda: os.kill(pid, signal.SIGSTOP), lambda: os.kill(pid, signal.SIGCONT)),
        (lambda: os.killpg(process.pid, signal.SIGSTOP), lambda: process.signal(signal.SIGCONT)),
    ]:
        stop()
        wait_until(lambda: state(process.pid) == state(pid) == "T", "both to stop")
        resume()
        wait_until(lambda: state(process.pid) == state(pid) == "S", "both to continue")


def test_run_that_is_continued_before_its_keeper_hears_of_the_stop_stays_so(machine):
    process, pid = listen(machine)
    keeper = parent(pid)
    os.kill(keeper, signal.SIGSTOP)
    os.killpg(process.pid, signal.SIGSTOP)
    wait_until(lambda: state(process.pid) == state(pid) == state(keeper) == "T", "all to stop")
    process.signal(signal.SIGCONT)
    os.kill(keeper, signal.SIGCONT)
    assert process.read_line() == f"got {signal.SIGCONT:d}"
    process.signal(signal.SIGRTMAX)
    assert process.wait() == 0


def test_descriptors_and_signal_settings_are_inherited_as_they_are(machine):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        os.close(0)

    with open(os.devnull) as extra:
        options = {"preexec_fn": unusual, "pass_fds": [extra.fileno()]}
        for show in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
            result = run(machine, "", show, **options)
            assert (result.returncode, result.stdout) == (0, machine.run(show, **options).stdout)


def test_output_ends_when_the_command_closes_it(machine):
    process = start(machine, "", ["sh", "-c", "exec cat >/dev/null"])
    assert process.read_line() is None
    assert process.poll() is None


def test_the_commands_processor_time_counts_as_runs(machine):
    burn = python("import time\nwhile time.process_time() < 0.3: pass")
    process = subprocess.Popen([*machine.aliquot_run(), *burn], env=machine.environment())
    usage = os.wait4(process.pid, 0)[2]
    process.wait()
    assert usage.ru_utime + usage.ru_stime >= 0.29


@pytest.mark.parametrize("ending", ["the command exits", "run is killed", "the group is killed"])
def test_a_descendant_keeps_its_limit_and_the_last_one_tidies_up(machine, ending):
    # The descendant is only a shell until it is told to go on.
    script = """exec 3<&0; setsid sh -c 'echo $$; read go; exec "$0"' "$0" <&3 & exec sleep 600"""
    process = start(machine, "--name job --memory 2g", ["sh", "-c", script, machine.build.puppet])
    descendant = int(process.read_line())
    kill_descendant = kill_afterwards(machine, descendant)
    command = int(Path(f"/proc/{descendant}/stat").read_text().split()[3])
    if ending == "the command exits":
        os.kill(command, signal.SIGTERM)
    else:
        (os.kill if ending == "run is killed" else os.killpg)(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: state(command) is None, "the command to end")

    run(machine, "", ["true"])  # It would sweep a stale tenant away.
    assert left_behind(machine) == ["job"]
    process.write_line("go")
    assert not Puppet(process).open().can_alloc(2 * GiB)
    kill_descendant()
    wait_until(lambda: left_behind(machine) == [], "the tenant to go")


def test_a_killed_run_leaves_nothing(machine):
    hold(machine, "--memory 2g").kill()
    wait_until(lambda: left_behind(machine) == [], "the tenant to go")


class Terminal:
    """An interactive shell with job control."""

    def __init__(self, machine):
        self.pid, self._master = pty.fork()
        if self.pid == 0:
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
                signal.signal(number, signal.SIG_DFL)
            env = machine.environment(
                {"PS1": "ready>", "TERM": "dumb", "HISTFILE": "", "LC_ALL": "C"}
            )
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], env)
        self._unread = ""
        machine.on_close(self.hang_up)
        self.type("stty -echo\n")
        self.expect("ready>")
        self.expect("ready>")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def enter(self, words, suffix=""):
        self.type(shlex.join(map(str, words)) + suffix + "\n")

    def expect(self, text):
        """Returns what was printed before `text`."""
        while text not in self._unread:
            assert select.select([self._master], [], [], TIMEOUT)[0], (text, self._unread)
            self._unread += os.read(self._master, 4096).decode()
        before, _, self._unread = self._unread.partition(text)
        return before

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None
            os.waitpid(self.pid, 0)


def test_ctrl_c_arrives_once_and_ctrl_z_suspends_until_fg(machine):
    terminal = Terminal(machine)
    terminal.enter([*machine.aliquot_run(), *LISTENER])
    pid = int(terminal.expect(" listens").split()[-1])
    job = os.getpgid(pid)
    terminal.expect("\r\n")
    for _ in range(3):
        terminal.type("\x03")
        assert terminal.expect("got 2\r\n") == ""
        os.kill(job, 40)  # Whatever `run` relays, it relays before this.
        assert terminal.expect("got 40\r\n") == ""
        terminal.type("\x1a")
        assert "Stopped" in terminal.expect("ready>")
        assert state(pid) == "T"
        terminal.type("echo status $?; fg\n")
        terminal.expect(f"status {128 + signal.SIGTSTP}")
        terminal.expect(f"got {signal.SIGCONT:d}\r\n")
    os.kill(job, signal.SIGRTMAX)
    assert terminal.expect("ready>") == ""


def test_the_command_reads_the_terminal_and_ctrl_c_ends_a_shell_loop(machine):
    terminal = Terminal(machine)
    terminal.type("for i in 1 2; do ")
    terminal.enter([*machine.aliquot_run(), "sed", "-u", "s/^/read:/", "/dev/tty"], "; done")
    terminal.type("hello\n")
    terminal.expect("read:hello")
    terminal.type("\x03")
    terminal.expect("ready>")
    assert left_behind(machine) == []


def test_a_background_job_that_reads_is_stopped_until_fg(machine):
    terminal = Terminal(machine)
    terminal.enter([*machine.aliquot_run(), "sed", "-u", "s/^/read:/"], " & wait $!; jobs -l; fg")
    terminal.expect("Stopped (tty input)")
    terminal.type("hello\n")
    terminal.expect("read:hello")
    terminal.hang_up()
    wait_until(lambda: left_behind(machine) == [], "the hang-up to end the tenant")
