"""aliquot set, plain pause and resume, and who may use them."""

import fcntl
import os
import shutil
import signal
import time

import pytest
from cli.control_support import (
    ALICE,
    BOB,
    needs_root,
    private,
    refuse,
    share_runtime,
    start,
    state,
    succeed,
    tenants,
)
from harness import OUT_OF_MEMORY, GiB, MiB, text, wait_until
from harness.files import record_of

CONTROLS = [["set", "job", "--priority", "5"], ["pause", "job"], ["resume", "job"]]


def granted(machine, name="job"):
    cards = tenants(machine)[name]["cards"]
    return [(card["memory_granted_bytes"], card["compute_granted_percent"]) for card in cards]


def test_a_running_process_gets_a_raised_grant(machine):
    puppet = start(machine, memory="2GiB")
    assert not puppet.can_alloc(2 * GiB)
    result = succeed(machine, "set", "job", "--memory", "4g")
    assert (result.stdout, result.stderr) == ("job: memory 2 GiB -> 4 GiB\n", "")
    assert puppet.can_alloc(2 * GiB)
    assert puppet.total() == 4 * GiB


def test_shrinking_below_usage_only_refuses_new_allocations_and_says_so(machine):
    puppet = start(machine)
    address = puppet.alloc(2 * GiB)
    message = succeed(machine, "set", "job", "--memory", "2GiB").stderr
    assert "more than its grant of 2 GiB" in message and "new allocations are refused" in message
    assert not puppet.can_alloc(2 * MiB)
    puppet("cuMemsetD8_v2", address, 1, MiB)
    puppet("cuMemFree_v2", address)
    assert puppet.can_alloc(GiB)


def test_a_running_process_obeys_a_new_share(machine):
    start(machine, "job", "--compute", 60).busy().advance()
    succeed(machine, "set", "job", "--compute", 15, "--priority", -3)

    def obeys():
        job = tenants(machine, interval=1)["job"]
        assert job["priority"] == -3
        card = job["cards"][0]
        return 10 < card["compute_used_percent"] < 20 and card["waiting_percent"] > 50

    wait_until(obeys)


@pytest.mark.sim_only
def test_raising_respects_other_grants_but_not_what_the_tenant_itself_holds(machine):
    start(machine, "job", "--compute", 30, memory="8GiB").alloc(6 * GiB)
    start(machine, "other", "--compute", 50, memory="10GiB")
    assert "other (" in refuse(machine, "set", "job", "--memory", "15GiB")
    assert "other (" in refuse(machine, "set", "job", "--memory", "9GiB", "--compute", 51)
    assert "can never fit" in refuse(machine, "set", "job", "--memory", "25GiB")
    assert granted(machine) == [(8 * GiB, 30)]
    succeed(machine, "set", "job", "--memory", "13GiB", "--compute", 50)
    assert granted(machine) == [(13 * GiB, 50)]


@pytest.mark.sim_only
def test_of_racing_raises_of_which_one_fits_one_wins(machine):
    names = "abcd"
    for name in names:
        start(machine, name, memory="2GiB")
    racers = [machine.start([machine.build.aliquot, "set", n, "--memory", "12g"]) for n in names]
    assert sorted(racer.wait() for racer in racers) == [0, 1, 1, 1]


@pytest.mark.sim_only
def test_one_card_of_several_can_be_changed_and_none_can_be_gained(machine):
    machine.simulate("3x8GiB")
    start(machine, "job", "--gpu", "2,0", memory="2GiB")
    succeed(machine, "set", "job", "--gpu", 0, "--memory", "3GiB", "--compute", 10)
    assert granted(machine) == [(2 * GiB, None), (3 * GiB, 10)]
    assert "cannot gain a card" in refuse(machine, "set", "job", "--gpu", 1, "--compute", 10)


def test_a_nested_tenant_is_bounded_by_its_outer_one(machine):
    inner = start(machine, "outer", inside=machine.aliquot_run("--name", "job", "--memory", "1GiB"))
    assert "can never fit" in refuse(machine, "set", "job", "--memory", "5GiB")
    succeed(machine, "set", "job", "--memory", "50%")
    assert inner.total() == 2 * GiB


def test_a_tenant_cannot_raise_its_own_grant(machine):
    start(machine)
    own = [*machine.aliquot_run("--name", "job"), machine.build.aliquot, "set", "job"]
    assert "inside a tenant" in machine.run([*own, "--memory", "5GiB"]).stderr
    assert granted(machine) == [(4 * GiB, None)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["job"], "nothing to set"),
        (["job", "--memory", "lots", "--compute", "5"], "4GiB, 4Gi"),
        (["job", "--memory", "0"], "above zero"),
        (["job", "--compute", "101"], "1 to 100"),
        (["job", "--priority", "high"], "an integer"),
        (["job", "--policy", "steal"], "force, borrow or disable"),
        (["jbo", "--compute", "5"], "which has job"),
        (["../runtime/job", "--compute", "5"], "there is no tenant"),
    ],
)
def test_bad_input_changes_nothing(machine, arguments, message):
    start(machine)
    assert message in refuse(machine, "set", *arguments)
    assert granted(machine) == [(4 * GiB, None)]


@pytest.mark.parametrize("step", ["launch", "allocation", "lazy load"])
def test_a_paused_tenant_waits_until_it_is_resumed(machine, step):
    puppet = start(machine)
    library = puppet(f"cuLibraryLoadData ? ptx_table={64 * MiB} 0 0 0 0 0 0")
    command = {
        "launch": puppet.launch("nothing"),
        "allocation": f"cuMemAlloc_v2 ? {MiB}",
        "lazy load": f"cuLibraryGetGlobal ? ? {library} {text('table')}",
    }[step]
    succeed(machine, "pause", "job")
    held = machine.used()
    puppet.send(command)
    succeed(machine, "pause", "job")
    succeed(machine, "set", "job", "--compute", 40)
    assert state(machine) == "paused"
    assert not puppet.has_reply(0.2) and machine.used() == held
    assert succeed(machine, "resume", "job").stdout == "job is running\n"
    assert puppet.receive().status == 0
    assert state(machine) == "running"


@pytest.mark.parametrize("handler_runs", ["before ours", "after ours"])
def test_a_paused_process_can_clean_up_and_exit(machine, handler_runs):
    puppet = machine.puppet(under=machine.aliquot_run("--name", "job", "--memory", "4GiB"))
    if handler_runs == "after ours":
        puppet("cuInit 0 ; at_exit")
    module = puppet.open()("cuModuleLoadData ? ptx_table=4")
    address = puppet(f"cuMemAlloc_v2 ? {MiB}")
    puppet(f"at_exit cuMemFree_v2 {address} ; cuModuleUnload {module}")
    succeed(machine, "pause", "job")
    puppet.send("exit")
    assert puppet.process.wait(timeout=10) == 10


@pytest.mark.sim_only
def test_a_swapped_tenants_process_takes_no_memory_on_its_way_out(machine):
    """It has no context for the driver to lock, and the room may be another tenant's by now."""
    puppet = machine.puppet(under=machine.aliquot_run("--name", "job", "--memory", "4GiB"))
    create = "cuDevicePrimaryCtxRetain ? 0"
    puppet(f"cuInit 0 ; at_exit {create}")
    succeed(machine, "pause", "job", "--swap")
    held = machine.used()
    puppet("loop 1000", create)
    record_of(machine, puppet)  # It has begun to use the card, so our exit handler is in place.
    puppet.send("exit")
    time.sleep(0.3)
    assert puppet.process.poll() is None and machine.used() == held
    succeed(machine, "resume", "job")
    assert puppet.process.wait(timeout=10) == 10


@pytest.mark.sim_only
def test_a_module_whose_loading_a_pause_interrupts_is_still_held_to_the_limit(machine):
    puppet = start(machine, memory="1GiB")
    # This thread learns of the pause while the other is in the driver.
    puppet.loop(f"nvmlDeviceGetMemoryInfo {puppet.nvml_device()} ?memory", pause=0.001)
    os.mkfifo(source := machine.folder / "table.ptx")
    puppet.send("cuModuleLoad ?", text(str(source)))
    with source.open("w") as module:
        succeed(machine, "pause", "job")
        assert not puppet.has_reply(0.1)
        module.write(f".version 7.0\n.global .align 8 .b8 table[{GiB}];\n")
    assert not puppet.has_reply(0.2)
    succeed(machine, "resume", "job")
    assert puppet.receive().status == OUT_OF_MEMORY
    assert machine.used() < GiB


def test_a_nested_tenant_is_paused_with_its_outer_one(machine):
    inner = start(machine, "outer", inside=machine.aliquot_run("--name", "job", "--memory", "2GiB"))
    succeed(machine, "pause", "outer")
    inner.send("cuMemAlloc_v2 ?", MiB)
    assert "once outer is resumed" in succeed(machine, "resume", "job").stdout
    assert state(machine) == "paused" and not inner.has_reply(0.2)
    succeed(machine, "resume", "outer")
    assert inner.receive().status == 0


def test_a_tenant_of_hamis_variables_cannot_be_controlled(machine):
    machine.puppet(machine.tenant(memory=2 * GiB)).open()
    (name,) = tenants(machine)
    for command, _, *options in CONTROLS:
        assert "HAMi's environment variables" in refuse(machine, command, name, *options)


@needs_root
def test_only_the_owner_and_root_control_a_tenant(machine):
    share_runtime(machine)
    start(machine, user=ALICE)
    for command in [*CONTROLS, ["pause", "job", "--swap"]]:
        assert "only its owner or root" in refuse(machine, *command, user=BOB)
    for user in (0, ALICE):  # What root leaves behind must not shut the owner out.
        for command in CONTROLS:
            succeed(machine, *command, user=user)
    assert private(machine, "job", "control").stat().st_mode & 0o077 == 0


@needs_root
def test_root_follows_no_symlink_from_one_users_tenant_into_anothers(machine):
    share_runtime(machine)
    start(machine, "job", user=ALICE)
    start(machine, "other", user=BOB)
    home = private(machine, "other", "")
    before = {path: path.stat().st_mtime_ns for path in home.iterdir()}
    shutil.rmtree(machine.runtime / "job/private")
    (machine.runtime / "job/private").symlink_to("../other/private")
    refuse(machine, "pause", "job")
    assert {path: path.stat().st_mtime_ns for path in home.iterdir()} == before


def test_controllers_take_turns_and_lose_no_change(machine):
    start(machine)
    succeed(machine, "resume", "job")
    with open(private(machine, "job", "control"), "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        commands = [["set", "job", "--compute", 7], *CONTROLS[:2], ["set", "job", "--compute", 9]]
        waiters = [machine.start([machine.build.aliquot, *command]) for command in commands]
        wait_until(lambda: all("waiting for another" in waiter.stderr for waiter in waiters))
        os.kill(waiters[-1].pid, signal.SIGINT)
        assert waiters.pop().wait() == -signal.SIGINT
    assert [waiter.wait() for waiter in waiters] == [0, 0, 0]
    job = tenants(machine)["job"]
    assert (job["priority"], job["state"], granted(machine)) == (5, "paused", [(4 * GiB, 7)])
