"""A node with three simulated cards that have MIG."""

import json

from agent.plugin.kubelet import Kubelet
from agent.plugin.node import ALLOCATED, Container, Node
from agent.plugin.wire import Message
from harness import wait_until
from harness.mig import MigAdmin

INSTANCES = "hami.io/vgpu-mig-allocations"
SIZES = {"1g.5gb": 1, "1g.10gb": 2, "2g.10gb": 2, "3g.20gb": 4, "4g.20gb": 4, "7g.40gb": 8}
MEMORY = {1: 4864, 2: 9856, 4: 19968, 8: 40192}


class KubeletOfMany(Kubelet):
    """Follows each nvidia.com/mig-* resource as a Kubelet of its own, in `mixed`."""

    def __init__(self, folder):
        super().__init__(folder)
        self.mixed = {}

    @classmethod
    def take_over(cls, node):
        node.kubelet.stop()
        node.kubelet = cls(node.machine.folder / "kubelet-of-many")
        node.kubelet.start()
        node.machine.on_close(node.kubelet.stop)

    def _register(self, data, context):
        resource = Message(data).text(3)
        if not resource.startswith("nvidia.com/mig-"):
            return super()._register(data, context)
        follower = Kubelet(self.folder / resource)
        follower.plugins = self.plugins
        self.mixed[resource] = follower
        return follower._register(data, context)

    def stop(self):
        super().stop()
        for follower in self.mixed.values():
            follower.hang_up()

    def offers(self):
        return {name: sorted(each.devices or ()) for name, each in list(self.mixed.items())}


class MigNode(Node):
    @property
    def admin(self):
        return MigAdmin(self.machine.environment())

    def configure(self, **entry):
        config = {"nodeconfig": [{"name": self.name, **entry}]}
        (self.machine.folder / "config.json").write_text(json.dumps(config))

    def start_dynamic(self, *flags, **options):
        """With card 0 in dynamic MIG."""
        self.configure(devicemodes={"mig": {"index": [0]}})
        self.start(*flags, **options)
        self.wait_for_mig(0)

    def wait_for_mig(self, card):
        wait_until(lambda: "migProfiles" in self.cards()[card], f"card {card}'s profiles")
        wait_until(lambda: self.kubelet.devices[f"{self.uuid(card)}-0"].healthy, "its replicas")

    def wait_for_log(self, words):
        wait_until(lambda: words in self.agent.stderr, f"the agent to say {words}")

    def wait_for_places(self, *places):
        wait_until(lambda: self.admin.places(0) == list(places), f"the instances {places}")

    def bind_instances(self, name, *places, init=()):
        """Each place is a (profile, start) of card 0. `init` are those of an init container."""
        card, booking, items, containers = self.uuid(0), "", [], []
        for role, own in (("init", init), ("regular", places)):
            if not own:
                continue
            for index, (profile, start) in enumerate(own):
                booking += f"{card},NVIDIA,{MEMORY[SIZES[profile]]},15:"
                item = {"containerIndex": len(containers), "deviceIndex": index, "gpuUUID": card}
                place = {"start": start, "size": SIZES[profile]}
                items.append(item | {"profile": profile, "placement": place})
            booking += ";"
            container = "main" if role == "regular" else role
            containers.append(Container(container, cards=(0,) * len(own), role=role))
        annotations = {ALLOCATED: booking, INSTANCES: json.dumps(items)}
        return self.bind(name, *containers, annotations=annotations)

    def admit_instances(self, name, *places):
        return self.kubelet.admit(self.bind_instances(name, *places))["main"]

    def occupy(self, instance):
        """A CUDA program of no pod in an instance."""
        return self.machine.puppet({"ALIQUOT_SIM_VISIBLE": instance.uuid}).open()
