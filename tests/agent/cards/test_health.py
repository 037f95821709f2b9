"""Which faults take a card out, and what brings it back."""

import pytest
from agent.cards.rig import Rig, set_conditions, write

pytestmark = pytest.mark.sim_only


def started(machine, env=None, **arguments):
    rig = Rig(machine, env, **arguments)
    rig.ready()
    return rig


def test_a_passing_fault_returns_while_a_hardware_fault_stays_out(machine):
    rig = started(machine)
    set_conditions(machine, "card 1 xid 79", "card 0 xid 32")
    rig.logs(f"card 0 ({machine.uuid(0)}) is unhealthy: Xid 32; it returns after 1 s")
    rig.logs(f"card 0 ({machine.uuid(0)}) is healthy again")
    assert "Xid 79 (the card fell off the bus)" in rig.health_becomes(True, False)[1]


@pytest.mark.parametrize(
    ("env", "ignored", "counted"),
    [
        ({}, 13, 48),
        ({"DP_DISABLE_HEALTHCHECKS": "48, 79"}, 79, 64),
        ({"DP_DISABLE_HEALTHCHECKS": "XIDS", "DP_ENABLE_HEALTHCHECKS": "79"}, 48, 79),
    ],
)
def test_ignored_xids_leave_the_card_in(machine, env, ignored, counted):
    rig = started(machine, env)
    set_conditions(machine, f"card 0 xid {ignored}", f"card 1 xid {counted}")
    rig.health_becomes(True, False)
    assert "card 0" not in rig.process.stderr


def test_with_checks_off_only_a_card_that_does_not_answer_is_out(machine):
    rig = started(machine, {"DP_DISABLE_HEALTHCHECKS": "all"})
    set_conditions(machine, "card 0 xid 79", "card 0 remap-failed", "card 1 lost")
    rig.health_becomes(True, False)
    set_conditions(machine, "card 0 xid 79", "card 0 remap-failed")
    rig.health_becomes(True, True)
    assert "card 0" not in rig.process.stderr


@pytest.mark.parametrize("cure", ["reboot", "delete"])
def test_a_hardware_fault_outlasts_the_agent_until_it_is_cured(machine, cure):
    boot = write(machine.folder / "system/proc/sys/kernel/random/boot_id", "first\n")
    record = machine.folder / "faults" / machine.uuid(0)
    rig = started(machine)
    set_conditions(machine, "card 0 xid 48", "card 0 xid 119")
    rig.health_becomes(False, True)
    rig.process.kill()

    rig = started(machine)
    fault = rig.ready()["cards"][0]["fault"]
    assert fault.startswith("Xid 48") and fault.endswith(f"delete {record}")
    if cure == "delete":
        record.unlink()
    else:
        rig.process.kill()
        boot.write_text("second\n")
        rig = started(machine)
    rig.health_becomes(True, True)


def test_a_fault_that_cannot_be_written_is_still_kept(machine):
    rig = started(machine, state=write(machine.folder / "not-a-folder", ""))
    set_conditions(machine, "card 0 xid 79", "card 1 xid 32")
    rig.logs("is healthy again")
    assert "then restart the agent" in rig.health_becomes(False, True)[0]
    assert "cannot write" in rig.process.stderr


def test_a_record_of_another_version_keeps_the_card_out(machine):
    write(machine.folder / "faults" / machine.uuid(1), "aliquot-fault 2\nnew\n")
    assert "this release cannot read" in Rig(machine).health_becomes(True, False)[1]


@pytest.mark.parametrize(
    ("trait", "words"),
    [("lost", "off the bus"), ("remap-failed", "repair"), ("fails 8", "power cable")],
)
def test_a_probe_finds_what_no_xid_told(machine, trait, words):
    rig = started(machine)
    before = rig.offers()
    set_conditions(machine, f"card 0 {trait}")
    assert words in rig.health_becomes(False, True)[0]
    assert rig.offers()[0] | {"health": True} == before[0]
    set_conditions(machine)
    rig.health_becomes(True, True)


@pytest.mark.parametrize("trait", ["lost", "spoils-events"])
def test_a_faulty_card_leaves_the_other_measured_and_heard(machine, trait):
    set_conditions(machine, f"card 1 {trait}")
    rig = started(machine)
    assert machine.uuid(0) in rig.ask("measure", 30)
    set_conditions(machine, f"card 1 {trait}", "card 0 xid 48")
    rig.logs(f"card 0 ({machine.uuid(0)}) is unhealthy: Xid 48")


def test_a_pending_mig_switch_is_told_once_and_leaves_the_card_in(machine):
    machine.simulate("2xH100")
    rig = started(machine)
    set_conditions(machine, "card 1 mig-pending")
    rig.logs(f"card 1 ({machine.uuid(1)}) will enter MIG mode at its next reset")
    rig.logs(f"nvidia-smi -i {machine.uuid(1)} -mig 0")
    set_conditions(machine, "card 1 mig-pending", "card 0 xid 48")
    rig.logs("Xid 48")
    rig.health_becomes(False, True)
    assert rig.process.stderr.count("next reset") == 1
