"""Swappable tenants leave the card when others need it, and come back by themselves."""

import fcntl
import os
import signal
import struct
import time

import pytest
from cli.control_support import (
    ALICE,
    BOB,
    NEW_PID_NAMESPACE,
    Buffer,
    needs_namespaces,
    needs_root,
    private,
    share_runtime,
    start,
    succeed,
    tenants,
)
from harness import GiB, MiB, wait_until
from harness.files import WANTED_UNTIL_OFFSET, record_of
from harness.pod_folders import Container
from parking.support import (
    BIG,
    ROOM,
    SMALL,
    dismiss_warden,
    parked,
    parking,
    shrink_card,
    states,
    swappable,
    warden_of,
)

from cli import running


@pytest.fixture(autouse=True)
def small_card(machine):
    shrink_card(machine)


def test_tenants_that_do_not_fit_together_take_turns_and_keep_their_memory(machine):
    buffers = {name: swappable(machine, name) for name in "abc"}
    assert parked(machine) == {"a", "b"}
    for name in "acba":
        buffers[name].check()
        assert parked(machine) == set("abc") - {name}
    assert (parking(machine, "a")["parkings"], parking(machine, "a")["wakings"]) == (2, 2)
    assert not any(tenant["cards"][0]["refusals"] for tenant in tenants(machine).values())
    assert not buffers["a"].puppet.can_alloc(GiB), "its limit holds as before"


def test_nobody_is_parked_while_the_card_has_room(machine):
    for name in "ab":
        swappable(machine, name, SMALL).check()
    assert not parked(machine)


def test_the_longest_idle_goes_and_no_more_than_are_needed(machine):
    first, _ = (swappable(machine, name, SMALL) for name in "ab")
    time.sleep(1.1)  # Until both count as idle.
    first.check()
    swappable(machine, "c", SMALL)
    assert parked(machine) == {"b"}


def test_nobody_else_is_parked_while_a_call_takes_the_room_made_for_it(machine):
    *_, last = (swappable(machine, name, SMALL) for name in "abc")
    (resident,) = set("ab") - parked(machine)
    # Puts its want back on the board, where it is until the call returns.
    with record_of(machine, last.puppet).path.open("r+b") as record:
        for _ in range(20):
            lease = struct.pack("<q", time.monotonic_ns() + 200_000_000)
            os.pwrite(record.fileno(), lease, WANTED_UNTIL_OFFSET)
            (machine.runtime / resident / "bell").read_bytes()
            time.sleep(0.05)
    assert states(machine)[resident] == "running"


@pytest.mark.parametrize(
    "call",
    [
        "cuCtxGetCurrent ?",
        "cuCtxSynchronize",
        "cuMemsetD8_v2 {address} 0 4",
        "cuMemAlloc_v2 ? 4096",
        "cuEventCreate ? 0",
    ],
)
def test_any_call_wakes_it(machine, call):
    buffer = swappable(machine, "a")
    swappable(machine, "b")
    buffer.puppet(call.format(address=buffer.address + MiB))
    assert parked(machine) == {"b"}
    buffer.check()


def test_asking_nvml_does_not_wake_it(machine):
    puppet = swappable(machine, "a").puppet
    puppet("cuMemAllocAsync ? 4096 0")
    device = puppet.nvml_device()
    swappable(machine, "b")
    assert puppet("nvmlDeviceGetMemoryInfo", device, "?memory")[0] == 4 * GiB
    assert parked(machine) == {"a"}


def test_a_parked_process_can_exit_and_a_new_one_brings_the_rest_back(machine):
    first, second = swappable(machine, "a", SMALL), swappable(machine, "a", 256 * MiB)
    other = swappable(machine, "b")
    second.puppet.send("exit")
    assert second.puppet.process.wait() == 0
    other.check()
    assert parked(machine) == {"a"}
    swappable(machine, "a", 256 * MiB).check()
    first.check()


@pytest.mark.parametrize("kind", ["run", "variables", "no limit"])
def test_an_ordinary_tenant_gets_the_memory_and_keeps_it(machine, kind):
    buffer = swappable(machine, "a", residency=3600 if kind != "no limit" else 0)
    if kind == "variables":
        puppet = machine.puppet(machine.tenant(memory=4 * GiB)).open()
    else:
        limit = ["--memory", "4GiB"] if kind == "run" else []
        puppet = machine.puppet(under=machine.aliquot_run("--gpu", 0, *limit)).open()
    assert not parked(machine)
    assert kind == "no limit" or puppet.free() > BIG, "what parking would free is shown as free"
    held = Buffer(puppet, BIG)
    assert parked(machine) == {"a"}

    buffer.puppet.send("cuCtxSynchronize")
    wait_until(lambda: parking(machine, "a")["obstacle"], "it to find no room")
    assert "a is parked, but cannot come back: it needs" in succeed(machine, "ps").stdout
    held.check()
    puppet.kill()
    assert buffer.puppet.receive().status == 0
    buffer.check()


@pytest.mark.parametrize(
    "call",
    [
        f"cuMemAllocAsync ? {BIG} 0",
        f"cuMemAllocPitch_v2 ? ? {MiB} {BIG // MiB} 4",
        f"cuCtxSetLimit 0 {12 * 1024}",
    ],
)
@pytest.mark.parametrize("flags", [[], ["--swappable"]])
def test_other_ways_of_taking_memory_make_room_too(machine, call, flags):
    swappable(machine, "a")
    start(machine, "b", "--gpu", 0, *flags)(call)
    assert parked(machine) == {"a"}


@pytest.mark.parametrize(
    "options", [["--memory", "1GiB"], ["--swappable"], ["--swappable", "--memory", "4GiB"]]
)
def test_a_context_makes_room_too_and_no_more_than_it_needs(machine, options):
    swappable(machine, "a", SMALL)
    time.sleep(1.1)
    puppet = swappable(machine, "b", MiB).puppet
    puppet.alloc(machine.free() - 64 * MiB)
    assert not parked(machine)
    machine.puppet(under=machine.aliquot_run("--gpu", 0, *options)).open()
    assert parked(machine) == {"a"}


def test_a_finished_init_containers_grant_is_not_kept_free(machine):
    buffers = [swappable(machine, name, 256 * MiB, memory="1GiB") for name in "ab"]
    main = Container(machine, "space/pod/main", {0: (2 * GiB, 10)})
    Container(machine, "space/pod/init", {0: (2 * GiB, 10)}, uid=main.uid, init=True)
    assert buffers[1].puppet.can_alloc(128 * MiB) and not parked(machine)


@pytest.mark.sim_only
def test_managed_memory_that_is_not_on_the_card_parks_nobody(machine):
    buffers = [swappable(machine, name, 256 * MiB) for name in "ab"]
    machine.puppet(machine.tenant(compute=100)).open()("cuMemAllocManaged ?", 4 * GiB, 1)
    assert machine.free() > GiB
    assert buffers[1].puppet.can_alloc(128 * MiB) and not parked(machine)


@pytest.mark.parametrize("flags", [[], ["--swappable"]])
def test_resume_has_others_parked(machine, flags):
    buffer = Buffer(start(machine, "a", "--gpu", 0, *flags), BIG)
    succeed(machine, "pause", "a", "--swap")
    swappable(machine, "b")
    assert "waiting for swappable tenants" in succeed(machine, "resume", "a").stderr
    assert states(machine) == {"a": "running", "b": "parked"}
    assert not list(machine.runtime.glob("a/resuming*"))
    buffer.check()


def test_nobody_is_parked_for_a_request_that_must_fail(machine):
    swappable(machine, "a")
    limited = start(machine, "limited", "--gpu", 0, memory="1GiB")
    assert not limited.can_alloc(2 * GiB)
    unlimited = machine.puppet(under=machine.aliquot_run("--gpu", 0)).open()
    assert not unlimited.can_alloc(ROOM)
    assert parking(machine, "a")["parkings"] == 0


def test_what_is_granted_to_an_ordinary_tenant_is_kept_for_it(machine):
    owner = start(machine, "owner", "--gpu", 0, memory="2GiB")
    swappable(machine, "a", GiB, memory="2GiB")
    second = swappable(machine, "b", 5 * GiB // 4, memory="2GiB")
    assert parked(machine) == {"a"}, "although the card had the room"
    second.puppet("cuIpcGetMemHandle ?bytes=64", second.address)
    assert owner.can_alloc(owner.free()) and owner.free() > GiB


def test_a_tenant_stays_for_its_minimum_residency(machine):
    before = time.monotonic()
    first = swappable(machine, "a", residency=2)
    swappable(machine, "b", residency=1)
    assert time.monotonic() - before > 2
    first.check()
    assert time.monotonic() - before > 2.9, "the wait for its memory is no part of its residency"
    swappable(machine, "c")
    assert time.monotonic() - before > 4.9


def test_two_busy_tenants_wake_each_other_out_and_both_get_on(machine):
    buffers = [swappable(machine, name, residency=0.2) for name in "ab"]
    loops = [
        buffer.puppet.loop(buffer.puppet.work(0.001), "cuCtxSynchronize") for buffer in buffers
    ]
    wait_until(lambda: min(parking(machine, name)["wakings"] for name in "ab") >= 3, timeout=120)
    for loop in loops:
        loop.advance(3).stop()
    for buffer in buffers:
        buffer.check()


def test_two_tenants_that_each_need_the_others_room_both_get_it(machine):
    buffers = [swappable(machine, name, SMALL) for name in "ab"]
    for buffer in buffers:
        buffer.puppet.send("cuMemAlloc_v2 ?", SMALL)
    assert [buffer.puppet.receive().status for buffer in buffers] == [0, 0]
    for buffer in buffers:
        buffer.check()


@pytest.mark.sim_only
def test_a_tenant_on_two_cards_makes_room_on_both(machine):
    machine.simulate("2x5GiB")

    def on(name, cards):
        run = ["--name", name, "--swappable", "--min-residency", 0, "--gpu", cards]
        return machine.puppet(under=machine.aliquot_run(*run))

    wide = on("wide", "all")
    Buffer(wide.open(0), BIG)
    buffer = Buffer(wide.open(1), BIG)
    for card in (0, 1):
        Buffer(on(f"narrow{card}", card).open(), BIG)
    assert parked(machine) == {"wide"}
    buffer.check()
    assert parked(machine) == {"narrow0", "narrow1"}


@pytest.mark.parametrize("kind", ["managed", "IPC"])
def test_a_tenant_that_cannot_be_checkpointed_is_skipped_and_shown(machine, kind):
    stuck, _, last = (swappable(machine, name, MiB) for name in "abc")
    stuck.puppet.alloc(SMALL)
    if kind == "managed":
        stuck.puppet("cuMemAllocManaged ?", 4 * MiB, 1)
    else:
        stuck.puppet("cuIpcGetMemHandle ?bytes=64", stuck.address)
    last.puppet.alloc(SMALL + 512 * MiB)
    assert parked(machine) == {"b"}
    assert not last.puppet.can_alloc(GiB)
    assert kind in parking(machine, "a")["obstacle"]
    assert "a is swappable, but cannot be parked: it " in succeed(machine, "ps").stdout
    refusal = machine.aliquot("run", "--gpu", 0, "--memory", "4GiB", "true")
    assert refusal.returncode != 0 and "cannot be parked" in refusal.stderr
    stuck.check()


@needs_namespaces
def test_a_tenant_is_not_parked_into_host_memory_that_it_does_not_have(machine):
    other = swappable(machine, "b", MiB)
    (machine.folder / "meminfo").write_text("MemAvailable: 1048576 kB\n")
    setup = 'mount --bind meminfo /proc/meminfo; exec "$@"'
    run = machine.aliquot_run("--name", "a", "--swappable", "--min-residency", 0, "--gpu", 0)
    puppet = machine.puppet(under=["unshare", "--mount", "sh", "-ec", setup, "sh", *run])
    buffer = Buffer(puppet.open(), BIG)
    assert not other.puppet.can_alloc(BIG)
    assert "this machine has 1 GiB available" in parking(machine, "a")["obstacle"]
    buffer.check()
    (machine.folder / "meminfo").write_text("MemAvailable: 104857600 kB\n")
    wait_until(lambda: other.puppet.can_alloc(BIG))


@pytest.mark.sim_only
def test_a_driver_without_checkpoints_is_named(machine):
    machine.simulate(checkpoint=0)
    buffer = swappable(machine, "a")
    assert not swappable(machine, "b", MiB).puppet.can_alloc(BIG)
    assert "driver 570" in parking(machine, "a")["obstacle"]
    buffer.check()


def test_a_stopped_waiter_does_not_hold_up_the_line(machine):
    buffer = swappable(machine, "a", residency=1)
    waiter = swappable(machine, "b", MiB).puppet
    pid = waiter.pid
    waiter.send("cuMemAlloc_v2 ?", BIG)
    os.kill(pid, signal.SIGSTOP)
    assert buffer.puppet.can_alloc(256 * MiB)
    os.kill(pid, signal.SIGCONT)
    assert waiter.receive().status == 0


def test_pause_and_resume_take_a_parked_tenant_out_of_its_wardens_hands(machine):
    buffer = swappable(machine, "a")
    other = swappable(machine, "b")
    succeed(machine, "pause", "a")
    buffer.puppet.send("cuCtxSynchronize")
    other.puppet.kill()
    wait_until(lambda: states(machine) == {"a": "swapped"})
    assert not buffer.puppet.has_reply(0.3)
    succeed(machine, "resume", "a")
    assert buffer.puppet.receive().status == 0
    swappable(machine, "c")
    buffer.check()


def test_a_warden_learns_at_once_that_its_tenant_was_resumed(machine):
    swappable(machine, "a")
    swappable(machine, "b").puppet.kill()
    wait_until(lambda: machine.aliquot("resume", "a").returncode == 0)
    standing, whereabouts, on_the_card = machine.runtime / "a/warden", 8, 0
    # By itself it looks every 30 s.
    wait_until(lambda: standing.read_bytes()[whereabouts] == on_the_card, "the warden", timeout=20)


def test_a_resumed_tenant_counts_as_on_the_card_before_its_warden_knows(machine):
    swappable(machine, "a")
    swappable(machine, "b").puppet.kill()
    standing, whereabouts, in_host_memory = machine.runtime / "a/warden", 8, 2
    wait_until(lambda: standing.read_bytes()[whereabouts] == in_host_memory)
    warden = warden_of(machine, "a")
    with private(machine, "a", "control").open("r+") as control:
        fcntl.lockf(control, fcntl.LOCK_EX)  # A warden that is stopped with it keeps `resume` out.
        os.kill(warden, signal.SIGSTOP)
        wait_until(lambda: running.state(warden) == "T", "the warden to stop")
    try:
        wait_until(lambda: machine.aliquot("resume", "a").returncode == 0)
        newcomer = swappable(machine, "c", MiB).puppet
        assert newcomer.free() > BIG
    finally:
        os.kill(warden, signal.SIGCONT)
    newcomer.alloc(BIG)
    assert parked(machine) == {"a"}


def test_nested_tenants_are_parked_and_woken_with_the_outer_one(machine):
    inner = swappable(machine, "a", inside=machine.aliquot_run("--name", "in"))
    swappable(machine, "b")
    assert parked(machine) == {"a", "in"}
    inner.check()
    result = machine.run(
        [*machine.aliquot_run("--name", "a"), *machine.aliquot_run("--swappable"), "true"]
    )
    assert result.returncode != 0 and "outermost" in result.stderr


@needs_namespaces
def test_a_tenant_in_a_pid_namespace_of_its_own_is_parked(machine):
    buffer = swappable(machine, "a", inside=NEW_PID_NAMESPACE)
    swappable(machine, "b")
    assert parked(machine) == {"a"}
    buffer.check()


@needs_root
def test_tenants_of_different_users_take_turns(machine):
    share_runtime(machine)
    alices = swappable(machine, "a", user=ALICE)
    bobs = swappable(machine, "b", user=BOB)
    for buffer in (alices, bobs):
        buffer.check()
    assert parked(machine) == {"a"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-residency", "5"], "only for --swappable"),
        (["--swappable", "--min-residency", "soon"], "--min-residency"),
        (["--swappable", "--memory", "1000GiB"], "can never fit"),
    ],
)
def test_bad_options_are_refused(machine, options, message):
    result = machine.aliquot("run", *options, "true")
    assert result.returncode != 0 and message in result.stderr


@pytest.mark.sim_only
@pytest.mark.parametrize("has_reserved", [False, True])
def test_a_tenant_on_its_way_back_hides_no_other_reservation_from_run(machine, has_reserved):
    """The test holds the files of a warden that is waking "a", and of a `resume` beside it."""
    swappable(machine, "a")
    swappable(machine, "b").puppet.kill()
    standing = machine.runtime / "a/warden"

    def needs():
        card, size, margin = struct.unpack_from("<3Q", standing.read_bytes(), 360)
        return card and (card, size + margin)

    card, own = wait_until(needs, "the warden to note what its tenant needs")
    dismiss_warden(machine, "a")

    def hold(path, mode):
        file = path.open(mode, buffering=0)
        machine.on_close(file.close)
        fcntl.lockf(file, fcntl.LOCK_EX, 1)
        return file.fileno()

    returning = 3
    os.pwrite(hold(standing, "r+b"), struct.pack("<I", returning), 8)
    hold(machine.runtime / f".reserve1-{card:016x}-{GiB}-0", "wb")
    if has_reserved:
        hold(machine.runtime / f".reserve1-{card:016x}-{own}-0-swappable", "wb")
    refused = machine.aliquot("run", "--memory", f"{ROOM - GiB // 2 >> 20}MiB", "--", "true")
    assert "kept for a tenant that is resuming: 1 GiB" in refused.stderr
