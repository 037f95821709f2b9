"""aliquot top, in a real terminal."""

import re
import shlex
import shutil
import socket

import pytest
from cli.control_support import start, succeed
from harness import GiB, wait_until


def is_listening(path):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


class Terminal:
    """A shell command in a tmux server of the test's own."""

    def __init__(self, machine, width=140, height=20, before="", after=""):
        if not shutil.which("tmux"):
            pytest.skip("needs tmux")
        self._machine = machine
        self._tmux = ["tmux", "-f", "/dev/null", "-S", machine.folder / "tmux"]
        machine.start([*self._tmux, "-D"], env={"TMUX": None, "SHELL": "/bin/sh"})
        wait_until(lambda: is_listening(machine.folder / "tmux"), "the server")
        top = f"{shlex.quote(str(machine.build.aliquot))} top --interval 0.1 {after}"
        script = f"trap : INT; a=$(stty -g); {before} {top}; s=$?; "
        script += '[ "$a" = "$(stty -g)" ] && echo "restored $s"; exec cat'
        self.tmux("new-session", "-d", "-x", width, "-y", height, script)

    def tmux(self, *words):
        result = self._machine.run([*self._tmux, *words])
        assert result.returncode == 0, result.stderr
        return result.stdout

    def shows(self, pattern, *options):
        def look():
            self.screen = self.tmux("capture-pane", "-p", *options)
            return re.search(pattern, self.screen, re.MULTILINE)

        try:
            return wait_until(look, pattern)
        finally:
            print(self.screen)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)


def test_bars_follow_a_tenant_live(machine):
    puppet = start(machine, "job", "--compute", 30)
    terminal = Terminal(machine)
    terminal.shows(r"^  job .* / 4 GiB .* 0% / 30% .*running .*force +1 +own-pid")
    puppet.alloc(2 * GiB - puppet.used())
    used, unused = terminal.shows(r"^  job +\[(\|+)( +)\] 2 GiB / 4 GiB").groups()
    assert abs(len(used) - len(unused)) <= 1
    puppet.busy()
    terminal.shows(r"^  job .*\[\|+[+ ]*\] [1-9]\d% / 30% +[1-9]\d% ")
    succeed(machine, "set", "job", "--memory", "1GiB")
    terminal.shows(r"^  job +\[\|+\++\] 2(\.\d+)? GiB / 1 GiB")
    succeed(machine, "pause", "job")
    terminal.shows(r"^  job .* paused")
    puppet.kill()
    terminal.shows(r"\A(?![\s\S]*job)[\s\S]*GPU 0")


@pytest.mark.parametrize(("key", "status"), [("q", r"0"), ("C-c", r"\d+")])
def test_it_leaves_the_terminal_as_it_was(machine, key, status):
    terminal = Terminal(machine)
    terminal.shows("q quits")
    terminal.tmux("send-keys", key)
    terminal.shows(f"restored {status}")
    assert "TENANT" not in terminal.screen


def test_it_adapts_to_every_size(machine):
    start(machine)
    terminal = Terminal(machine)
    terminal.shows("IDENTITY")
    terminal.resize(80, 24)
    terminal.shows(r"^  job +\[.*\] .* / 4 GiB +\[.*\] .* running$")
    terminal.resize(60, 10)
    terminal.shows(r"^  job +\d.* / 4 GiB +0% / - +0% +running$")
    terminal.resize(6, 2)
    terminal.shows(r"\ATENANT\nGPU 0\n\Z")
    terminal.resize(2, 1)
    terminal.shows(r"\ATE?\n\Z")
    terminal.resize(200, 50)
    terminal.shows(r"^  job .* own-pid$")


def test_rows_that_do_not_fit_are_reached_by_scrolling(machine):
    for name in ("first", "second", "third"):
        machine.start([*machine.aliquot_run("--name", name, "--gpu", 0, "--memory", "1g"), "cat"])
    terminal = Terminal(machine, height=5)
    terminal.shows(r"first.*\n.*1-3 of 5")
    terminal.tmux("send-keys", "NPage", "Down", "Down")
    terminal.shows(r"\ATENANT.*\n  first.*\n  second.*\n  third.*\n.*3-5 of 5")
    terminal.tmux("send-keys", "Up")
    terminal.shows("2-4 of 5")


@pytest.mark.parametrize(
    ("variable", "coloured"), [("TERM=screen", True), ("TERM=vt100", False), ("NO_COLOR=1", False)]
)
def test_colour_is_used_only_where_it_may_be(machine, variable, coloured):
    start(machine).alloc(GiB)
    terminal = Terminal(machine, before=f"NO_COLOR= {variable}")
    terminal.shows(r"job.*\|\|", "-e")
    assert ("\x1b[32m" in terminal.screen) == coloured


@pytest.mark.parametrize("name", ["dumb", "no-such-terminal"])
def test_a_terminal_that_cannot_be_drawn_on_gets_one_plain_frame(machine, name):
    Terminal(machine, before=f"TERM={name}").shows(r"TENANT[\s\S]*GPU 0[\s\S]*restored 0")


def test_it_goes_on_without_a_keyboard(machine):
    terminal = Terminal(machine, after="</dev/null")
    terminal.shows("GPU 0")
    start(machine)
    terminal.shows("^  job ")


def test_without_a_terminal_it_prints_one_plain_frame(machine):
    start(machine, "job", "--gpu", 0)
    machine.puppet().open()
    frame = succeed(machine, "top", "--interval", 0.05).stdout
    assert re.match(r"TENANT.*\nGPU 0 .*\n  all .*\n  job .*\n  no tenant .* 1 process\n", frame)
    assert "\x1b" not in frame
