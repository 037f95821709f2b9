"""Memory accounting beyond the plain case of each allocator."""

import time

import pytest
from harness import CONTEXT_MARGIN, OUT_OF_MEMORY, GiB, KiB, MiB, allocators, cuda
from harness.allocators import create_handle, map_handle

LIMIT = 2 * GiB


@pytest.fixture
def tenant(machine):
    return machine.tenant(memory=LIMIT)


@pytest.fixture
def puppet(machine, tenant):
    return machine.puppet(tenant).open()


def test_the_limit_can_be_filled_to_the_last_block_and_no_further(machine, puppet):
    puppet.alloc(puppet.free())
    assert puppet.free() == 0
    assert machine.processes()[puppet.pid] == LIMIT
    assert not puppet.can_alloc(1)


@pytest.mark.parametrize("size", [512, 700 * KiB, MiB + 512, 2 * MiB + 4 * KiB])
def test_requests_are_charged_as_the_driver_rounds_them(machine, puppet, size):
    puppet.alloc(puppet.free() - (4 * MiB if size == 512 else 64 * MiB))
    assert puppet.ask("repeat 10000 cuMemAlloc_v2 ?", size).status == OUT_OF_MEMORY
    assert machine.processes()[puppet.pid] == LIMIT


def test_sizes_that_overflow_are_refused(puppet):
    before = puppet.used()
    for request in (
        f"cuMemAlloc_v2 ? {2**64 - 1}",
        f"cuMemAlloc_v2 ? {2**64 - MiB}",
        f"cuMemAllocManaged ? {2**64 - 1} 1",
        f"cuMemAllocPitch_v2 ? ? {2**32} {2**32} 4",
        f"cuMemAllocAsync ? {2**64 - 1} 0",
        f"cuArray3DCreate_v2 ? array3d={2**31},{2**31},{2**31},0",
    ):
        assert puppet.ask(request).status in (OUT_OF_MEMORY, cuda.INVALID_VALUE), request
    assert puppet.used() == before


def test_host_memory_is_not_charged_even_when_the_card_is_full(puppet):
    """NCCL places a virtual-memory allocation on the host when it starts."""
    puppet.alloc(puppet.free() - 32 * MiB)
    handle = create_handle(puppet, 128 * MiB, cuda.ON_HOST_NUMA)
    puppet("cuMemAllocHost_v2 ?", 128 * MiB)
    pool = puppet(f"cuMemPoolCreate ? pool={cuda.ON_HOST_NUMA},0")
    puppet("cuMemAllocFromPoolAsync ?", 128 * MiB, pool, 0)
    assert puppet.free() == pytest.approx(32 * MiB, abs=4 * MiB)
    puppet("cuMemRelease", handle)
    assert puppet.free() == pytest.approx(32 * MiB, abs=4 * MiB)


def test_imported_memory_is_charged_to_its_maker_only(machine, puppet):
    maker = machine.puppet(machine.tenant(memory=4 * GiB)).open()
    handle = maker("cuIpcGetMemHandle ?bytes=64", maker.alloc(2 * GiB))
    before = puppet.used()
    address = puppet(f"cuIpcOpenMemHandle_v2 ? hex={handle} 1")
    assert puppet.used() == before
    puppet("cuIpcCloseMemHandle", address)
    assert puppet.used() == before
    assert maker.used() > 2 * GiB


def test_an_imported_handle_is_not_charged_again(puppet):
    handle = create_handle(puppet, GiB, handle_types=cuda.AS_DESCRIPTOR)
    before = puppet.used()
    descriptor = puppet("cuMemExportToShareableHandle ?", handle, cuda.AS_DESCRIPTOR, 0)
    imported = puppet("cuMemImportFromShareableHandle ?", descriptor, cuda.AS_DESCRIPTOR)
    puppet("cuMemUnmap", map_handle(puppet, imported, GiB), GiB, "; cuMemRelease", imported)
    assert puppet.used() == before
    assert not puppet.can_alloc(GiB)


def test_a_handle_mapped_twice_is_charged_once_until_nothing_holds_it(puppet):
    before = puppet.used()
    handle = create_handle(puppet, GiB)
    first, second = map_handle(puppet, handle, GiB), map_handle(puppet, handle, GiB)
    for step in (
        f"cuMemRelease {handle}",
        f"cuMemUnmap {first} {GiB}",
        f"cuMemRetainAllocationHandle ? {second}",
        f"cuMemUnmap {second} {GiB}",
    ):
        puppet(step)
        assert puppet.used() == before + GiB, step
        assert not puppet.can_alloc(GiB), step
    puppet("cuMemRelease", handle)
    assert puppet.used() == before


def test_one_unmap_returns_every_handle_in_its_range(puppet):
    before = puppet.used()
    base = puppet("cuMemAddressReserve ?", GiB, "0 0 0")
    for offset in range(0, GiB, 256 * MiB):
        handle = create_handle(puppet, 256 * MiB)
        puppet("cuMemMap", base + offset, 256 * MiB, 0, handle, "0 ; cuMemRelease", handle)
    assert puppet.used() == before + GiB
    puppet("cuMemUnmap", base, GiB)
    assert puppet.used() == before


def test_usage_returns_to_its_baseline_after_churn(machine, puppet):
    puppet("churn 0 50", MiB)
    baseline = puppet.used()
    granted, refused = puppet("churn 1", 500 if machine.real else 50_000, 2 * GiB)
    assert granted > 0 and refused > 0
    assert puppet.used() == machine.processes()[puppet.pid]
    assert puppet.used() == pytest.approx(baseline, abs=8 * MiB if machine.real else 0)


@pytest.mark.sim_only
@pytest.mark.parametrize(
    ("largest", "ways", "instant_margin"),
    [
        (GiB, "no_pools", 2 * MiB),
        # Only the driver knows whether a pool's free memory can serve a request, so a pool may
        # grow by a whole request before that is undone.
        (256 * MiB, "", (256 + 32) * MiB),
    ],
)
def test_threads_that_churn_together_neither_pass_the_limit_nor_leave_a_drift(
    machine, puppet, largest, ways, instant_margin
):
    baseline = puppet.used()
    assert puppet("threads 4 churn 1 5000", largest, ways) == [0] * 4
    assert puppet.used() == baseline
    assert machine.peak() <= LIMIT + CONTEXT_MARGIN + 4 * instant_margin


def test_the_driver_judges_a_free_of_what_was_never_allocated(machine, tenant):
    def answers(env):
        puppet = machine.puppet(env).open()
        kept, freed = puppet.alloc(64 * MiB), puppet.alloc(64 * MiB)
        puppet("cuMemFree_v2", freed)
        before = puppet.used()
        statuses = [
            puppet.ask("cuMemFree_v2", each).status for each in (0, 4096, kept + 512, freed)
        ]
        assert puppet.used() == before
        return statuses

    assert answers(tenant) == answers(None)


def test_a_request_that_the_driver_finds_invalid_keeps_its_code_and_costs_nothing(machine, tenant):
    requests = (
        "cuMemAlloc_v2 ? 0",
        f"cuMemAlloc_v2 0 {GiB}",
        f"cuMemAllocManaged ? {GiB} 77",
        "cuMemAllocPitch_v2 ? ? 65536 16384 3",
        f"cuMemCreate ? {GiB + 1} memory={cuda.ON_DEVICE},0,0 0",
        f"cuMemCreate ? {GiB} memory={cuda.ON_DEVICE},99,0 0",
        f"cuMemCreate ? {GiB} 0 0",
        "cuArrayCreate_v2 ? 0",
        "cuModuleLoadData ? hex=6a756e6b",
    )

    def answers(env):
        puppet = machine.puppet(env)
        too_early = puppet.ask("cuMemAlloc_v2 ? 512").status
        without_context = puppet.ask("cuInit 0 ; cuMemAlloc_v2 ? 512").status
        before = puppet.open().used()
        statuses = [puppet.ask(request).status for request in requests]
        assert puppet.used() == before
        return [too_early, without_context, *statuses]

    bare = answers(None)
    assert all(bare)
    assert answers(tenant) == bare


@pytest.mark.parametrize("cache", ["pool", "graph"])
def test_cached_memory_is_trimmed_to_make_room_for_a_buffer(machine, puppet, cache):
    if cache == "pool":
        allocators.cached_in_pool(puppet, GiB)
    else:
        allocators.give_back(puppet, allocators.graph_node(puppet, GiB)[:2])
    assert machine.used() > GiB + 256 * MiB
    puppet.alloc(GiB)
    assert machine.used() <= LIMIT + CONTEXT_MARGIN


def test_a_pool_reuses_what_it_has_cached_even_when_the_limit_is_reached(puppet):
    pool = allocators.new_pool(puppet, keeps=LIMIT)
    address = puppet("cuMemAllocFromPoolAsync ?", GiB, pool, 0)
    puppet.alloc(puppet.free())
    for _ in range(3):
        puppet("cuMemFreeAsync", address, 0)
        address = puppet("cuMemAllocFromPoolAsync ?", GiB, pool, 0)


def test_a_graph_that_fits_once_can_be_replayed(puppet):
    graph, _ = allocators.allocating_graph(puppet, GiB)
    executable = puppet("cuGraphInstantiateWithFlags ?", graph, cuda.AUTO_FREE_ON_LAUNCH)
    puppet("repeat 5 cuGraphLaunch", executable, "0 ; cuCtxSynchronize")
    assert GiB < puppet.used() < LIMIT


def test_a_graph_that_frees_as_it_goes_is_charged_for_its_peak(machine, puppet):
    stream = puppet.stream()
    puppet("cuStreamBeginCapture_v2", stream, cuda.GLOBAL)
    for _ in range(3):
        puppet("cuMemFreeAsync", puppet("cuMemAllocAsync ?", GiB, stream), stream)
    graph = puppet("cuStreamEndCapture", stream, "?")
    puppet("cuGraphLaunch", puppet("cuGraphInstantiateWithFlags ?", graph, 0), stream)
    assert GiB < machine.used() <= LIMIT + CONTEXT_MARGIN


@pytest.mark.sim_only
def test_on_a_full_card_only_the_asker_fails_and_free_memory_is_what_it_can_get(machine):
    machine.simulate("1x4GiB")
    first, second = (machine.puppet(machine.tenant(memory=3 * GiB)).open() for _ in range(2))
    held = first.alloc(2 * GiB)

    assert second.total() == 3 * GiB
    assert second.free() < GiB
    assert second("nvmlDeviceGetMemoryInfo", second.nvml_device(), "?memory")[1] == second.free()
    assert not second.can_alloc(GiB)
    second.alloc(second.free() // (2 * MiB) * 2 * MiB)

    first(first.launch("nothing"), "; cuCtxSynchronize ; cuMemFree_v2", held)
    assert second.can_alloc(GiB)


def test_a_pool_stays_within_the_limit_while_another_thread_measures_it(machine, puppet):
    """Every synchronisation measures the pools, and may be the first to see one grow."""
    stream, other = puppet.stream(), puppet.stream()
    puppet.alloc(puppet.free() - 64 * MiB)
    synchronising = puppet.loop(f"repeat 1000 cuStreamSynchronize {other}")
    for _ in range(1500):
        puppet.ask("repeat 20 cuMemAllocAsync ?", 2 * MiB, stream)
    synchronising.stop()
    # A real card holds 2 MiB more once there are streams, which is counted only afterwards. A pool
    # that slipped through would add 32.
    assert machine.used() <= LIMIT + CONTEXT_MARGIN + 2 * MiB


def test_a_deferred_free_is_returned_though_another_stream_was_synchronised_first(machine, tenant):
    puppet, sibling = machine.puppet(tenant).open(), machine.puppet(tenant).open()
    stream, other = puppet.stream(), puppet.stream()
    buffer = puppet.alloc(800 * MiB)
    puppet(puppet.work(0.1, stream), "; cuMemFreeAsync", buffer, stream)
    puppet("cuStreamSynchronize", other)
    time.sleep(1.2)  # Until the sampler has measured for the last time.
    puppet("cuStreamSynchronize", stream)
    assert sibling.can_alloc(800 * MiB)
