"""A node for one test: the real agent, a stand-in for the kubelet, and pods that are bound."""

import json
import secrets
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from agent.plugin.kubelet import Kubelet
from harness import BUILD, wait_until
from harness.namespaces import unshared

ALLOCATED = "hami.io/vgpu-devices-allocated"
LIBRARY = "/opt/aliquot/lib/libaliquot.so"


class Container(NamedTuple):
    """`cards` are indices or UUIDs. `role` is "regular", "init" or "sidecar"."""

    name: str = "main"
    memory: int = 1024
    cores: int = 0
    cards: tuple = (0,)
    role: str = "regular"
    env: dict = {}
    limits: dict = {}


class Node:
    def __init__(self, machine, api, namespace, name=None):
        self.machine, self.api, self.namespace = machine, api, namespace
        self.name = name or f"node-{secrets.token_hex(4)}"
        self.path = f"/api/v1/nodes/{self.name}"
        self.pods = f"/api/v1/namespaces/{namespace}/pods"
        self.state = machine.folder / "state"
        self.installed = machine.folder / "hook/aliquot"
        self.conditions = machine.folder / "conditions"
        self.agent = None
        self.kubelet = Kubelet(machine.folder / "kubelet")
        self.kubelet.start()
        machine.on_close(self.kubelet.stop)
        api.create("/api/v1/nodes", {"metadata": {"name": self.name}})
        machine.on_close(api.delete, self.path)

    # The agent

    def command(self, *flags, **settings):
        """`settings` go under `nvidia` in device-config.yaml."""
        folder = self.machine.folder
        (folder / "device-config.yaml").write_text(json.dumps({"nvidia": settings}))
        return [
            BUILD.agent,
            "--device-plugin",
            f"--node-name={self.name}",
            f"--kubeconfig={self.api.kubeconfig}",
            f"--kubelet-dir={self.kubelet.folder}",
            f"--state-dir={self.state}",
            f"--hook-path={self.installed.parent}",
            f"--broker-socket={folder / 'broker/broker.sock'}",
            f"--config-file={folder / 'device-config.yaml'}",
            f"--node-config-file={folder / 'config.json'}",
            "--metrics-bind-address=",
            "--info-bind-address=",
            *([] if self.machine.real else [f"--simulate={self.machine.env['ALIQUOT_SIM']}"]),
            *flags,
        ]

    def launch(self, *flags, env=None, under=(), **settings):
        own = {"ALIQUOT_SIM_CONDITIONS": self.conditions}
        command = [*under, *self.command(*flags, **settings)]
        self.agent = self.machine.start(command, own | (env or {}))
        return self.agent

    def start(self, *flags, **options):
        """Returns once the node takes pods."""
        before = self.kubelet.registrations
        self.launch(*flags, **options)
        self.wait_for_registration(before)
        return self

    def wait_for_registration(self, before):
        def registered():
            assert self.agent.poll() is None, self.agent.stderr
            return self.kubelet.registrations > before

        wait_until(registered, "the plugin to register")
        self.kubelet.wait_for_plugin()
        self.wait_for_state("serving")

    def stop(self):
        self.agent.signal(signal.SIGTERM)
        assert self.agent.wait() == 0

    def reboot(self):
        """Leaves the kubelet running again, and the agent not."""
        self.agent.kill()
        self.kubelet.stop()
        shutil.rmtree(self.machine.runtime)
        self.kubelet.start()

    def release_driver(self, released=True):
        label = {"aliquot.io/release-driver": "true" if released else None}
        self.api.patch(self.path, {"metadata": {"labels": label}})
        self.wait_for_state(*(("waiting", "release-driver=true") if released else ("serving",)))

    def set_conditions(self, *lines):
        """Of the simulated cards."""
        draft = self.conditions.with_suffix(".draft")
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.rename(self.conditions)

    # What it leaves to be seen

    def annotations(self):
        return self.api.get(self.path)["metadata"].get("annotations", {})

    def cards(self):
        return json.loads(self.annotations()["hami.io/node-nvidia-register"])

    def uuid(self, card):
        return card if isinstance(card, str) else self.cards()[card]["id"]

    def wait_for_state(self, state, reason=""):
        def reached():
            said = json.loads(self.annotations().get("aliquot.io/agent", "{}"))
            return said.get("state") == state and reason in said.get("reason", "")

        wait_until(reached, f"the state {state} {reason}")

    def records(self):
        return sorted((self.state / "containers").iterdir())

    def tenants(self):
        return sorted(entry for entry in self.machine.runtime.iterdir() if entry.is_dir())

    def libraries(self):
        return sorted(self.installed.glob("libaliquot-*"))

    # Pods

    def bind(self, name, *containers, annotations=None):
        """Creates a pod as it is after a scheduler's bind. An annotation of None is left out."""
        containers = containers or [Container()]
        spec = {"nodeName": self.name, "containers": [], "initContainers": []}
        booking = ""
        for each in containers:
            limits = {self.kubelet.resource: len(each.cards)} if each.cards else {}
            entry = {
                "name": each.name,
                "image": "none",
                "resources": {"limits": limits | each.limits},
                "env": [{"name": key, "value": value} for key, value in each.env.items()],
            }
            if each.role == "sidecar":
                entry["restartPolicy"] = "Always"
            spec["containers" if each.role == "regular" else "initContainers"].append(entry)
            slices = (
                f"{self.uuid(card)},NVIDIA,{each.memory},{each.cores}:" for card in each.cards
            )
            booking += "".join(slices) + ";"
        chosen = {ALLOCATED: booking} | (annotations or {})
        kept = {key: value for key, value in chosen.items() if value is not None}
        return self.api.create(
            self.pods, {"metadata": {"name": name, "annotations": kept}, "spec": spec}
        )

    def admit(self, name, **container):
        """The Allocation of a new pod with one container."""
        return self.kubelet.admit(self.bind(name, Container(**container)))["main"]

    def set_phase(self, name, phase):
        self.api.patch(f"{self.pods}/{name}/status", {"status": {"phase": phase}})

    def inside(self, allocation, env=None, user=0):
        """Words to put before a command, so that it runs with the mounts and variables given.

        `env` replaces those variables, as `env -i` does.
        """
        env = dict(allocation.env if env is None else env)
        if self.machine.real and "LD_LIBRARY_PATH" in self.machine.env:
            env["LD_LIBRARY_PATH"] = self.machine.env["LD_LIBRARY_PATH"]  # To find the driver.
        specification = json.dumps({"mounts": allocation.mounts, "env": env, "user": user})
        root = tempfile.mkdtemp(dir=self.machine.folder)
        runtime = Path(__file__).with_name("runtime.py")
        return [*unshared(), sys.executable, "-I", runtime, root, specification]

    def puppet(self, allocation, **options):
        return self.machine.puppet(under=self.inside(allocation, **options))


def grant_of(allocation):
    """The lines of the container's grant."""
    return (Path(allocation.mounts["/etc/aliquot"].source) / "grant").read_text().splitlines()
