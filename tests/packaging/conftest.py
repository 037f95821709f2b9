import os
import shutil
import subprocess

import pytest
from harness import BUILD


@pytest.fixture(scope="session")
def need():
    """Skips a test that lacks one of these programs."""

    def check(*programs):
        missing = [name for name in programs if not shutil.which(name)]
        if missing:
            (pytest.fail if os.environ.get("ALIQUOT_STRICT") else pytest.skip)(f"no {missing}")

    return check


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What `cmake --install` makes, under a DESTDIR."""
    stage = tmp_path_factory.mktemp("stage")
    command = ["cmake", "--install", BUILD.folder, "--prefix", "/opt/slices"]
    subprocess.run(command, env=os.environ | {"DESTDIR": str(stage)}, check=True)
    return stage / "opt/slices"
