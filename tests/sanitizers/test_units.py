"""The unit tests. ctest alone would not see the reports of their child processes."""

import json
import subprocess

import pytest
from harness import BUILD


def unit_tests():
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=BUILD.folder)
    return [test["name"] for test in json.loads(listing)["tests"]]


@pytest.mark.parametrize("name", unit_tests())
def test_unit_tests(name):
    command = ["ctest", "--output-on-failure", "--no-tests=error", "--tests-regex", f"^{name}$"]
    assert subprocess.run(command, cwd=BUILD.folder).returncode == 0
