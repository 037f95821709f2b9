import pytest
from harness.bookings import Scene


@pytest.fixture
def scene(api_server):
    with Scene(api_server) as scene:
        yield scene
