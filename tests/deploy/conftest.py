"""These tests need Helm."""

import os

import pytest
from harness.kubernetes import tool


@pytest.fixture(scope="package", autouse=True)
def helm_is_installed():
    if not tool("helm").exists() and not os.environ.get("ALIQUOT_STRICT"):
        pytest.skip("Helm is not installed: run scripts/setup.sh test")
