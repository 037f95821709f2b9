"""The benchmarks that need no GPU run briefly, and report what they say. Speed is not judged."""

import importlib
import json
import math
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT

pytestmark = [
    pytest.mark.sim_only,
    pytest.mark.unsanitized("Python cannot load the driver, for want of the run time"),
]


def bench(machine, script, *options):
    command = [sys.executable, ROOT / "bench" / script, *options]
    return machine.run(command, {"ALIQUOT_BUILD": machine.build.folder}, timeout=90)


def burst(machine, *options):
    """Returns the result, its rows by phase, size and case, and the workers' own lines."""
    times = machine.folder / "times.jsonl"
    result = bench(machine, "burst.py", "--times", times, "--rounds", 1, *options)
    assert times.exists(), result.stderr
    rows = {}
    for line in re.findall(r"^(?:init|allocate) .*", result.stdout, re.MULTILINE):
        phase, size, case, failed, *figures, tiers = line.split(maxsplit=9)
        rows[phase, int(size), case] = int(failed), [float(ms) for ms in figures], tiers
    return result, rows, [json.loads(line) for line in times.read_text().splitlines()]


def test_a_peer_is_measured_against_the_same_bare_runs(machine):
    result = bench(machine, "preload.py", "--runs", 5, "--peer", machine.build.library)
    assert result.returncode == 0, result.stderr
    rows = re.findall(r"preload (\w+): adds -?[\d.]+ ms to the ([\d.]+) ms", result.stdout)
    assert [name for name, _ in rows] == ["aliquot", "peer"]
    assert float(rows[0][1]) == float(rows[1][1]) > 0


def test_every_family_of_calls_is_timed(machine):
    result = bench(machine, "calls.py", "--runs", 1)
    ratios = dict(re.findall(r"calls aliquot +(.*?) +bare .* ([\d.]+) times", result.stdout))
    assert len(ratios) == 19 and "status" not in result.stdout, result.stdout + result.stderr
    parts = dict(re.findall(r"calls part +(.*?) +bare +(\d+) ns", result.stdout))
    assert len(parts) == 7 and int(parts["read NVML's list of processes"]) > 0


def test_a_peers_crowd_is_measured_too(machine):
    options = ["--peer", machine.build.library, "--only", "peer", "--crowd", 2]
    result = bench(machine, "sampler.py", *options)
    assert result.returncode == 0, result.stderr
    rows = dict(re.findall(r"sampler (.*?) +[\d.]+% of a core, (\d+) wake-ups", result.stdout))
    assert all(label.startswith("peer ") for label in rows)
    assert int(rows["peer 2 busy processes, in all, then"]) > 0


def test_a_peer_that_was_not_named_cannot_be_chosen(machine):
    result = bench(machine, "sampler.py", "--only", "peer")
    assert result.returncode == 1 and "--only peer needs --peer" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--starved"], ["--shallow"], ["--computing"]], ids=str)
def test_a_share_is_the_work_done_against_the_bare_cards(machine, flags):
    kept = machine.folder / "shares.json"
    options = [*flags, "--limits", 30, "--kernels", 2000, "--mixes", "--json", kept]
    result = bench(machine, "shares.py", *options)
    assert result.returncode == 0, result.stderr
    [case] = json.loads(kept.read_text())["results"]
    assert (case["limiter"], case["limit"]) == ("aliquot", 30) and 0 < case["got"] < 100
    error = float(re.search(r"mean error ([\d.]+)", result.stdout)[1])
    assert error == pytest.approx(abs(case["got"] - 30), abs=0.01)


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="the kernel keeps no figure")
def test_a_starved_samplers_wait_for_a_cpu_is_shown(machine):
    result = bench(machine, "shares.py", "--starved", "--limits", 25, "--kernels", 5, "--mixes")
    assert result.returncode == 0, result.stderr
    assert 0 < int(re.search(r"queued for a CPU (\d+)%", result.stdout)[1]) <= 100


@pytest.mark.parametrize("script", ["preload.py", "burst.py", "gauntlet.py", "throughput.py"])
def test_a_library_that_does_not_load_is_not_measured(machine, script):
    (machine.folder / "broken.so").write_text("not a library")
    result = bench(machine, script, "--library", "broken.so")
    assert result.returncode == 1
    assert f"cannot preload {machine.folder}/broken.so" in result.stderr


def test_a_library_that_loads_and_limits_nothing_is_not_measured(machine):
    result = bench(machine, "calls.py", "--peer", machine.build.program("libpc_sampler.so"))
    assert result.returncode == 1 and "libpc_sampler.so limits nothing" in result.stderr


def test_the_bare_drivers_split_is_shown_beside_the_bursts(machine):
    result = bench(machine, "shares.py", "--limits", "--mixes", "--bursts")
    assert result.returncode == 0, result.stderr
    rows = re.findall(r"shares (\w+) .* got +([\d.]+), .* split says +([\d.]+)", result.stdout)
    assert [limiter for limiter, _, _ in rows] == ["bare"] * 3 + ["aliquot"] * 3
    assert all(float(got) > 0 and 0 < float(even) < 100 for _, got, even in rows)
    assert all(float(even) > 50 for limiter, _, even in rows if limiter == "bare")


def test_time_in_both_counts_only_where_steps_overlap(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    turns, bursts = {"1": 2, "5": 1}, {"0": 1.5, "2": 0.25, "3.5": 1, "5.75": 4}
    assert importlib.import_module("shares").time_in_both(turns, bursts) == 0.5 + 0.25 + 0.25


def test_a_full_card_is_shown_beside_the_same_jobs_on_the_bare_driver(machine):
    result = bench(machine, "shares.py", "--limits", "--mixes", "--full")
    assert result.returncode == 0, result.stderr
    bare = re.findall(r"bare +(\d) on the card got (.*) = ([\d.]+)", result.stdout)
    assert [int(size) for size, _, _ in bare] == [2, 4]
    assert re.search(r"on a full card: .* in 6 cases", result.stdout)
    for size, parts, total in bare:
        assert sum(map(float, parts.split("+"))) == pytest.approx(float(total), abs=0.3)
        assert result.stdout.count(f"aliquot  {size} on the card") == int(size)


@pytest.mark.parametrize("route", ["dlsym", "cuGetProcAddress"])
def test_the_bypass_leads_to_the_limiter_or_past_it(machine, route):
    program = """
import ctypes as c, sys
cuda, total, address = c.CDLL("libcuda.so.1"), c.c_size_t(), c.c_void_p()
assert cuda.cuInit(0) == 0
ask = cuda.cuDeviceTotalMem_v2
if sys.argv[1] != "dlsym":
    shape = c.CFUNCTYPE(c.c_int, c.c_char_p, c.c_void_p, c.c_int, c.c_uint64, c.c_void_p)
    get = c.cast(cuda.cuGetProcAddress_v2, shape)
    assert get(b"cuGetProcAddress", c.byref(address), 12000, 0, None) == 0
    assert shape(address.value)(b"cuDeviceTotalMem", c.byref(address), 12000, 0, None) == 0
    ask = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_int)(address.value)
for bypassed in (False, True, False):
    c.CDLL(None).BypassLimiter(bypassed)
    assert ask(c.byref(total), 0) == 0
    print(total.value >> 30)
"""
    machine.simulate("1x24GiB")
    preloads = f"{machine.build.program('libbypass.so')} {machine.build.library}"
    env = {"LD_PRELOAD": preloads, "CUDA_DEVICE_MEMORY_LIMIT": "2g"}
    result = machine.run([sys.executable, "-c", program, route], env)
    assert result.stdout.split() == ["2", "23", "2"], result.stderr


def test_a_burst_is_summarised_from_its_workers_own_times(machine):
    result, rows, workers = burst(machine, "--workers", 1, 21, "--tenants", 2)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("SIMULATED")
    assert len(re.findall(r"p99 [\d.]+ times bare \(simulated\)", result.stdout)) == 4
    assert len(rows) == 8

    for (phase, size, case), (failed, figures, _) in rows.items():
        own = [w for w in workers if (w["phase"], w["workers"], w["case"]) == (phase, size, case)]
        assert [worker["worker"] for worker in own] == list(range(size))
        assert all(0 < worker["woke_ns"] < worker["ended_ns"] for worker in own)
        timed = ["init"] if phase == "init" else ["context", "allocate"]
        ranked = sorted(sum(worker["phases_ns"][name] for name in timed) for worker in own)
        ranks = [11, 20, 21, 21] if size == 21 else [1, 1, 1, 1]
        expected = [ranked[rank - 1] for rank in ranks] + [max(w["ended_ns"] for w in own)]
        assert figures == pytest.approx([ns / 1e6 for ns in expected], abs=0.006)
        assert failed == 0
    assert rows["allocate", 21, "bare"][2] == "none=21"
    assert rows["allocate", 21, "aliquot"][2] == "own-pid=21"


def test_a_burst_of_contexts_leaves_a_fifth_of_the_card_free(machine):
    machine.simulate("1x4GiB")
    result, rows, _ = burst(machine, "--phases", "allocate", "--workers", 2, 32, 300)
    assert result.returncode == 0, result.stdout + result.stderr
    room = int(re.search(r"room for (\d+) workers", result.stdout)[1])
    assert sorted({size for _, size, _ in rows}) == [2, room]
    # The peak shows that they all held their contexts at once.
    assert room * 518 << 20 <= machine.peak() <= 0.8 * (4 << 30)


def test_workers_that_fail_are_counted_and_named(machine):
    machine.simulate("1x8GiB", context="3GiB")
    result, rows, _ = burst(machine, "--phases", "allocate", "--workers", 3)
    assert result.returncode == 1
    failed, figures, _ = rows["allocate", 3, "bare"]
    assert failed == 1
    assert all(math.isfinite(ms) for ms in figures)
    assert "1 failed: context gave error 2" in result.stdout


def test_a_profile_finds_the_file_in_which_the_time_goes(machine):
    program = """
import ctypes, json, profiler
sleep = ctypes.CDLL("libc.so.6").usleep
print(json.dumps([
    profiler.time_by_file(lambda: sum(range(5_000_000))),
    profiler.time_by_file(lambda: [sleep(1000) for _ in range(200)]),
]))
"""
    env = {"ALIQUOT_BUILD": machine.build.folder, "PYTHONPATH": ROOT / "bench"}
    result = machine.run([sys.executable, "-c", program], env)
    assert result.returncode == 0, result.stderr
    adding, sleeping = json.loads(result.stdout)
    assert sum(adding.values()) == pytest.approx(1)
    assert "python" in max(adding, key=adding.get)
    assert max(sleeping, key=sleeping.get) == "libc.so.6"
