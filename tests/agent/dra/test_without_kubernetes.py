"""The test of tests/gpu/test_dra.py, on the simulated driver."""

import pytest
from gpu.test_dra import *  # noqa: F403

pytestmark = pytest.mark.sim_only
