"""The tests of tests/gpu/test_cdi.py, on the simulated driver."""

import pytest
from gpu.test_cdi import *  # noqa: F403

pytestmark = pytest.mark.sim_only
