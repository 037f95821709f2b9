"""aliquot ps."""

import os
import pwd
import random
import re
import signal
import struct

import pytest
from cli.control_support import (
    ALICE,
    BOB,
    NEW_PID_NAMESPACE,
    PID_OFFSET,
    needs_namespaces,
    needs_root,
    ps,
    record_of,
    refuse,
    share_runtime,
    start,
    succeed,
    tenants,
)
from harness import GiB, MiB, wait_until
from harness.damage import overwrite, remove, replace_with

SHORTEST_RECORD = 248  # The fields after these bytes may be missing.


def unmanaged(machine, **options):
    return {each["pid"]: each for each in ps(machine, **options)["cards"][0]["unmanaged"]}


def test_an_empty_machine_has_cards_and_no_tenants(machine):
    report = ps(machine)
    assert (report["version"], report["tenants"]) == (1, [])
    assert report["cards"][0]["uuid"] == machine.uuid()
    assert "No tenants." in succeed(machine, "ps").stdout
    assert not machine.runtime.exists()


def test_a_tenant_is_shown_with_its_grant_and_what_it_holds(machine):
    puppet = start(machine, "job", "--compute", 30, "--priority", 2, "--borrow")
    puppet.alloc(GiB)
    assert not puppet.can_alloc(4 * GiB)
    report = ps(machine)
    (job,) = report["tenants"]
    assert (job["owner"], job["uid"]) == (pwd.getpwuid(os.geteuid()).pw_name, os.geteuid())
    assert (job["state"], job["policy"], job["priority"]) == ("running", "borrow", 2)
    (card,) = job["cards"]
    assert (card["memory_granted_bytes"], card["compute_granted_percent"]) == (4 * GiB, 30)
    assert card["memory_used_bytes"] == puppet.used()
    assert card["memory_by_kind"]["buffers"] == GiB
    assert card["refusals"] == 1
    (process,) = card["processes"]
    assert (process["pid"], process["identity"]) == (puppet.pid, "own-pid")
    whole = report["cards"][card["index"]]
    assert (whole["memory_granted_bytes"], whole["compute_granted_percent"]) == (4 * GiB, 30)
    assert whole["unmanaged"] == []
    row = rf"^job +{job['owner']} +\d +1\.\d+ GiB / 4 GiB +0% / 30% +0% +borrow +2 +running +1 +own"
    assert re.search(row, succeed(machine, "ps").stdout, re.MULTILINE)


def test_a_tenant_that_has_not_touched_the_card_is_shown_until_it_ends(machine):
    sleeper = machine.start([*machine.aliquot_run("--name", "idle", "--memory", "1GiB"), "cat"])
    (card,) = wait_until(lambda: tenants(machine).get("idle"))["cards"]
    assert (card["memory_used_bytes"], card["processes"]) == (0, [])
    assert card["compute_granted_percent"] is None
    sleeper.kill()
    wait_until(lambda: not tenants(machine))


def test_compute_and_waiting_are_those_of_the_interval(machine):
    loop = start(machine, "job", "--compute", 30).busy().advance(3)

    def use():
        return tenants(machine, interval=1)["job"]["cards"][0]

    def near_its_share():
        card = use()
        return 22 < card["compute_used_percent"] < 38 and card["waiting_percent"] > 25

    wait_until(near_its_share)
    loop.stop()
    idle = wait_until(lambda: (card := use())["compute_used_percent"] == 0 and card)
    assert idle["card_seconds"] > 0.2 and idle["waiting_seconds"] > 0.2


def test_a_process_of_no_tenant_is_listed(machine):
    start(machine, "job", "--gpu", 0)
    stranger = machine.puppet().open()
    stranger.alloc(100 * MiB)
    ((pid, found),) = unmanaged(machine).items()
    assert (pid, found["command"]) == (stranger.pid, "puppet")
    assert found["memory_used_bytes"] == machine.processes()[pid]
    assert re.search(rf"no tenant:\nPID.*\n{pid} .* puppet\n", succeed(machine, "ps").stdout)


@needs_root
@needs_namespaces
def test_a_member_in_its_own_pid_namespace_is_not_taken_for_a_stranger(machine):
    share_runtime(machine)
    assert start(machine, "job", "--gpu", 0, inside=NEW_PID_NAMESPACE).pid == 1
    stranger = machine.puppet(under=NEW_PID_NAMESPACE).open()
    stranger.alloc(GiB)
    assert len(machine.processes()) == 2
    (found,) = unmanaged(machine).values()
    assert found["memory_used_bytes"] > GiB
    # The simulated driver can give an ordinary user host PIDs only as the older drivers do.
    (found,) = unmanaged(machine, user=BOB, env={"ALIQUOT_SIM_PIDS": "host"}).values()
    assert found["memory_used_bytes"] > GiB


@needs_root
def test_any_user_sees_all_tenants_and_none_can_hide_anothers_process(machine):
    share_runtime(machine)
    member = start(machine, "job", "--gpu", 0, user=ALICE)
    stranger = machine.puppet().open()
    record = record_of(machine, "job", member.pid)
    overwrite(record, PID_OFFSET, struct.pack("II", stranger.pid, stranger.pid))
    job = tenants(machine, user=BOB)["job"]
    assert (job["uid"], job["cards"][0]["memory_used_bytes"]) == (ALICE, member.used())
    assert stranger.pid in unmanaged(machine, user=BOB)


def test_nested_tenants_count_in_the_outer_one_and_once_on_the_card(machine):
    outer = start(machine, "zoo", "--gpu", 0)
    inner = start(machine, "zoo", inside=machine.aliquot_run("--name", "ant", "--memory", "2GiB"))
    report = ps(machine)
    zoo, ant = report["tenants"]
    assert (zoo["name"], ant["name"], ant["within"]) == ("zoo", "ant", "zoo")
    assert {each["pid"] for each in zoo["cards"][0]["processes"]} == {outer.pid, inner.pid}
    assert [each["pid"] for each in ant["cards"][0]["processes"]] == [inner.pid]
    assert report["cards"][0]["memory_granted_bytes"] == 4 * GiB
    assert "\n  ant " in succeed(machine, "ps").stdout


def test_a_tenant_of_hamis_variables_is_shown_with_what_is_nested_in_it(machine):
    run = machine.aliquot_run("--name", "inner", "--memory", "2GiB")
    puppet = machine.puppet(machine.tenant(memory=3 * GiB), under=run).open()
    outer, inner = ps(machine)["tenants"]
    assert outer["name"].startswith("env-") and outer["from_environment"]
    assert outer["cards"][0]["memory_granted_bytes"] == 3 * GiB
    assert inner["within"] == outer["name"]
    assert inner["cards"][0]["memory_used_bytes"] == puppet.used()


def make_huge(path):
    path.touch()
    os.truncate(path, 1 << 40)


SPOILERS = {
    "missing": remove,
    "empty": replace_with(lambda path: path.touch()),
    "fifo": replace_with(os.mkfifo),
    "folder": replace_with(lambda path: path.mkdir()),
    "endless": replace_with(lambda path: path.symlink_to("/dev/zero")),
    "loop": replace_with(lambda path: path.symlink_to(path)),
    "neighbours": replace_with(lambda path: path.symlink_to(f"../good/{path.name}")),
    "huge": replace_with(make_huge),
    "escapes": replace_with(lambda path: path.write_bytes(b"\x1b]0;\xff\xfe\x07\x9b2J\n")),
}


def check_that_good_is_unharmed(machine, good):
    seen = tenants(machine)
    assert seen["good"]["cards"][0]["memory_used_bytes"] == good.used()
    for command in ("ps", "top"):
        result = succeed(machine, command, "--interval", 0.05)
        assert "good" in result.stdout
        assert re.fullmatch(r"[ -~\n]*", result.stdout + result.stderr)
    return seen


@pytest.mark.parametrize("file", ["grant", "board", "lock"])
def test_a_tenant_that_spoils_its_files_harms_only_its_own_row(machine, file):
    good = start(machine, "good")
    machine.start([*machine.aliquot_run("--name", "bad", "--memory", "1GiB"), "cat"])
    wait_until(lambda: "bad" in tenants(machine))
    path = machine.runtime / "bad" / file
    for how, spoil in SPOILERS.items():
        spoil(path)
        bad = check_that_good_is_unharmed(machine, good).get("bad")
        if file == "grant":
            assert bad["state"] == "damaged" and bad["damage"], how
        if file == "board":
            assert bad["cards"][0]["processes"] == [], how
        path.unlink() if path.is_symlink() else path.exists() and remove(path)
        path.touch()


def test_scribbled_and_cut_records_give_figures_within_bounds(machine):
    good = start(machine, "good")
    bad = start(machine, "bad")
    record = record_of(machine, "bad", bad.pid)
    os.kill(bad.pid, signal.SIGSTOP)  # So that it keeps its lock whatever its record becomes.
    size = record.stat().st_size
    generator = random.Random(1)
    for scribble in (
        b"\xff" * size,
        b"\x7f" * size,
        *(generator.randbytes(size) for _ in range(4)),
    ):
        overwrite(record, 24, scribble[24:])
        (card,) = check_that_good_is_unharmed(machine, good)["bad"]["cards"]
        assert len(card["processes"]) == 1
        assert 0 <= card["compute_used_percent"] <= 100 and 0 <= card["waiting_percent"] <= 100
    for length in (SHORTEST_RECORD - 1, 0):
        os.truncate(record, length)
        assert check_that_good_is_unharmed(machine, good)["bad"]["cards"][0]["processes"] == []


def test_grants_that_are_nested_in_each_other_do_no_harm(machine):
    for name, other in ("ab", "ba"):
        start(machine, name)
        grant = machine.runtime / name / "grant"
        grant.write_text(grant.read_text().replace("end\n", f"within {other}\nend\n"))
    assert set(tenants(machine)) == {"a", "b"}


@pytest.mark.sim_only
def test_tenants_are_shown_when_the_driver_does_not_answer(machine):
    start(machine)
    result = succeed(machine, "ps", "--interval", 0.05, env={"ALIQUOT_SIM": "nonsense"})
    assert re.search(r"^job .* GPU-", result.stdout, re.MULTILINE)
    assert "NVML" in result.stderr


def test_bad_options_name_what_is_accepted(machine):
    assert "table or json" in refuse(machine, "ps", "-o", "yaml")
    assert "0.05 to 3600" in refuse(machine, "ps", "--interval", "0")
