"""aliquot doctor."""

import json
import os
import shutil
import signal
import struct

import pytest
from cli.control_support import (
    ALICE,
    BOB,
    NEW_PID_NAMESPACE,
    needs_namespaces,
    needs_root,
    private,
    record_of,
    share_runtime,
    start,
    succeed,
    tenants,
)
from harness import GiB, wait_until
from harness.damage import overwrite

FIRST_SLOTS_BYTES = 8192 + 64  # In a ledger: what the first process holds on the first card.
SLOTS_USED = 68


class Report:
    def __init__(self, machine, *arguments, under=(), **options):
        command = [*under, machine.build.aliquot, "doctor", "-o", "json", *arguments]
        result = machine.run(command, **options)
        print(result.stdout)
        report = json.loads(result.stdout)
        self.checks = report["checks"]
        self.stderr = result.stderr
        assert result.returncode == (1 if self.with_result("failed") else 0)
        assert report["healthy"] == (result.returncode == 0)
        for check in self.checks:
            assert bool(check["remedy"]) == (check["result"] != "ok"), check

    def with_result(self, result):
        return {each["check"]: each["detail"] for each in self.checks if each["result"] == result}

    ok = property(lambda self: self.with_result("ok"))
    warned = property(lambda self: self.with_result("warning"))
    failed = property(lambda self: self.with_result("failed"))


def test_a_sound_machine_passes_and_nothing_is_left_behind(machine):
    report = Report(machine, env={"CUDA_VISIBLE_DEVICES": ""})
    assert not report.failed and set(report.warned) <= {"runtime-owner"}
    assert {"nvml", "cuda", "pools", "virtual-memory", "checkpoint"} <= set(report.ok)
    assert {"runtime-mode", "runtime-space", "runtime-locks", "library"} <= set(report.ok)
    assert "grant of 2 GiB" in report.ok["limit"] and "own-pid" in report.ok["identity"]
    assert ("simulated" in report.ok["nvml"]) == (not machine.real)
    assert report.stderr == "" and not list(machine.runtime.iterdir())


@pytest.mark.sim_only
def test_the_simulate_option_reaches_the_child(machine):
    report = Report(machine, "--simulate", "1x24GiB", env={"LD_LIBRARY_PATH": None})
    assert "limit" in report.ok


@pytest.mark.sim_only
@pytest.mark.parametrize(("condition", "is_told"), [("lost", True), ("fails 4", False)])
def test_a_lost_card_is_named_and_a_forbidden_one_is_not(machine, condition, is_told):
    machine.simulate("2x24GiB")
    (machine.folder / "conditions").write_text(f"card 0 {condition}\n")
    env = {"ALIQUOT_SIM_CONDITIONS": machine.folder / "conditions"}
    told = "GPU 0 does not answer: GPU is lost"
    report = Report(machine, env=env)
    assert report.failed.get("card") == (told if is_told else None)
    assert report.ok["card"].startswith("GPU 1")
    for words in (["ps"], ["run", "--gpu", "all", "--", "true"]):
        result = machine.run([machine.build.aliquot, *words], env)
        assert (result.returncode, result.stderr) == (0, f"aliquot: {told}\n" if is_told else "")


@pytest.mark.sim_only
def test_inside_a_tenant_a_lost_card_of_its_own_is_named(machine):
    machine.simulate("2x24GiB")
    conditions = machine.folder / "conditions"
    conditions.write_text("")
    lose_it = ["sh", "-c", 'echo "card 1 lost" >"$ALIQUOT_SIM_CONDITIONS"; exec "$@"', "-"]
    under = [*machine.aliquot_run("--gpu", "all", "--memory", "3GiB"), *lose_it]
    report = Report(machine, under=under, env={"ALIQUOT_SIM_CONDITIONS": conditions})
    assert report.failed["card"].endswith("is granted, but missing")


def test_debug_logging_of_the_library_gets_through(machine):
    assert "phase cuInit took" in Report(machine, env={"ALIQUOT_LOG": "debug"}).stderr


def test_inside_a_tenant_its_own_limit_is_tried(machine):
    report = Report(machine, under=machine.aliquot_run("--memory", "3GiB"))
    assert not report.failed and "grant of 3 GiB" in report.ok["limit"]


@pytest.mark.sim_only
def test_without_a_driver_the_rest_is_still_checked(machine):
    report = Report(machine, env={"ALIQUOT_SIM": "nonsense"})
    assert set(report.failed) == {"nvml", "cuda"}
    assert {"library", "runtime-locks"} <= set(report.ok) and "limit" not in report.ok
    text = machine.aliquot("doctor", env={"ALIQUOT_SIM": "nonsense"})
    assert text.returncode == 1 and "Remedy: install NVIDIA's driver" in text.stdout


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("knob", "check"), [({"checkpoint": 0}, "checkpoint"), ({"pids": "hidden"}, "identity")]
)
def test_what_limits_can_do_without_is_a_warning(machine, knob, check):
    machine.simulate(**knob)
    report = Report(machine)
    assert check in report.warned and "limit" in report.ok and not report.failed


@pytest.mark.sim_only
def test_a_full_card_is_no_failure(machine):
    stranger = machine.puppet().open()
    stranger.alloc(stranger.free() - GiB // 8)
    report = Report(machine)
    assert "not tried" in report.warned["limit"] and not report.failed


@pytest.mark.parametrize(
    ("fault", "check"), [("missing", "library"), ("garbage", "library"), ("inert", "limit")]
)
def test_a_library_that_does_not_load_or_limit_fails(machine, fault, check):
    machine.share_build()
    machine.build.library.unlink()
    if fault == "garbage":
        machine.build.library.write_text("not a library\n" * 100)
    if fault == "inert":
        with open("/proc/self/maps") as maps:
            harmless = next(line.split()[-1] for line in maps if "/libm.so" in line)
        shutil.copy(harmless, machine.build.library)
    assert set(Report(machine).failed) == {check}


@pytest.mark.parametrize(("mode", "result"), [(0o777, "failed"), (0o755, "warning")])
def test_the_runtime_directorys_mode_is_judged(machine, mode, result):
    machine.runtime.mkdir()
    machine.runtime.chmod(mode)
    assert f"{mode:o}" in Report(machine).with_result(result)["runtime-mode"]


def test_a_runtime_directory_that_cannot_be_used_fails(machine):
    machine.runtime.touch()
    report = Report(machine)
    assert set(report.failed) == {"runtime"} and "library" in report.ok


@needs_root
def test_a_runtime_directory_of_an_ordinary_user_is_a_warning(machine):
    share_runtime(machine)
    os.chown(machine.runtime, ALICE, ALICE)
    report = Report(machine, user=BOB)
    assert "can remove other users' tenants" in report.warned["runtime-owner"]
    assert "limit" in report.ok


@needs_namespaces
def test_a_full_runtime_directory_fails(machine):
    machine.runtime.mkdir()
    script = f'mount -t tmpfs -o size=16k none {machine.runtime}; exec "$@"'
    report = Report(machine, under=[*NEW_PID_NAMESPACE, "sh", "-ec", script, "sh"])
    assert set(report.failed) == {"runtime-space"}


def test_a_sound_tenant_passes_even_while_it_allocates(machine):
    start(machine).alloc(GiB)
    churner = start(machine)
    churner.loop(f"churn 1 20 {GiB // 16}").advance()
    for _ in range(5):
        report = Report(machine, "job")
        assert set(report.ok) == {"tenant", "grant", "ledger", "dead-slots", "total", "records"}
    assert "2 processes" in report.ok["ledger"]


def test_a_tenant_that_has_not_touched_the_card_passes(machine):
    machine.start([*machine.aliquot_run("--name", "job"), "cat"])
    wait_until(lambda: tenants(machine))
    assert not Report(machine, "job").failed


def test_dead_slots_are_reported_and_left_alone(machine):
    start(machine)
    victim = start(machine)
    victim.alloc(GiB)
    os.kill(victim.pid, signal.SIGKILL)
    victim.process.wait()
    for target in ("job", private(machine, "job", "ledger")):
        report = Report(machine, target)
        assert "1 process ended holding 1." in report.ok["dead-slots"] and not report.failed


def test_a_paused_tenant_over_its_grant_gets_warnings(machine):
    start(machine).alloc(2 * GiB)
    succeed(machine, "set", "job", "--memory", "1GiB")
    succeed(machine, "pause", "job")
    assert set(Report(machine, "job").warned) == {"tenant", "total"}


@pytest.mark.parametrize("change", [("priority 1", "priority 0"), ("end\n", "")])
def test_a_public_grant_that_differs_fails_and_its_remedy_works(machine, change):
    start(machine)
    grant = machine.runtime / "job/grant"
    grant.write_text(grant.read_text().replace(*change))
    assert set(Report(machine, "job").failed) == {"grant"}
    succeed(machine, "set", "job", "--priority", 1)
    assert not Report(machine, "job").failed


def replace(path):
    contents = path.read_bytes()
    path.unlink()
    path.write_bytes(contents)


def hold(amount):
    return lambda path: overwrite(path, FIRST_SLOTS_BYTES, struct.pack("Q", amount))


@pytest.mark.parametrize(
    ("file", "spoil", "check", "detail"),
    [
        ("ledger", lambda path: os.truncate(path, 0), "ledger", "emptied while in use"),
        ("ledger", lambda path: os.truncate(path, 20), "ledger", "cut short"),
        ("ledger", lambda path: os.truncate(path, 9000), "ledger", "cut short"),
        ("ledger", lambda path: overwrite(path, 8, b"\x09"), "ledger", "version 9"),
        ("ledger", lambda path: overwrite(path, SLOTS_USED, bytes(4)), "ledger", "no total"),
        ("ledger", hold(1 << 60), "ledger", "more than any card"),
        ("ledger", hold(GiB), "records", "the ledger to 1 GiB"),
        ("ledger", replace, "records", "another ledger"),
        ("grant", lambda path: path.write_text("nonsense"), "grant", "bad grant"),
        ("record", lambda path: os.truncate(path, 10), "records", "damaged"),
    ],
)
def test_damage_is_named_and_not_touched(machine, file, spoil, check, detail):
    pid = start(machine).pid
    os.kill(pid, signal.SIGSTOP)
    path = record_of(machine, "job", pid) if file == "record" else private(machine, "job", file)
    spoil(path)
    contents = path.read_bytes()
    assert detail in Report(machine, "job").failed[check]
    assert path.read_bytes() == contents


@needs_root
def test_a_stranger_gets_the_public_checks(machine):
    share_runtime(machine)
    start(machine, user=ALICE)
    report = Report(machine, "job", user=BOB)
    assert "only the public files" in report.warned["grant"] and "total" in report.ok


def test_the_ledger_of_hamis_variables_can_be_checked_as_a_file(machine):
    variables = machine.tenant(memory=2 * GiB)
    machine.puppet(variables).open()
    assert "1 process" in Report(machine, variables["CUDA_DEVICE_MEMORY_SHARED_CACHE"]).ok["ledger"]
    (name,) = tenants(machine)
    assert "HAMi's variables" in Report(machine, name).warned["grant"]


def test_what_is_no_ledger_and_no_tenant_fails_and_is_not_touched(machine):
    zeros = machine.folder / "zeros"
    zeros.write_bytes(bytes(100))
    os.mkfifo(machine.folder / "fifo")
    assert "not a ledger" in Report(machine, "zeros").failed["ledger"]
    assert zeros.read_bytes() == bytes(100)
    assert "not a regular file" in Report(machine, "fifo").failed["ledger"]
    assert "No such file" in Report(machine, "./missing").failed["ledger"]
    assert "there is no tenant" in Report(machine, "missing").failed["tenant"]
