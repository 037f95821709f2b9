"""A driver that is late, elsewhere, being replaced or stuck."""

import ctypes.util

import pytest
from agent.cards.rig import NVML, Rig, set_conditions, write
from harness import wait_until

pytestmark = pytest.mark.sim_only

OFF_THE_PATH = {"LD_LIBRARY_PATH": None}
without_driver = pytest.mark.skipif(
    ctypes.util.find_library("nvidia-ml"), reason="this machine has NVIDIA's driver"
)


def install(root, folder, version="580.1", absolute=False):
    library = write(root / folder / f"libnvidia-ml.so.{version}", NVML.read_bytes())
    link = library.with_name(NVML.name)
    link.unlink(missing_ok=True)
    link.symlink_to(f"/{folder}/{library.name}" if absolute else library.name)
    return library


@without_driver
def test_each_missing_step_is_named_and_a_late_driver_is_found(machine):
    system, root = machine.folder / "system", machine.folder / "run/nvidia/driver"
    write(system / "sys/bus/pci/devices/0000:00:01.0/vendor", "0x8086\n")
    rig = Rig(machine, OFF_THE_PATH, roots=root)
    rig.waits_for("the PCI bus has none")
    write(system / "sys/bus/pci/devices/0000:10:00.0/class", "0x030200\n")
    write(system / "sys/bus/pci/devices/0000:10:00.0/vendor", "0x10de\n")
    rig.waits_for("its kernel module is not loaded, and libnvidia-ml.so.1 is not")
    write(system / "proc/driver/nvidia/version", "NVRM version: 580.1\n")
    rig.waits_for(f"or under {root}. Run the agent with NVIDIA's runtime class")
    write(root / "usr/lib64" / NVML.name, "half a library")
    rig.waits_for(f"a library that can be loaded: {root}/usr/lib64/{NVML.name}")
    set_conditions(machine, "no-driver")
    library = install(root, "usr/lib64")
    rig.waits_for(f"NVIDIA's kernel module: {library} says")
    set_conditions(machine, "mismatch")
    assert rig.waits_for("a kernel module of the same version")["cards"] == []
    set_conditions(machine)
    rig.health_becomes(True, True)
    assert rig.process.stderr.count("the PCI bus has none") == 1


@without_driver
@pytest.mark.parametrize(
    ("folder", "absolute"),
    [("usr/lib/x86_64-linux-gnu", False), ("usr/lib/aarch64-linux-gnu", True), ("lib64", False)],
)
def test_the_operators_root_holds_the_library_and_the_device_nodes(machine, folder, absolute):
    root = machine.folder / "driver"
    install(root, folder, absolute=absolute)
    write(root / "dev/nvidiactl", "")
    rig = Rig(machine, OFF_THE_PATH, roots=f"{machine.folder}/absent,{root}")
    assert rig.ready()["control"] == ["/dev/nvidiactl"]
    write(root / "dev/nvidia-uvm", "")
    rig.until(lambda snapshot: snapshot["control"] == ["/dev/nvidiactl", "/dev/nvidia-uvm"])


def test_a_broken_library_under_a_root_does_not_hide_a_good_one(machine):
    write(machine.folder / "driver/usr/lib64" / NVML.name, "")
    Rig(machine, roots=machine.folder / "driver").health_becomes(True, True)


def test_a_driver_without_cards_is_waited_for(machine):
    Rig(machine, {"ALIQUOT_SIM_VISIBLE": "none"}).waits_for("loaded, but shows none")


def test_it_lets_go_for_an_upgrade_and_takes_the_new_library(machine):
    root = machine.folder / "driver"
    old = install(root, "usr/lib64")
    rig = Rig(machine, OFF_THE_PATH, roots=root)
    rig.ready()
    assert rig.holds_driver()
    rig.ask("let-go an upgrade")
    cards = rig.waits_for("an upgrade")["cards"]
    assert not rig.holds_driver()
    assert [card["offer"].get("health") for card in cards] == [None, None]
    assert rig.ask("measure 20") is None

    old.unlink()
    new = install(root, "usr/lib64", "590.2")
    rig.ask("let-go")
    rig.health_becomes(True, True)
    with open(f"/proc/{rig.process.pid}/maps") as maps:
        assert str(new) in maps.read()
    set_conditions(machine, "card 1 xid 79")
    rig.health_becomes(True, False)


def test_a_driver_that_goes_away_is_released_and_taken_again(machine):
    rig = Rig(machine)
    rig.ready()
    set_conditions(machine, "no-driver")
    assert len(rig.waits_for("NVIDIA's kernel module")["cards"]) == 2
    wait_until(lambda: not rig.holds_driver(), "the driver's release")
    set_conditions(machine)
    rig.health_becomes(True, True)


def test_a_call_that_hangs_takes_the_cards_out_until_it_returns(machine):
    rig = Rig(machine, hangs="soon")
    rig.ready()
    set_conditions(machine, "hang")
    cards = rig.waits_for("a call to NVML has not returned")["cards"]
    assert [card["offer"].get("health") for card in cards] == [None, None]
    assert rig.ask("measure 1") is None
    set_conditions(machine)
    rig.health_becomes(True, True)
    assert len(rig.ask("measure 20")) == 2


def test_a_call_that_hangs_does_not_keep_the_agent_from_ending(machine):
    set_conditions(machine, "hang")
    rig = Rig(machine, hangs="soon")
    rig.waits_for("a call to NVML has not returned")
    assert rig.process.finish().returncode == 0
