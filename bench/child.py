"""A measured program that answers in lines of JSON."""

import contextlib
import json
import select
import subprocess
from collections.abc import Sequence
from typing import IO

from rig import Environment

Answer = dict[str, float]

# A program that hangs is killed and reported like one that died.
TIMEOUT = 120


class Child:
    def __init__(self, command: Sequence[object], env: Environment, log: IO[str] | None) -> None:
        # Unbuffered, so that select sees every line that has not been read.
        self._process = subprocess.Popen(
            [str(word) for word in command],
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._input.close()
        self._end(grace=0 if error_type else TIMEOUT)
        self._output.close()

    def dismiss(self) -> None:
        """Lets it start to end, so that many can do that at once."""
        self._input.close()

    def tell(self, line: str = "") -> None:
        with contextlib.suppress(BrokenPipeError):  # The next answer says that it died.
            self._input.write(f"{line}\n".encode())

    def answer(self) -> Answer:
        """Its next line of JSON, or {"died": its exit status}."""
        while select.select([self._output], [], [], TIMEOUT)[0]:
            line = self._output.readline()
            if line.startswith(b"{"):
                return dict(json.loads(line))
            if not line:
                return {"died": self._end(grace=TIMEOUT)}
        return {"died": self._end(grace=0)}

    def _end(self, grace: float) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        self._process.kill()
        return self._process.wait()
