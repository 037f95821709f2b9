"""MIG devices in the spec."""

import json

import pytest
from agent.cdi.host import GPU, CdiNode, driver_version
from agent.cdi.rules import annotated_devices, inject
from agent.plugin.mig_node import KubeletOfMany, MigNode
from harness import wait_until

pytestmark = pytest.mark.sim_only

MINORS = "/proc/driver/nvidia-caps/mig-minors"


class MigCdiNode(CdiNode, MigNode):
    pass


def minor(card, instance):
    """That of its first compute instance is the next."""
    return 3 + card * 135 + instance * 9


def nodes_of(card, instance):
    first = minor(card, instance.id)
    plain = {path: path for path in (f"/dev/nvidia{card}", "/dev/nvidiactl", "/dev/nvidia-uvm")}
    return plain | {f"/dev/nvidia-caps/nvidia-cap{n}": ("c", 242, n) for n in (first, first + 1)}


@pytest.fixture
def node(machine):
    machine.simulate("2xA100")
    node = MigCdiNode(machine)
    node.host.files("/usr/bin/nvidia-ctk")
    node.host.install_driver(driver_version(machine))
    devices = "Character devices:\n  1 mem\n243 nvidia-caps-imex-channels\n242 nvidia-caps\n"
    node.host.files("/proc/devices", text=devices)
    lines = [
        f"gpu{card}/gi{instance}/{part}access {minor(card, instance) + offset}\n"
        for card in range(2)
        for instance in range(15)
        for offset, part in enumerate(["", "ci0/"])
    ]
    node.host.files(MINORS, text="config 1\nmonitor 2\n" + "".join(lines))
    return node


def test_a_dynamic_instance_is_in_the_spec_while_its_pod_lives(node):
    node.start_dynamic()
    allocation = node.admit_instances("pod", ("3g.20gb", 4))
    (instance,) = node.admin.instances(0)
    assert allocation.cdi_devices == [f"{GPU}={instance.uuid}"]
    node.agent.kill()
    node.start()
    assert node.injection(allocation).nodes == nodes_of(0, instance)

    def names():
        (spec,) = node.specs.glob("*.json")
        return [each["name"] for each in json.loads(spec.read_text())["devices"]]

    node.api.delete(f"{node.pods}/pod")
    wait_until(lambda: instance.uuid not in names(), "the device to leave the spec")


def test_a_static_device_has_its_own_nodes_once_the_host_numbers_them(node):
    KubeletOfMany.take_over(node)
    _, second = node.admin.split(1, ("3g.20gb", 0), ("3g.20gb", 4))
    (node.host / MINORS).rename(node.host / "/aside")
    node.launch("--mig-strategy=mixed", "--device-list-strategy=cdi-annotations")
    node.wait_for_state("waiting", f"gpu1/gi1/access in the host's {MINORS}")
    (node.host / "/aside").rename(node.host / MINORS)
    node.wait_for_state("serving")
    allocation = node.kubelet.mixed["nvidia.com/mig-3g.20gb"].allocate([second.uuid])
    names = annotated_devices(allocation.annotations)
    assert inject(node.specs, names).nodes == nodes_of(1, second)
