"""`aliquot load`, and the demo that is made of it."""

import json
import re

import pytest
from cli.running import left_behind
from harness import GiB, MiB


def load(machine, *options, under=()):
    result = machine.run([*under, machine.build.aliquot, "load", "-o", "json", *options])
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_it_reports_the_work_that_it_did(machine):
    report = load(machine, "--seconds", "0.2", "--rounds", "50000", "--memory", "1.5g")
    assert report["simulated"] != machine.real
    assert (report["rounds"], report["memory_taken_bytes"]) == (50000, 1536 * MiB)
    assert report["seconds"] >= 0.2 and report["kernels"] > 0
    if not machine.real:
        work = report["kernels"] * 50000 * 132 * 2048
        assert report["fma_per_second"] == pytest.approx(work / report["seconds"])
        assert report["fma_per_second"] <= 33e12


@pytest.mark.sim_only
def test_the_kernel_is_calibrated_to_the_length_asked_for(machine):
    # A busy processor spoils some tries, but no try can come out right by luck at both lengths.
    for milliseconds in (2, 50):
        tries = (load(machine, "--seconds", "0", "--kernel-ms", milliseconds) for _ in range(10))
        right = pytest.approx(milliseconds / 1000 * 33e12 / (132 * 2048), rel=0.25)
        assert any(report["rounds"] == right for report in tries)


def test_all_memory_is_all_of_the_grant(machine):
    under = machine.aliquot_run("--memory", "3GiB")
    report = load(machine, "--seconds", "0", "--memory", "all", under=under)
    assert 3 * GiB - 4 * MiB <= report["memory_used_bytes"] <= 3 * GiB
    assert 2 * GiB < report["memory_taken_bytes"] < report["memory_used_bytes"]

    result = machine.run([*under, machine.build.aliquot, "load", "--memory", "4GiB"])
    assert result.returncode == 1 and "out of memory after" in result.stderr


@pytest.mark.parametrize(
    "option", ["--seconds=-1", "--kernel-ms=0", "--rounds=0", "--memory=lots", "--output=xml"]
)
def test_a_bad_value_is_refused(machine, option):
    result = machine.aliquot("load", option)
    assert result.returncode == 1
    assert result.stderr.startswith('aliquot: {} "{}": expected'.format(*option.split("=")))


def test_the_demo_shows_what_each_tenant_asked_for_and_got(machine):
    result = machine.run(
        [machine.build.folder / "bin/aliquot-demo"],
        {"LD_LIBRARY_PATH": None} if not machine.real else {},
    )
    assert result.returncode == 0, result.stderr
    assert re.search("Using a (SIMULATED|real) card", result.stdout)
    rows = re.findall(r"^\w+ +(\d+) MiB +(\d+) MiB +\d+ MiB +\d+% +([\d.]+)%$", result.stdout, re.M)
    assert len(rows) == 2, result.stdout
    assert all(int(asked) - 4 <= int(got) <= int(asked) for asked, got, _ in rows)
    assert 0 < float(rows[0][2]) < float(rows[1][2])
    assert left_behind(machine) == []
