"""scripts/setup.sh, on a machine that has no package manager but the test's."""

import shutil
import subprocess

import pytest
from harness import ROOT


@pytest.fixture
def setup(tmp_path):
    """Runs `setup.sh build`. `client` is the script that stands in for micromamba."""
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("bash", "cat", "mkdir", "rm"):
        (programs / name).symlink_to(shutil.which(name))

    def run(client, **variables):
        if client:
            (programs / "micromamba").write_text(f"#!/bin/sh\n{client}\n")
            (programs / "micromamba").chmod(0o755)
        env = {"PATH": programs, "ALIQUOT_TOOLS": tmp_path / "tools", **variables}
        command = [ROOT / "scripts/setup.sh", "build"]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run


MAKES_THE_PREFIX = 'while [ "$1" != -p ]; do shift; done; mkdir -p "$2"'


@pytest.mark.parametrize(
    ("client", "cause"),
    [(None, "no micromamba, mamba or conda"), (f"{MAKES_THE_PREFIX}; exit 1", "that failed")],
    ids=["no_client", "no_channel"],
)
def test_without_conda_forge_it_says_what_is_lost_and_goes_on(setup, tmp_path, client, cause):
    done = setup(client)
    assert done.returncode == 0, done.stderr
    assert f"{cause}, so the library will load only on this machine's glibc" in done.stderr
    assert not (tmp_path / "tools/sysroot").exists()
    assert setup(client, ALIQUOT_STRICT="1").returncode == 1


def test_what_is_installed_is_not_fetched_again(setup):
    assert "installing sysroot" in setup(MAKES_THE_PREFIX).stdout
    again = setup("exit 1", ALIQUOT_STRICT="1")
    assert (again.returncode, again.stdout) == (0, "")
