"""The installed man pages, and completion in real shells."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import BUILD, TIMEOUT, Machine, wait_until

pytestmark = pytest.mark.sim_only

PAGES = {"aliquot": 1, "kubectl-aliquot": 1, "aliquot-agent": 8, "aliquot-scheduler": 8}


def output(*command, **more):
    return subprocess.check_output(command, text=True, **more)


def flags_in_help(*command):
    terms = re.findall(r"^  (-\S+(?: --\S+)?)", output(*command, "--help"), re.M)
    return set(re.findall(r"--[\w-]+", " ".join(terms)))


def offers(*command):
    *lines, _ = output(command[0], "__complete", *command[1:]).splitlines()
    return {line.split("\t")[0] for line in lines}


@pytest.mark.parametrize("name", PAGES)
def test_the_page_and_the_completions_have_every_option_of_the_help(prefix, need, name):
    need("groff")
    page = prefix / f"share/man/man{PAGES[name]}/{name}.{PAGES[name]}"
    shown = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", page], capture_output=True, text=True
    )
    assert (shown.returncode, shown.stderr) == (0, "")
    program = prefix / "bin" / name
    commands = [[program], *([program, word] for word in offers(program, ""))]
    if name == "aliquot":
        commands.append([program, "set", "pod/web"])
    helped = set().union(*(flags_in_help(*command) for command in commands))
    offered = set().union(*(offers(*command, "--") for command in commands))
    assert len(helped) > 10
    assert offered == helped
    if name == "aliquot":
        helped -= flags_in_help(program, "status")
    assert helped <= set(re.findall(r"--[\w-]+", shown.stdout))


@pytest.mark.parametrize("name", ["aliquot", "kubectl-aliquot"])
def test_the_page_says_that_why_takes_a_pod(prefix, name):
    page = (prefix / f"share/man/man1/{name}.1").read_text()
    assert re.search(r"aliquot why\\fR .* \\fIPOD\\fR$", page, re.M)


@pytest.fixture(scope="module")
def terminal_env(prefix):
    """With the tenant train-7 running, and a folder that holds cluster.yaml."""
    with Machine(real=False) as machine:
        run = [BUILD.aliquot, "run", "--name", "train-7", "--memory", "1GiB", "sleep", "600"]
        machine.start(run)
        wait_until((machine.runtime / "train-7/grant").exists, "the tenant")
        (machine.folder / "cluster.yaml").touch()
        yield {
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "HOME": str(machine.folder),
            "TERM": "dumb",
            "XDG_DATA_DIRS": f"{prefix}/share",
            "SHARE": f"{prefix}/share",
            "ALIQUOT_RUNTIME_DIR": str(machine.runtime),
        }


# What is typed, and the last word after one Tab.
CASES = {
    "aliquot pau": "pause",
    "aliquot pause --sw": "--swap",
    "aliquot pause --timeout 3 tr": "train-7",
    "aliquot set train-7 --policy b": "borrow",
    "aliquot ps --output=j": "--output=json",
    "aliquot plan clu": "cluster.yaml",
    "aliquot run --memory=1GiB -- aliquot-sched": "aliquot-scheduler",
    "aliquot run --name x aliquot doc": "doctor",
    "aliquot status --by nam": "namespace",
    "aliquot set pod/web --conta": "--container",
    "aliquot-scheduler --node-scheduler-policy s": "spread",
    "aliquot-agent --kubeconfig clu": "cluster.yaml",
}

SHELLS = {
    "bash": ("bash --norc -i", ". /usr/share/bash-completion/bash_completion"),
    "zsh": (
        "zsh -f -i",
        "bindkey -e; fpath+=$SHARE/zsh/site-functions; autoload compinit; compinit -uD",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(terminal_env, need, shell):
    need(shell)
    command, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = terminal_env | {"TERM": "xterm"}
    process = subprocess.Popen(
        ["setsid", "-c", *command.split()], env=env, cwd=env["HOME"], **streams
    )

    def enter(keys):
        """The last word that `show` was given."""
        os.write(ours, f"{keys}\n".encode())
        seen = b""
        # The next line is typed only at the prompt, where Tab and Ctrl-A mean something.
        while not (found := re.search(rb"<<([^%\s]*)>>.*ready:", seen, re.S)):
            assert select.select([ours], [], [], TIMEOUT)[0], seen
            seen += os.read(ours, 65536)
        return found[1].decode()

    try:
        enter(setup + '; PS1=rea""dy:; show() { printf "<<%s>>\\n" "${@: -1}"; }; show')
        assert {line: enter(f"{line}\t\x01show ") for line in CASES} == CASES
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_fish_completes(terminal_env, need):
    need("fish")
    script = "for line in $argv; echo (complete -C $line | string split -f1 \\t); end"
    lines = output("fish", "-c", script, *CASES, env=terminal_env, cwd=terminal_env["HOME"])
    assert dict(zip(CASES, lines.splitlines(), strict=True)) == CASES
