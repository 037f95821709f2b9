"""A made-up host with the simulated driver installed on it, and the agent that serves it."""

import os
import platform
import re
import shutil
import stat
import subprocess

import pytest
from agent.cdi.rules import inject
from agent.plugin.api_stand_in import ApiStandIn
from agent.plugin.node import Node
from harness import BUILD

VENDOR = "k8s.device-plugin.nvidia.com"
GPU = f"{VENDOR}/gpu"
LIBRARIES = f"/usr/lib/{platform.machine()}-linux-gnu"


def driver_version(machine):
    return machine.observer("nvmlSystemGetDriverVersion", "?text 80")


def system_libraries(*programs):
    """The files that those need, and those of glibc that NVIDIA's libraries are linked against."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    files = set(re.findall(r"(/\S+) \(0x", listing))
    (glibc,) = {os.path.dirname(file) for file in files if file.endswith("/libc.so.6")}
    files |= {f"{glibc}/lib{name}" for name in ("dl.so.2", "m.so.6", "pthread.so.0", "rt.so.1")}
    return sorted(file for file in files if not re.search("libcuda|libnvidia", file))


class Tree:
    """A root, whose paths are given as its own programs see them."""

    def __init__(self, folder):
        self.folder = folder

    def __truediv__(self, path):
        return self.folder / path.lstrip("/")

    def _place(self, path):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        return self / path

    def files(self, *paths, text=""):
        for path in paths:
            self._place(path).write_text(text)

    def link(self, path, target):
        self._place(path).symlink_to(target)

    def nodes(self, *names):
        """Each is /dev/null under another name."""
        for name in names:
            os.mknod(self._place(f"/dev/{name}"), stat.S_IFCHR | 0o666, os.makedev(1, 3))

    def simulated(self, name, path):
        shutil.copy(BUILD.sim / f"{name}.so.1", self._place(path))

    def install_driver(self, version, folder=LIBRARIES, nodes=True):
        for name in ("libcuda", "libnvidia-ml"):
            self.simulated(name, f"{folder}/{name}.so.{version}")
            self.link(f"{folder}/{name}.so.1", f"{name}.so.{version}")
        self.link(f"{folder}/libcuda.so", "libcuda.so.1")
        if nodes:
            self.nodes("nvidiactl", "nvidia-uvm", "nvidia0", "nvidia1")


class CdiNode(Node):
    """Its agent takes the driver that it finds for a real one. `host` is the host's root."""

    def __init__(self, machine):
        if os.geteuid() != 0:
            pytest.skip("the agent runs as root")
        api = ApiStandIn(machine.folder)
        machine.on_close(api.close)
        machine.on_close(shutil.rmtree, machine.runtime, True)
        super().__init__(machine, api, "team")
        self.host = Tree(machine.folder / "host")
        self.specs = machine.folder / "cdi"

    def command(self, *flags, **settings):
        own = ["--simulate=", f"--host-root={self.host.folder}", f"--cdi-spec-dir={self.specs}"]
        if not any(flag.startswith("--device-list-strategy") for flag in flags):
            own.append("--device-list-strategy=cdi-cri")
        return super().command(*own, *flags, **settings)

    def injection(self, allocation):
        return inject(self.specs, allocation.cdi_devices)
