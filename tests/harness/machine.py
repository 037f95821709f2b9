"""A machine for one test: its cards, its runtime directory and the programs on it."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness.build import BUILD
from harness.process import TIMEOUT, Process, wait_until
from harness.puppet import Puppet

# Variables of whoever runs the tests, which would change what the tests see.
NOT_INHERITED = (
    "ALIQUOT_",
    "CUDA_DEVICE_",
    "CUDA_MODULE_",
    "CUDA_TASK_PRIORITY",
    "CUDA_VISIBLE_DEVICES",
    "GPU_CORE_",
    "LD_PRELOAD",
    "LIBCUDA_",
    "LIBVGPU_",
)
KEEPERS = ("aliquot-keeper\n", "aliquot-warden\n")


class Machine:
    """Programs start bare unless they are given the variables that `tenant` returns."""

    def __init__(self, real):
        self.real = real
        self.build = BUILD
        self._cleanup = contextlib.ExitStack()
        self._processes = []
        self._numbers = itertools.count()
        self._observer = None
        self._idle_bytes = 0

        # Not under pytest's tmp_path, which other users cannot reach.
        self.folder = Path(tempfile.mkdtemp(prefix="aliquot-test-", dir="/tmp"))
        self.folder.chmod(0o777)
        self.on_close(shutil.rmtree, self.folder)
        self.runtime = self.folder / "runtime"
        # Killed runs leave their keepers to tidy up, and every one of those must end.
        # A warden whose tenant's keeper was killed notices within 30 s.
        self.on_close(wait_until, lambda: not self.has_keepers(), "the keepers to end", 60)

        self.env = {k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)}
        self.env["ALIQUOT_RUNTIME_DIR"] = str(self.runtime)
        if real:
            self.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
            self._idle_bytes = self.used()
        else:
            self.env["LD_LIBRARY_PATH"] = str(self.build.sim)
            self.simulate("1x24GiB", state=self.folder / "sim", strict=1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._cleanup:
            for process in self._processes:
                if self._observer is None or process is not self._observer.process:
                    process.kill()
                    sys.stderr.write(process.stderr)
            if self._observer is not None:
                self.on_close(self._observer.kill)
            if self.real:
                # The next test measures from what the card holds when it starts.
                wait_until(lambda: self.used() < 64 << 20, "the card to be empty again")

    def on_close(self, function, *arguments):
        self._cleanup.callback(function, *arguments)

    def has_keepers(self):
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_keeper = (process / "comm").read_text() in KEEPERS
                if is_keeper and bytes(self.runtime) in (process / "environ").read_bytes():
                    return True
        return False

    def simulate(self, cards=None, **knobs):
        """Before anything starts: simulate("2x8GiB", context="2MiB", pids="hidden")."""
        assert not self.real, "mark the test sim_only"
        if cards:
            self.env["ALIQUOT_SIM"] = cards
        self.env |= {f"ALIQUOT_SIM_{name.upper()}": str(value) for name, value in knobs.items()}

    def share_build(self):
        """Switches to a copy of the built files that every user can reach."""
        if self.build is BUILD:
            self.build = BUILD.copy_to(self.folder / "build")
            if not self.real:
                self.env["LD_LIBRARY_PATH"] = str(self.build.sim)

    # Tenants

    def tenant(self, memory=None, compute=None, policy=None, priority=None, **more):
        """HAMi's variables for a new tenant. The programs that get the same ones share it."""
        return self.preloaded(
            CUDA_DEVICE_MEMORY_SHARED_CACHE=self.folder / f"ledger-{next(self._numbers)}",
            CUDA_DEVICE_MEMORY_LIMIT=memory,
            CUDA_DEVICE_SM_LIMIT=compute,
            GPU_CORE_UTILIZATION_POLICY=policy,
            CUDA_TASK_PRIORITY=priority,
            **more,
        )

    def preloaded(self, **variables):
        assert self.build.library.exists(), f"{self.build.library} is not built"
        chosen = {name: value for name, value in variables.items() if value is not None}
        return {"LD_PRELOAD": self.build.library, **chosen}

    # Programs

    def environment(self, env=None):
        """The machine's variables with `env` on top. A value of None removes one."""
        merged = self.env | (env or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def start(self, command, env=None, user=None, **options):
        """Starts a Process. `user` is a number; call share_build first. Options are Popen's."""
        if user is not None:
            options |= {"user": user, "group": user, "extra_groups": []}
        options.setdefault("cwd", self.folder)
        self._processes.append(Process(command, self.environment(env), **options))
        return self._processes[-1]

    def forget_ended(self):
        """For long tests: frees the IDs and descriptors of the processes that have ended."""
        for process in [each for each in self._processes if each.poll() is not None]:
            process.kill()
            self._processes.remove(process)

    def run(self, command, env=None, timeout=TIMEOUT, **options):
        """Runs a command to its end. Returns a subprocess.CompletedProcess, with text."""
        return self.start(command, env, **options).finish(timeout)

    def aliquot(self, *arguments, **options):
        return self.run([self.build.aliquot, *arguments], **options)

    def puppet(self, env=None, under=(), **options):
        """Starts a Puppet. `under` is a command to put before it, such as `aliquot_run`'s."""
        return Puppet(self.start([*under, self.build.puppet], env, **options))

    def aliquot_run(self, *options):
        """The words to put before a command: aliquot_run("--memory", "2GiB")."""
        return [self.build.aliquot, "run", *options, "--"]

    # The card, as seen from outside every tenant

    @property
    def observer(self):
        """A bare puppet that uses only NVML."""
        if self._observer is None:
            self._observer = self.puppet()
            self._observer("nvmlInit_v2")
        return self._observer

    def _device(self, card):
        return self.observer("nvmlDeviceGetHandleByIndex_v2", card, "?")

    def uuid(self, card=0):
        return self.observer("nvmlDeviceGetUUID", self._device(card), "?text 96")

    def used(self, card=0):
        """The bytes that the card really holds, beyond those it held before the test."""
        used = self.observer("nvmlDeviceGetMemoryInfo_v2", self._device(card), "?memory_v2")[2]
        return used - (self._idle_bytes if card == 0 else 0)

    def free(self, card=0):
        return self.observer("nvmlDeviceGetMemoryInfo_v2", self._device(card), "?memory_v2")[1]

    def processes(self, card=0):
        """{PID: bytes}, without managed memory."""
        return self.observer.processes(self._device(card))

    def peak(self, card=0):
        """The most that a simulated card has ever held."""
        return self.observer("aliquotSimPeakMemory", card, "?")
