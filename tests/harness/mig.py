"""MIG on simulated cards as an administrator sees and changes it, with none of the agent's code.

The simulated driver reads its variables once, so each call runs this file as a program.
"""

import ctypes
import json
import subprocess
import sys
from ctypes import byref, c_uint, c_void_p
from typing import NamedTuple

VERSIONED_PROFILE = 152 | 2 << 24


class Instance(NamedTuple):
    profile: str
    start: int
    id: int
    uuid: str  # None while it has no compute instance.


class MigAdmin:
    def __init__(self, env):
        """`env` has the simulator's variables, and LD_LIBRARY_PATH."""
        from harness.build import BUILD  # Not above, since this file also runs by itself.

        self._env = env | BUILD.run_times

    def is_on(self, card):
        return self._ask(card, "is_on")

    def instances(self, card):
        return sorted(
            (Instance(*each) for each in self._ask(card, "instances")), key=lambda i: i[1]
        )

    def places(self, card):
        return [(each.profile, each.start) for each in self.instances(card)]

    def switch(self, card, on=True):
        self._ask(card, "switch", on)

    def split(self, card, *places, compute=True):
        """Switches MIG on, and makes an instance for each (profile, start). Returns all it has."""
        self._ask(card, "split", places, compute)
        return self.instances(card)

    def _ask(self, *request):
        command = [sys.executable, "-I", "-S", __file__, json.dumps(request)]
        done = subprocess.run(command, env=self._env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


class _Card:
    def __init__(self, index):
        self.nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self.call("nvmlInit_v2")
        self.device = self.get(c_void_p, "nvmlDeviceGetHandleByIndex_v2", index)

    def call(self, name, *arguments):
        result = getattr(self.nvml, name)(*arguments)
        assert result == 0, f"{name} returned {result}"

    def get(self, kind, name, *arguments):
        value = kind()
        self.call(name, *arguments, byref(value))
        return value

    def is_on(self):
        current = c_uint()
        self.get(c_uint, "nvmlDeviceGetMigMode", self.device, byref(current))
        return current.value == 1

    def switch(self, on):
        assert self.get(c_uint, "nvmlDeviceSetMigMode", self.device, int(on)).value == 0

    def profiles(self):
        """{name: (ID, compute slices)}"""
        found = {}
        for number in range(17):
            info = (c_uint * 38)(VERSIONED_PROFILE)
            if self.nvml.nvmlDeviceGetGpuInstanceProfileInfoV(self.device, number, info) == 0:
                name = bytes(info)[56:].rstrip(b"\0").decode().removeprefix("MIG ")
                found[name] = (info[1], info[3])
        return found

    def split(self, places, compute):
        self.switch(True)
        for name, start in places:
            profile, slices = self.profiles()[name]
            spans, function = (c_uint * 16)(), "nvmlDeviceGetGpuInstancePossiblePlacements_v2"
            self.get(c_uint, function, self.device, profile, spans)
            span, function = (
                (c_uint * 2)(start, spans[1]),
                "nvmlDeviceCreateGpuInstanceWithPlacement",
            )
            instance = self.get(c_void_p, function, self.device, profile, span)
            if compute:
                filling = min(slices - 1, 4)
                self.get(c_void_p, "nvmlGpuInstanceCreateComputeInstance", instance, filling)

    def uuids(self):
        """By the GPU instance's ID. The agent may destroy one between any two calls."""
        found, nvml = {}, self.nvml
        for index in range(7):
            device, number, text = c_void_p(), c_uint(), ctypes.create_string_buffer(96)
            if not (
                nvml.nvmlDeviceGetMigDeviceHandleByIndex(self.device, index, byref(device))
                or nvml.nvmlDeviceGetUUID(device, text, 96)
                or nvml.nvmlDeviceGetGpuInstanceId(device, byref(number))
            ):
                found[number.value] = text.value.decode()
        return found

    def instances(self):
        found, uuids = [], self.uuids()
        for name, (profile, _) in self.profiles().items():
            handles = (c_void_p * 7)()
            count = self.get(c_uint, "nvmlDeviceGetGpuInstances", self.device, profile, handles)
            for handle in handles[: count.value]:
                info = (c_uint * 6)()
                if self.nvml.nvmlGpuInstanceGetInfo(c_void_p(handle), info) == 0:
                    found.append((name, info[4], info[2], uuids.get(info[2])))
        return found


if __name__ == "__main__":
    card, action, *rest = json.loads(sys.argv[1])
    print(json.dumps(getattr(_Card(card), action)(*rest)))
