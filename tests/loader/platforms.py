"""The C libraries and processors that the library is run on, and the probe's answers there."""

import functools
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import BUILD, OUT_OF_MEMORY, ROOT, GiB

PROGRAMS = BUILD.program("loader")
NATIVE = PROGRAMS / "native"
LIBRARY = BUILD.library.name

# It has room for a context and for one of the two GiB that `allocate` asks for.
LIMIT = 2 * GiB
LIMITED = f"0 {OUT_OF_MEMORY} {LIMIT}"

# A probe's status after dlsym.
NO_ERROR, OWN_ERROR = 0, 1


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("ALIQUOT_STRICT") else pytest.skip)(f"{what} is missing")


@functools.cache
def tools():
    where = subprocess.check_output([ROOT / "scripts/setup.sh", "where"], text=True)
    return Path(where.strip())


def sysroot(processor):
    folder = tools() / f"sysroot/{processor}-conda-linux-gnu/sysroot"
    require(folder.exists(), f"the glibc 2.17 sysroot for {processor}")
    return folder


def library_for(processor):
    if processor == platform.machine():
        return BUILD.library
    sysroot(processor)
    require(shutil.which(f"{processor}-linux-gnu-g++"), f"the cross-compiler for {processor}")
    return PROGRAMS / processor / LIBRARY


class Place(NamedTuple):
    """Where an answer points. File and symbol are "-" for none."""

    file: str
    symbol: str
    offset: int
    status: int


class Platform:
    """`native` has the machine's driver. The others, `stand_in` included, have kit/stand_in.c."""

    def __init__(self, machine, name="native"):
        self.machine = machine
        self.library = BUILD.library
        self.folder = NATIVE if name == "stand_in" else PROGRAMS / name
        self._emulator = []
        self._loader = []
        self._libc = []
        self.driver = [self.folder]
        if name == "native":
            self.driver = machine.env.get("LD_LIBRARY_PATH", "").split(":")
        elif name != "stand_in":
            processor = platform.machine() if name == "old_glibc" else name
            self.library = library_for(processor)
            self._libc = [sysroot(processor) / "lib64"]
            self._loader = [self._libc[0] / "ld-2.17.so"]
            if name == "aarch64":
                require(shutil.which("qemu-aarch64"), "qemu-aarch64")
                self._emulator = ["qemu-aarch64"]

        # Without the stand-in, which lies beside them.
        self._plugins = machine.folder / "plugins"
        self._plugins.mkdir(exist_ok=True)
        for file in ("libplugin.so", "libdependency.so"):
            shutil.copy(self.folder / file, self._plugins)

    def start(self, *commands, program="probe", preload=None, driver=True, env=None, under=()):
        """By default the probe is a new tenant. `preload` is a list, and empty for a bare run."""
        folders = [*self._libc, self._plugins, *(self.driver if driver else [])]
        loading = {
            "LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder),
            "LD_PRELOAD": ":".join(map(str, [self.library] if preload is None else preload)),
        }
        variables = self.machine.tenant(memory=LIMIT) | loading | (env or {})
        command = [*under, *self._emulator]
        if self._emulator:  # These are not meant for the emulator itself.
            command += [word for name in loading for word in ("-E", f"{name}={variables[name]}")]
            variables |= dict.fromkeys(loading)
        return self.machine.start(
            [*command, *self._loader, self.folder / program, *commands], variables
        )

    def run(self, *commands, **options):
        """The lines of a probe that must end well and say nothing else."""
        result = self.start(*commands, **options).finish()
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    def find(self, queries, first=(), **options):
        """{(route, name): Place}. The commands `first` come before the look-ups."""
        lines = self.run(*first, *(f"find {route} {name}" for route, name in queries), **options)
        fields = (line.split() for line in lines[-len(queries) :])
        places = [Place(file, name, int(at), int(status)) for file, name, at, status in fields]
        return dict(zip(queries, places, strict=True))


@functools.cache
def hooked_names():
    return subprocess.check_output([NATIVE / "probe", "hooks"], text=True).split()


def unhooked_names():
    """The CUDA entry points that the library exports only for the gate's sake."""
    return re.findall(r"\bX\((cu\w+)\)", (ROOT / "src/preload/unhooked_table.h").read_text())


def has_system_driver():
    """Whether the loader finds a driver with no help."""
    command = [NATIVE / "probe", "find handle cuInit"]
    return not subprocess.check_output(command, env={}, text=True).startswith("-")


def on(*names):
    """Runs a test with the fixture `host` as each of these platforms."""
    cases = [
        pytest.param(name, marks=[] if name == "native" else pytest.mark.sim_only) for name in names
    ]
    return pytest.mark.parametrize("host", cases, indirect=True)


everywhere = on("native", "old_glibc", "aarch64")
