"""What the simulated libraries export."""

import re
import subprocess

import pytest
from harness import BUILD, ROOT


@pytest.mark.parametrize(
    ("library", "prefix", "headers"),
    [
        ("libcuda.so.1", "cu", ["driver/cuda_functions.h", "sim/more_functions.h"]),
        ("libnvidia-ml.so.1", "nvml", ["driver/nvml_functions.h", "sim/more_functions.h"]),
    ],
)
def test_only_entry_points_are_exported_and_no_listed_one_is_a_stub(library, prefix, headers):
    path = BUILD.sim / library
    rows = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True).splitlines()
    kinds = {name: kind for _, kind, name in map(str.split, rows)}
    assert {name for name in kinds if not name.startswith(prefix)} <= {"aliquotSimPeakMemory"}

    text = "".join((ROOT / "src" / header).read_text() for header in headers)
    listed = set(re.findall(rf"(?:X\(|X, )({prefix}\w+)", text))
    listed |= {name + "_ptsz" for name in re.findall(rf"WITH_TWIN\(X, ({prefix}\w+)", text)}
    # Stubs are weak symbols.
    assert {kinds.get(name) for name in listed} == {"T"}

    dynamic = subprocess.check_output(["readelf", "-d", path], text=True)
    assert f"soname: [{library}]" in dynamic
    assert "SYMBOLIC" in dynamic
