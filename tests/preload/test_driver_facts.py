"""What the simulated driver claims about the real one. No library is loaded here.

With --gpu the same assertions are put to a real card, so the simulator cannot drift from it.
"""

import pytest
from harness import CONTEXT_MARGIN, GiB, KiB, MiB, allocators, cuda, shares, text, wait_until
from harness.allocators import create_handle, map_handle


class Watched:
    """A bare puppet, and NVML's figure for it."""

    def __init__(self, machine):
        self.puppet = machine.puppet().open()
        self._device = self.puppet.nvml_device()
        self._last = self.held()

    def held(self):
        return self.puppet.processes(self._device)[self.puppet.pid]

    def change(self):
        """In MiB, since the last call."""
        before, self._last = self._last, self.held()
        return (self._last - before) / MiB


@pytest.fixture
def watched(machine):
    return Watched(machine)


@pytest.fixture
def puppet(watched):
    return watched.puppet


def flag_in_host_memory(puppet):
    flag = puppet("cuMemHostAlloc ? 4 2")
    puppet("poke", flag, 0)
    return flag


def test_each_context_takes_about_520_mib_and_little_that_nvml_leaves_out(machine, watched, puppet):
    assert 400 * MiB < watched.held() < 640 * MiB
    assert 0 <= machine.used() - watched.held() <= CONTEXT_MARGIN

    context = puppet("cuCtxCreate_v2 ? 0 0")
    cost = watched.change()
    assert 400 < cost < 640
    puppet("cuCtxDestroy_v2", context)
    assert watched.change() == -cost


def test_cuda_and_nvml_differ_by_what_the_driver_reserves(puppet):
    device = puppet.nvml_device()
    total, free, used, reserved = puppet("nvmlDeviceGetMemoryInfo_v2", device, "?memory_v2")
    assert reserved > 0
    assert total == pytest.approx(free + used + reserved, abs=MiB)
    assert puppet("nvmlDeviceGetMemoryInfo", device, "?memory")[2] == pytest.approx(
        used + reserved, abs=MiB
    )
    assert puppet.total() == pytest.approx(total - reserved, abs=2 * MiB)
    assert puppet.free() == pytest.approx(free, abs=2 * MiB)
    assert puppet("cuMemGetInfo_v2 0 ?") == puppet.total()
    assert puppet("cuMemGetInfo_v2 ? 0") == puppet.free()


def test_buffers_are_rounded_to_2_mib_and_small_ones_share_a_block(watched, puppet):
    for size, taken in ((2 * MiB, 2), (2 * MiB + 4 * KiB, 4), (3 * MiB, 4), (64 * MiB + 1, 66)):
        address = puppet.alloc(size)
        assert watched.change() == taken
        puppet("cuMemFree_v2", address)
        assert watched.change() == -taken

    first = puppet.alloc(1)
    assert watched.change() == 2
    others = [puppet.alloc(size) for size in (512, 70_000, MiB)]
    assert others[0] == first + 512
    for address in others:
        assert watched.change() == 0
        puppet("cuMemFree_v2", address)
    puppet("cuMemFree_v2", first)
    assert watched.change() == -2

    assert puppet("cuMemAllocPitch_v2 ? ? 513 10 4")[1] == 1024


def test_an_array_takes_a_little_more_than_its_elements(watched, puppet):
    puppet("cuArrayCreate_v2 ? array=16,16")
    watched.change()
    array = puppet("cuArrayCreate_v2 ? array=5000,5000")
    assert 96 <= watched.change() <= 100
    puppet("cuArrayDestroy", array)
    assert -100 <= watched.change() <= -96


def test_managed_memory_is_on_the_card_but_not_in_the_figure_of_its_process(
    machine, watched, puppet
):
    before = machine.used()
    allocators.managed(puppet, 512 * MiB)
    assert watched.change() < 16
    assert machine.used() - before >= 512 * MiB


def test_a_handle_lives_until_it_is_both_released_and_unmapped(watched, puppet):
    handle = create_handle(puppet, 64 * MiB)
    assert watched.change() == 64
    address = map_handle(puppet, handle, 64 * MiB)
    puppet("cuMemRelease", handle)
    assert puppet("cuMemRetainAllocationHandle ?", address + 4096) == handle
    puppet("cuMemRelease", handle)
    assert watched.change() == 0
    puppet("cuMemUnmap", address, 64 * MiB)
    assert watched.change() == -64


def test_a_reset_frees_buffers_but_neither_handles_nor_pools(watched, puppet):
    puppet.alloc(256 * MiB)
    handle = create_handle(puppet, 64 * MiB)
    puppet("cuMemAllocAsync ?", 100 * MiB, "0 ; cuCtxSynchronize")
    watched.change()
    puppet("cuDevicePrimaryCtxReset_v2 0")
    puppet.open()
    assert watched.change() == pytest.approx(-256, abs=4)
    puppet("cuMemRelease", handle)
    assert watched.change() == -64


def test_a_pool_grows_by_32_mib_and_shrinks_when_a_stream_is_synchronised(watched, puppet):
    stream = puppet.stream()
    pool = puppet("cuDeviceGetMemPool ? 0")
    watched.change()
    puppet("cuMemAllocAsync ? 512", stream)
    assert watched.change() == 32
    address = puppet("cuMemAllocAsync ?", 33 * MiB, stream)
    assert watched.change() == 32
    assert puppet("cuMemPoolGetAttribute", pool, cuda.POOL_RESERVED, "?") == 64 * MiB

    puppet("cuMemFreeAsync", address, stream, "; cuMemPoolTrimTo", pool, 0)
    assert watched.change() == 0
    puppet("cuStreamSynchronize", stream)
    assert watched.change() == -32

    puppet("cuMemPoolSetAttribute", pool, cuda.RELEASE_THRESHOLD, f"?={GiB}")
    address = puppet("cuMemAllocAsync ?", 500 * MiB, stream)
    puppet("cuMemFreeAsync", address, stream, "; cuStreamSynchronize", stream)
    assert watched.change() == 480
    puppet("cuMemPoolTrimTo", pool, 0)
    assert watched.change() == -480


def test_graph_memory_is_taken_at_upload_or_launch_and_kept_until_trimmed(watched, puppet):
    stream = puppet.stream()
    graph, address = allocators.allocating_graph(puppet, 200 * MiB)
    watched.change()
    executable = puppet("cuGraphInstantiateWithFlags ?", graph, 0)
    assert watched.change() <= 2

    puppet("cuGraphUpload", executable, stream, "; cuStreamSynchronize", stream)
    assert watched.change() == pytest.approx(224, abs=2)
    puppet("cuDeviceGraphMemTrim 0")
    assert watched.change() == -224

    puppet("cuGraphLaunch", executable, stream, "; cuMemFreeAsync", address, stream)
    puppet("cuStreamSynchronize", stream)
    assert watched.change() == pytest.approx(224, abs=2)
    assert puppet("cuDeviceGetGraphMemAttribute 0", cuda.GRAPH_RESERVED, "?") == 224 * MiB
    puppet("cuDeviceGraphMemTrim 0")
    assert watched.change() == -224


def test_a_module_takes_its_memory_at_once_and_a_library_at_its_first_use(watched, puppet):
    puppet(puppet.launch("nothing"), "; cuCtxSynchronize")
    watched.change()
    module = puppet("cuModuleLoadData ? ptx_table=100000000")
    assert watched.change() == 96
    puppet("cuModuleUnload", module)
    assert watched.change() == -96

    for use in (
        "cuKernelGetFunction ? {kernel}",
        "launch cuLaunchKernel {kernel} 0 1 1 0 0 ; cuCtxSynchronize",
        "cuLibraryGetGlobal ? ? {library} " + text("table"),
        "cuLibraryGetModule ? {library}",
    ):
        library = puppet("cuLibraryLoadData ? ptx_table=100000000 0 0 0 0 0 0")
        kernel = puppet("cuLibraryGetKernel ?", library, text("kernel"))
        assert puppet.ask("cuFuncGetAttribute ? 3", kernel).status == cuda.INVALID_HANDLE
        assert watched.change() == 0
        puppet(use.format(library=library, kernel=kernel))
        assert watched.change() == 96
        puppet("cuLibraryUnload", library)
        assert watched.change() == -96


def test_a_stack_is_reserved_for_every_thread_that_the_card_can_hold(watched, puppet):
    threads = puppet("cuDeviceGetAttribute ? 16 0") * puppet("cuDeviceGetAttribute ? 39 0")
    puppet("cuCtxSetLimit", cuda.STACK_SIZE, 2 * KiB)
    assert watched.change() == pytest.approx(threads * KiB / MiB, abs=2)
    puppet("cuCtxSetLimit", cuda.STACK_SIZE, KiB)
    assert watched.change() == pytest.approx(-threads * KiB / MiB, abs=2)

    module = puppet("cuModuleLoadData ? ptx_local=4096")
    kernel = puppet("cuModuleGetFunction ?", module, text("kernel"))
    assert watched.change() <= 2
    puppet("launch cuLaunchKernel", kernel, "0 1 1 0 0 ; cuCtxSynchronize")
    assert watched.change() == pytest.approx(threads * 3 * KiB / MiB, abs=8)
    assert puppet("cuCtxGetLimit ?", cuda.STACK_SIZE) == 4 * KiB


@pytest.mark.parametrize(("size", "taken"), [(33, 34), (500, 502)])
def test_the_heap_is_taken_with_a_header_and_only_for_a_kernel_that_uses_it(
    watched, puppet, size, taken
):
    puppet("cuCtxSetLimit", cuda.HEAP_SIZE, size * MiB)
    assert watched.change() == 0
    kernel = puppet("cuModuleGetFunction ?", puppet("cuModuleLoadData ? ptx_heap"), text("kernel"))
    watched.change()
    puppet("launch cuLaunchKernel", kernel, "0 1 1 0 0 ; cuCtxSynchronize")
    assert watched.change() == taken


def test_streams_and_green_contexts_take_memory_too(watched, puppet):
    puppet("repeat 200 cuStreamCreate ? 1")
    assert 50 < watched.change() < 200
    allocators.green_context(puppet)
    assert 0 < watched.change() < 32


def test_imported_and_host_memory_are_not_in_the_figure_of_a_process(machine, watched, puppet):
    exporter = machine.puppet().open()
    handle = exporter("cuIpcGetMemHandle ?bytes=64", exporter.alloc(200 * MiB))
    puppet(f"cuIpcOpenMemHandle_v2 ? hex={handle} 1")
    puppet("cuMemAllocHost_v2 ?", 64 * MiB)
    create_handle(puppet, 64 * MiB, cuda.ON_HOST_NUMA)
    assert watched.change() == 0


def test_the_legacy_stream_sees_the_work_of_all_but_non_blocking_streams(puppet):
    flag = flag_in_host_memory(puppet)
    for stream, seen in (
        (puppet.stream(cuda.BLOCKING), cuda.NOT_READY),
        (cuda.PER_THREAD_STREAM, cuda.NOT_READY),
        (puppet.stream(cuda.NON_BLOCKING), 0),
    ):
        puppet("poke", flag, 0, ";", puppet.launch("wait_flag", stream, flag))
        assert puppet.ask("cuStreamQuery", stream).status == cuda.NOT_READY
        assert puppet("threads 1 cuStreamQuery", cuda.LEGACY_STREAM) == seen
        puppet("poke", flag, "1 ; cuCtxSynchronize")


def test_another_thread_sees_a_per_thread_streams_work_only_through_an_event(puppet):
    flag = flag_in_host_memory(puppet)
    event = puppet("cuEventCreate ? 2")
    puppet(puppet.launch("wait_flag", cuda.PER_THREAD_STREAM, flag))
    puppet("cuEventRecord", event, cuda.PER_THREAD_STREAM)
    assert puppet("threads 1 cuStreamQuery", cuda.PER_THREAD_STREAM) == 0
    assert puppet("threads 1 cuEventQuery", event) == cuda.NOT_READY
    puppet("poke", flag, 1)
    wait_until(lambda: puppet("threads 1 cuEventQuery", event) == 0)


def test_what_another_thread_may_do_during_a_capture(puppet):
    captured, other = puppet.stream(cuda.BLOCKING), puppet.stream()
    relaxed = f"cuThreadExchangeStreamCaptureMode ?={cuda.RELAXED} ;"
    for mode, query, answer in (
        (cuda.GLOBAL, f"{relaxed} cuStreamQuery {other}", 0),
        (cuda.THREAD_LOCAL, f"cuStreamQuery {other}", 0),
        (cuda.GLOBAL, f"cuStreamQuery {other}", cuda.CAPTURE_UNSUPPORTED),
        (cuda.RELAXED, f"{relaxed} cuStreamQuery {captured}", cuda.CAPTURE_UNSUPPORTED),
        (cuda.RELAXED, f"{relaxed} cuStreamQuery {cuda.LEGACY_STREAM}", cuda.CAPTURE_IMPLICIT),
    ):
        launch = puppet.launch("nothing", captured)
        puppet("cuStreamBeginCapture_v2", captured, mode, ";", launch)
        assert puppet("threads 1", query) == answer, query
        ended = puppet.ask("cuStreamEndCapture", captured, "?").status
        assert ended == (cuda.CAPTURE_INVALIDATED if answer else 0), query


def test_two_busy_processes_get_a_little_under_half_each(machine):
    first = shares.busy(machine)
    shares.expect({first: shares.WHOLE_CARD})
    second = shares.busy(machine)
    shares.expect({first: (0.40, 0.53), second: (0.40, 0.53)})
