"""The sanitised builds find faults, and a run fails on them."""

import subprocess
import sys

import pytest
from harness import BUILD, ROOT

# In a child whose output and exit status nobody reads.
FAULTY_TEST = """
from harness import Machine

def test_it():
    with Machine(real=False) as machine:
        puppet = machine.puppet(machine.tenant(memory="2g")).open()
        address = puppet("cuMemAllocHost_v2 ?", 4096)
        puppet.send(f"{fault}")
        puppet.process.finish()
"""
FAULTS = {
    "address": ("cuDeviceGetName ?bytes=4 96 0", "heap-buffer-overflow"),
    "undefined": ("cuMemAlloc_v2 {address + 1} 4096", "misaligned address"),
    "thread": ("threads 2 repeat 100 cuDriverGetVersion {address}", "data race"),
}


@pytest.mark.parametrize("sanitizer", BUILD.sanitizers)
def test_a_report_fails_the_run(tmp_path, sanitizer):
    fault, report = FAULTS[sanitizer]
    (tmp_path / "test_faulty.py").write_text(FAULTY_TEST.replace("{fault}", fault))
    command = [sys.executable, "-m", "pytest", "-p", "harness.sanitizers", tmp_path]
    run = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout + run.stderr
    assert "1 passed, 1 error" in run.stdout and report in run.stdout


@pytest.mark.parametrize("file", [BUILD.library, BUILD.sim / "libcuda.so.1"], ids=lambda f: f.name)
def test_the_libraries_are_instrumented(file):
    calls = {"address": "__asan_report", "undefined": "__ubsan_handle", "thread": "__tsan_write"}
    needed = subprocess.check_output(["nm", "--dynamic", "--undefined-only", file], text=True)
    assert all(calls[sanitizer] in needed for sanitizer in BUILD.sanitizers)
