"""The tests of tests/gpu/test_allocate.py, on the simulated driver."""

import pytest
from gpu.test_allocate import *  # noqa: F403

pytestmark = pytest.mark.sim_only
