"""The extender's benchmarks run on a tiny cluster. Speed is not judged."""

import re
import subprocess
import sys

import pytest
from harness import ROOT


def bench(script, *options):
    command = [sys.executable, ROOT / "bench" / script, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_latency_has_a_row_for_each_size_and_one_for_the_growth():
    lines = bench("extender_latency.py", "--nodes", "20", "40", "--pods", "5").splitlines()
    small, large, growth = ([float(word) for word in line[1:].split()] for line in lines[2:])
    assert (small[0], large[0], growth[0]) == (20, 40, 2)
    assert 0 < small[1] <= small[2]
    assert growth[4] == pytest.approx(large[4] / small[4], abs=0.2)


def test_throughput_counts_one_binding_for_each_pod():
    text = bench("extender_throughput.py", "--nodes", "3", "--pods", "20")
    rows = re.findall(r"^ +100 +(\w+) +\d+ +([\d.]+)", text, re.MULTILINE)
    assert rows == [("no", "1.00"), ("yes", "1.00")]
    assert re.search(r"^\d+% of kube-scheduler alone", text, re.MULTILINE)
