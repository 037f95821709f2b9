"""After a kernel's fault the program sees the driver's error, and its neighbours lose nothing.

A fault makes a real card report an Xid, which would disturb whoever watches its health.
"""

import time

import pytest
from cli.control_support import start, succeed
from harness import GiB, cuda, wait_until
from harness.files import record_of
from harness.shares import cleared_flag, worker

pytestmark = pytest.mark.sim_only

LIMIT = 2 * GiB


def fault(puppet):
    """The command that faults while another stream has work that would never end."""
    waiting = puppet.launch("wait_flag", puppet.stream(), cleared_flag(puppet))
    return f"{waiting} ; {puppet.launch('set_flag', address=0)}"


@pytest.fixture
def tenant(machine):
    return machine.tenant(memory=LIMIT, compute=30)


def test_launches_get_the_fault_and_claim_no_time(machine, tenant):
    puppet = worker(machine, tenant)
    launch = puppet.launch("nothing")
    puppet(fault(puppet))
    assert puppet.ask("cuCtxSynchronize").status == cuda.ILLEGAL_ADDRESS
    wait_until(lambda: not record_of(machine, puppet).claims_the_card, "the sampler to see it idle")
    for _ in range(20):
        assert puppet.ask(launch).status == cuda.ILLEGAL_ADDRESS
        assert not record_of(machine, puppet).claims_the_card
        time.sleep(0.01)


@pytest.mark.parametrize("ending", ["reset", "destroy"])
def test_memory_stays_charged_until_the_context_ends(machine, tenant, ending):
    sibling = machine.puppet(tenant).open()
    puppet = machine.puppet(tenant)
    if ending == "reset":
        puppet.open()
        end = "cuDevicePrimaryCtxReset_v2 0"
    else:
        puppet("cuInit 0")
        end = f"cuCtxDestroy_v2 {puppet('cuCtxCreate_v2 ? 0 0')}"
    puppet.alloc(GiB // 2)
    puppet(fault(puppet))
    assert puppet.ask("cuCtxSynchronize").status == cuda.ILLEGAL_ADDRESS
    assert not sibling.can_alloc(GiB)

    assert puppet.ask(end).status == cuda.ILLEGAL_ADDRESS
    assert sibling.can_alloc(GiB + GiB // 4)
    assert puppet.process.finish().returncode == 0


def test_a_capture_that_ends_with_the_fault_is_over(machine):
    """A pause tells: it holds every launch but those that go into a capture."""
    puppet = start(machine, "job", "--compute", 30)
    captured, other = puppet.stream(), puppet.stream()
    launch = puppet.launch("nothing", other)
    faulting = puppet.launch("set_flag", other, address=0)
    puppet(launch, "; cuStreamBeginCapture_v2", captured, cuda.RELAXED, ";", faulting)
    assert puppet.ask("cuStreamSynchronize", other).status == cuda.ILLEGAL_ADDRESS
    assert puppet.ask("cuStreamEndCapture", captured, "?").status == cuda.ILLEGAL_ADDRESS

    succeed(machine, "pause", "job")
    puppet.send(launch)
    assert not puppet.has_reply(timeout=0.2)
    succeed(machine, "resume", "job")
    assert puppet.receive().status == cuda.ILLEGAL_ADDRESS
