import pytest


@pytest.fixture
def machine(machine):
    machine.simulate("2x24GiB")
    return machine
