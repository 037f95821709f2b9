"""Tenants that are pods' containers, laid out as the agent does it (docs/formats.md)."""

import secrets
import shutil
import uuid as uuids

from harness.namespaces import unshared


class Container:
    """`cards` is {index: (bytes, percent)}, in the container's order."""

    def __init__(self, machine, label, cards, uid=None, init=False, policy="force"):
        namespace, pod, container = label.split("/")
        self.machine = machine
        self.uid = uid or str(uuids.uuid4())
        self.labels = {"namespace": namespace, "pod": pod, "container": container}
        self.name = f"pod-{secrets.token_hex(8)}"
        self.folder = machine.runtime / self.name
        self.home = self.folder / "private/container"

        grant = f"aliquot-grant 1\nname {self.name}\npolicy {policy}\n"
        for index, (memory, compute) in cards.items():
            grant += f"card {machine.uuid(index)} memory={memory} compute={compute}\n"
        draft = machine.runtime / f".{self.name}"
        (draft / "private/container").mkdir(parents=True)
        (draft / "board").mkdir()
        files = {
            "lock": "",
            "grant": f"{grant}end\n",
            "pod": f"aliquot-pod 1\nnamespace {namespace}\npod {pod}\nuid {self.uid}\n"
            f"container {container}\ninit {'yes' if init else 'no'}\n",
            "private/container/grant": f"{grant}ledger ledger\nruntime {machine.runtime}\nend\n",
            "private/container/ledger": "",
        }
        for name, text in files.items():
            (draft / name).write_text(text, errors="surrogateescape")
        draft.rename(self.folder)

    def puppet(self, device=0, mounted=False):
        """A process of the container, with a context. Only a mount ties it to the pod for sure."""
        env = self.machine.preloaded(ALIQUOT_GRANT=self.home / "grant")
        return self.machine.puppet(env, under=self._mount() if mounted else ()).open(device)

    def puppet_without_library(self, device=0):
        """One that has the container's mount but cannot load the library, as a static program."""
        return self.machine.puppet(under=self._mount()).open(device)

    def remove(self):
        shutil.rmtree(self.folder.rename(self.folder.with_name(f".{self.name}")))

    def _mount(self):
        point = self.machine.folder / "etc-aliquot"
        point.mkdir(exist_ok=True)
        return unshared(f"mount --bind '{self.home}' {point}")
