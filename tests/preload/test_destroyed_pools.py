"""A destroyed pool keeps its memory, and its charge, until its last allocation is freed."""

import struct

import pytest
from harness import CONTEXT_MARGIN, OUT_OF_MEMORY, GiB, cuda
from harness.shares import cleared_flag

LIMIT = 2 * GiB
PINNED, MANAGED = 1, 2
THE_CARD = "hex=" + struct.pack("2i", cuda.ON_DEVICE, 0).hex()


@pytest.fixture(
    params=[
        pytest.param((PINNED, "local"), id="plain"),
        pytest.param((MANAGED, "local"), id="managed"),
        pytest.param((PINNED, "hidden"), id="without_identity", marks=pytest.mark.sim_only),
    ]
)
def kind(request, machine):
    kind, pids = request.param
    if pids == "hidden":
        machine.simulate(pids=pids)
    return kind


@pytest.fixture
def puppet(machine, kind):
    return machine.puppet(machine.tenant(memory=LIMIT)).open()


def create(puppet, kind):
    properties = struct.pack("4i", kind, 0, cuda.ON_DEVICE, 0) + bytes(72)
    return puppet("cuMemPoolCreate ? hex=" + properties.hex())


def test_it_is_charged_until_it_is_empty(machine, puppet, kind):
    pool = create(puppet, kind)
    puppet("cuMemPoolSetAttribute", pool, cuda.RELEASE_THRESHOLD, f"?={1 << 60}")
    address = puppet("cuMemAllocFromPoolAsync ?", GiB, pool, 0)
    puppet("cuMemPoolDestroy", pool, "; cuCtxSynchronize")

    another = create(puppet, kind)
    assert puppet.ask("cuMemAllocFromPoolAsync ?", GiB, another, 0).status == OUT_OF_MEMORY
    assert machine.used() <= LIMIT + CONTEXT_MARGIN

    puppet("cuMemFreeAsync", address, "0 ; cuCtxSynchronize")
    assert machine.used() < GiB
    assert puppet.can_alloc(GiB)


def test_it_is_charged_while_its_last_free_waits_in_a_stream(puppet, kind):
    pool, stream, flag = create(puppet, kind), puppet.stream(), cleared_flag(puppet)
    other = puppet.stream()
    address = puppet("cuMemAllocFromPoolAsync ?", GiB, pool, stream)
    puppet(puppet.launch("wait_flag", stream, flag), "; cuMemFreeAsync", address, stream)
    puppet("cuMemPoolDestroy", pool, "; cuStreamSynchronize", other)
    another = create(puppet, kind)
    assert puppet.ask("cuMemAllocFromPoolAsync ?", GiB, another, other).status == OUT_OF_MEMORY

    puppet(puppet.launch("set_flag", other, flag), "; cuCtxSynchronize")
    assert puppet.can_alloc(GiB)


def test_the_default_pool_takes_its_place_and_cannot_be_destroyed(puppet, kind):
    pool = create(puppet, kind)
    puppet("cuMemSetMemPool", THE_CARD, kind, pool)
    puppet("cuMemAllocFromPoolAsync ?", GiB // 4, pool, 0)
    puppet("cuMemPoolDestroy", pool)
    default = puppet("cuMemGetDefaultMemPool ?", THE_CARD, kind)
    assert puppet("cuMemGetMemPool ?", THE_CARD, kind) == default

    puppet("cuMemAllocFromPoolAsync ?", GiB // 4, default, 0)
    assert puppet.ask("cuMemPoolDestroy", default).status == cuda.INVALID_VALUE
    assert not puppet.can_alloc(GiB + GiB // 4)
