"""Starts rig.cc on a simulated machine, and changes the conditions there."""

import json
from pathlib import Path

from harness import BUILD, wait_until

NVML = BUILD.sim / "libnvidia-ml.so.1"


def write(path, text):
    """All at once, since a process may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft")
    draft.write_bytes(text if isinstance(text, bytes) else text.encode())
    return draft.replace(path)


def set_conditions(machine, *lines):
    write(machine.folder / "conditions", "".join(f"{line}\n" for line in lines))


def start(machine, env=None, **arguments):
    """/sys, /proc and /dev are those under the machine's folder `system`."""
    defaults = {"node": "gpu-1", "system": machine.folder / "system", "state": machine.folder}
    words = [f"{name}={value}" for name, value in (defaults | arguments).items()]
    env = {"ALIQUOT_SIM_CONDITIONS": machine.folder / "conditions"} | (env or {})
    return machine.start([BUILD.program("cards_rig"), *words], env)


def refusal(machine, env=None, **arguments):
    """The one line with which it ends."""
    done = start(machine, env, **arguments).finish()
    assert done.returncode == 2, done.stderr
    [line] = done.stderr.splitlines()
    return line


class Rig:
    def __init__(self, machine, env=None, **arguments):
        self.process = start(machine, env, **arguments)

    def ask(self, *words):
        self.process.write_line(" ".join(map(str, words)))
        line = self.process.read_line()
        assert line is not None, self.process.stderr
        return json.loads(line)

    def until(self, condition):
        """The first snapshot that meets it."""
        seen = []

        def met():
            seen[:] = [self.ask("snapshot")]
            return condition(seen[0])

        try:
            wait_until(met)
        except AssertionError as error:
            raise AssertionError(f"the last snapshot was {seen}") from error
        return seen[0]

    def ready(self):
        return self.until(lambda snapshot: not snapshot["waiting"])

    def offers(self):
        return [card["offer"] for card in self.ready()["cards"]]

    def waits_for(self, words):
        return self.until(lambda snapshot: words in snapshot["waiting"])

    def health_becomes(self, *health):
        """Returns the cards' faults."""

        def met(snapshot):
            found = tuple(card["offer"].get("health", False) for card in snapshot["cards"])
            return not snapshot["waiting"] and found == health

        return [card["fault"] for card in self.until(met)["cards"]]

    def logs(self, words):
        wait_until(lambda: words in self.process.stderr, f"{words!r} in the log")

    def holds_driver(self):
        """An open NVML maps the simulated machine's state."""
        maps = Path(f"/proc/{self.process.pid}/maps").read_text()
        return f"{self.process.folder}/sim\n" in maps
