"""Processes that keep the card busy with kernels of a chosen length (load_worker.cc)."""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence

from child import Answer, Child
from rig import Environment, program

STEP_SECONDS = 0.01


class Worker:
    def __init__(self, child: Child) -> None:
        self._child = child

    def send(self, line: str) -> None:
        self._child.tell(line)

    def answer(self) -> Answer:
        answer = self._child.answer()
        return sys.exit(f"a worker ended: {answer}") if "died" in answer else answer

    def ask(self, line: str) -> Answer:
        self.send(line)
        return self.answer()


def ask_all(workers: Sequence[Worker], line: str) -> list[Answer]:
    for worker in workers:
        worker.send(line)
    return [worker.answer() for worker in workers]


@contextlib.contextmanager
def workers_in(environments: Sequence[Environment], *words: str) -> Iterator[list[Worker]]:
    with contextlib.ExitStack() as stack:
        command = [program("load_worker"), *words]
        children = [stack.enter_context(Child(command, env, log=None)) for env in environments]
        workers = [Worker(child) for child in children]
        for worker in workers:
            worker.answer()
        yield workers
        for child in children:
            child.dismiss()


def pace(first: Answer, last: Answer, of: str = "kernels") -> float:
    """How much a second was added between two answers."""
    return (last[of] - first[of]) / (last["moment"] - first["moment"])


class Kernels:
    """The commands for kernels of each length, and their pace on the bare driver.

    A worker that is `computing` works on its CPU after each launch, for as long as the kernel.
    """

    def __init__(self, bare: Worker, step: float = STEP_SECONDS, computing: bool = False) -> None:
        self._bare = bare
        self._step = step
        self._computing = computing
        self._paces: dict[float, float] = {}
        rounds = 200_000
        self._rounds_per_second = rounds * self._measure(f"run {rounds} 10 0 0")

    def run(self, seconds: float, step: float | None = None, pause: float = 0) -> str:
        step = self._step if step is None else step
        rounds = max(round(seconds * self._rounds_per_second), 1)
        on_cpu = round(seconds * 1e6) if self._computing else 0
        return f"run {rounds} {max(round(step / seconds), 1)} {round(pause * 1e6)} {on_cpu}"

    def bare_pace(self, seconds: float) -> float:
        """Call it first while the card is idle."""
        if seconds not in self._paces:
            self._paces[seconds] = self._measure(self.run(seconds))
        return self._paces[seconds]

    def _measure(self, command: str) -> float:
        self._bare.ask(command)
        time.sleep(0.1)
        first = self._bare.ask("mark")
        time.sleep(0.5)
        return pace(first, self._bare.ask("rest"))
