"""What the benchmarks share: the library under test, tenants of it, and the card from outside."""

import argparse
import contextlib
import ctypes
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("ALIQUOT_BUILD") or HERE.parent / "build")
LIBRARY = BUILD / "lib/libaliquot.so"
MIB = 1 << 20
OUT_OF_MEMORY = 2

# Takes 1.5 GiB, and exits with the first error.
TAKE_TOO_MUCH = """
import ctypes as c
cuda, handle = c.CDLL("libcuda.so.1"), c.c_void_p()
raise SystemExit(
    cuda.cuInit(0)
    or cuda.cuDevicePrimaryCtxRetain(c.byref(handle), 0)
    or cuda.cuCtxSetCurrent(handle)
    or cuda.cuMemAlloc_v2(c.byref(handle), c.c_size_t(3 << 29))
)
"""

Environment = dict[str, str]
Limits = Mapping[str, object]


def new_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def program(name: str) -> Path:
    path = BUILD / "tests/bin" / name
    return path if path.exists() else sys.exit(f"no {path} (`make bench-programs` builds it)")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def percentile(values: Sequence[float], rank: float) -> float:
    """By nearest rank: the least value that `rank` percent of the values do not exceed."""
    if not values:
        return math.nan
    return sorted(values)[max(1, math.ceil(rank * len(values) / 100)) - 1]


class Tenants:
    """Environments for programs, bare or under the library through HAMi's variables alone."""

    def __init__(self, library: Path, scratch: Path, runtime: Path) -> None:
        self.scratch = scratch
        self._library = library
        self._runtime = runtime

    def bare(self) -> Environment:
        # CUDA then numbers the cards as NVML does.
        own = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "ALIQUOT_RUNTIME_DIR": str(self._runtime)}
        limiting = (
            "ALIQUOT_GRANT",
            "CUDA_DEVICE_",
            "CUDA_TASK_PRIORITY",
            "CUDA_VISIBLE_DEVICES",
            "GPU_CORE_",
            "LD_PRELOAD",
        )
        return {k: v for k, v in os.environ.items() if not k.startswith(limiting)} | own

    def apart(self, limits: Limits) -> Environment:
        """A tenant that has no neighbours, although others wait for their turn to be measured."""
        return self.new(limits) | {"ALIQUOT_RUNTIME_DIR": tempfile.mkdtemp(dir=self._runtime)}

    def new(self, limits: Limits) -> Environment:
        """The programs that get the same environment are one tenant."""
        ledger = Path(tempfile.mkdtemp(dir=self.scratch)) / "tenant.cache"
        return self.bare() | {
            "LD_PRELOAD": str(self._library),
            "LIBCUDA_LOG_LEVEL": "0",
            "GPU_CORE_UTILIZATION_POLICY": "force",
            "CUDA_DEVICE_MEMORY_SHARED_CACHE": str(ledger),
            **{name: str(value) for name, value in limits.items()},
        }


def take_too_much(env: Environment) -> int:
    command = [sys.executable, "-c", TAKE_TOO_MUCH]
    return subprocess.run(command, env=env, capture_output=True).returncode


@contextlib.contextmanager
def tenants_of(library: Path) -> Iterator[Tenants]:
    """Ends the program unless the library loads and limits: it would otherwise look very fast."""
    library = library.resolve()
    with (
        tempfile.TemporaryDirectory(prefix="aliquot-bench-") as scratch,
        tempfile.TemporaryDirectory(prefix="aliquot-bench-", dir="/dev/shm") as runtime,
    ):
        tenants = Tenants(library, Path(scratch), Path(runtime))
        maps = subprocess.run(
            ["cat", "/proc/self/maps"], env=tenants.new({}), capture_output=True, text=True
        )
        if str(library) not in maps.stdout:
            sys.exit(f"cannot preload {library} (`make build` builds it)\n{maps.stderr}".strip())
        small = tenants.apart({"CUDA_DEVICE_MEMORY_LIMIT": "1g"})
        status = take_too_much(small)
        # Without a card there is nothing to limit.
        if status != OUT_OF_MEMORY and take_too_much(tenants.bare()) == 0:
            sys.exit(f"{library} limits nothing: 1.5 GiB under a limit of 1 gave result {status}")
        yield tenants


def add_limiters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--library", type=Path, default=LIBRARY)
    parser.add_argument(
        "--peer", type=Path, help="another limiter that reads HAMi's variables, to measure as well"
    )


def add_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=["aliquot", "peer"], help="to measure just that limiter")


def chosen(limiters: dict[str, Tenants], options: argparse.Namespace) -> dict[str, Tenants]:
    if options.only is None:
        return limiters
    if options.only not in limiters:
        sys.exit("--only peer needs --peer")
    return {options.only: limiters[options.only]}


@contextlib.contextmanager
def limiters_of(options: argparse.Namespace) -> Iterator[dict[str, Tenants]]:
    libraries = {"aliquot": options.library, "peer": options.peer}
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(tenants_of(path)) for name, path in libraries.items() if path
        }


class Card:
    """The first card, as NVML shows it to a process outside every tenant."""

    def __init__(self) -> None:
        try:
            self._nvml = ctypes.CDLL("libnvidia-ml.so.1")
        except OSError as error:
            sys.exit(f"this benchmark needs NVIDIA's driver: {error}")
        self._handle = ctypes.c_void_p()
        self._call("nvmlInit_v2")
        self._call("nvmlDeviceGetHandleByIndex_v2", 0, ctypes.byref(self._handle))
        self.name = self._text("nvmlDeviceGetName", self._handle)
        self.driver = self._text("nvmlSystemGetDriverVersion")
        self.simulated = "Simulated" in self.name

    def __str__(self) -> str:
        if self.simulated:
            return "SIMULATED driver: these figures say nothing about a GPU"
        return f"{self.name}, driver {self.driver}, {os.cpu_count()} cores"

    def total_mib(self) -> int:
        return self._memory_mib()[0]

    def free_mib(self) -> int:
        return self._memory_mib()[1]

    def used_mib(self) -> int:
        return self._memory_mib()[2]

    def _memory_mib(self) -> list[int]:
        memory = (ctypes.c_uint64 * 3)()
        self._call("nvmlDeviceGetMemoryInfo", self._handle, memory)
        return [size // MIB for size in memory]

    def _text(self, function: str, *arguments: object) -> str:
        text = ctypes.create_string_buffer(96)
        self._call(function, *arguments, text, len(text))
        return text.value.decode()

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._nvml, function)(*arguments):
            sys.exit(f"{function} failed with NVML error {status}")
