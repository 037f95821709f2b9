"""A pytest plugin for sanitised builds: a report from any process fails the run."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.build import BUILD, ROOT

VARIABLES = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
# Symbol routes are not instrumented, and the programs there have no run time to lend the library.
LOADER_TESTS = ROOT / "tests/loader"
OWN_TESTS = ROOT / "tests/sanitizers"
# The leak check says this in a PID namespace that has another's /proc, and then goes on.
NO_FINDING = re.compile(r"==\d+==Running thread \d+ was not suspended.*\n")


class Reports:
    """A folder into which every process that starts from now on writes its reports."""

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="aliquot-reports-", dir="/tmp"))
        self._folder.chmod(0o777)
        self.variables = {name: f"log_path={self._folder}/report" for name in VARIABLES}

    def take(self):
        """The text of those that have come since the last call."""
        text = ""
        for path in sorted(self._folder.iterdir()):
            text += path.read_text(errors="replace")
            path.unlink()
        return NO_FINDING.sub("", text)

    def close(self):
        shutil.rmtree(self._folder)


REPORTS = pytest.StashKey[Reports]()


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "unsanitized(reason, only=NAME): skipped under the sanitizers, or under that one"
    )
    if not BUILD.sanitizers:
        return
    reports = config.stash[REPORTS] = Reports()
    config.add_cleanup(reports.close)
    os.environ |= reports.variables
    start = subprocess.Popen.__init__

    def start_with_variables(self, *arguments, env=None, **options):
        start(self, *arguments, env=None if env is None else reports.variables | env, **options)

    subprocess.Popen.__init__ = start_with_variables


def pytest_ignore_collect(collection_path):
    unwanted = LOADER_TESTS if BUILD.sanitizers else OWN_TESTS
    return collection_path.is_relative_to(unwanted) or None


def pytest_collection_modifyitems(items):
    for item in items:
        for mark in item.iter_markers("unsanitized"):
            only = mark.kwargs.get("only")
            if only in BUILD.sanitizers or (only is None and BUILD.sanitizers):
                item.add_marker(pytest.mark.skip(f"under a sanitizer, {mark.args[0]}"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """The last test's teardown includes that of the fixtures which outlive a test."""
    result = (yield).get_result()
    if BUILD.sanitizers and call.when == "teardown" and (text := item.config.stash[REPORTS].take()):
        result.outcome = "failed"
        result.longrepr = f"{result.longrepr or ''}\n{text}".strip()


def pytest_sessionfinish(session):
    if BUILD.sanitizers and (text := session.config.stash[REPORTS].take()):
        print(f"\nAfter the last test:\n{text}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
