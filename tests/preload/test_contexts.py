"""Contexts, stacks, heaps and streams take memory too. The card stays within a stated margin."""

import time

import pytest
from harness import CONTEXT_MARGIN, OUT_OF_MEMORY, GiB, KiB, MiB, cuda, text, wait_until
from harness.allocators import ALLOCATORS, create_handle, green_context
from harness.shares import captured

LIMIT = 2 * GiB

CREATE = {
    "v2": "cuCtxCreate_v2 ? 0 0",
    "v3": "cuCtxCreate_v3 ? 0 0 0 0",
    "v4": "cuCtxCreate_v4 ? 0 0 0",
}
sim_only = pytest.mark.sim_only


@pytest.fixture
def tenant(machine):
    return machine.tenant(memory=LIMIT)


@pytest.fixture
def puppet(machine, tenant):
    return machine.puppet(tenant).open()


def kernel_of(puppet, ptx):
    return puppet("cuModuleGetFunction ?", puppet("cuModuleLoadData ?", ptx), text("kernel"))


def test_a_program_finds_no_context_that_it_did_not_create(machine):
    """TensorFlow checks this before it starts."""
    puppet = machine.puppet(machine.tenant(memory=LIMIT, compute=30))
    puppet("cuInit 0 ; cuDeviceTotalMem_v2 ? 0")
    puppet("nvmlDeviceGetMemoryInfo", puppet.nvml_device(), "?memory")
    assert puppet("cuCtxGetCurrent ?") == 0
    assert puppet("cuDevicePrimaryCtxGetState 0 ? ?")[1] == 0
    assert puppet.ask("cuMemGetInfo_v2 ? ?").status == cuda.INVALID_CONTEXT
    assert machine.processes() == {}

    puppet("cuDevicePrimaryCtxRetain ? 0")
    assert puppet("cuCtxGetCurrent ?") == 0


@pytest.mark.parametrize(
    "version", [pytest.param("v2", marks=sim_only), pytest.param("v3", marks=sim_only), "v4"]
)
def test_a_context_that_does_not_fit_is_refused(machine, puppet, version):
    puppet.alloc(600 * MiB)
    second = puppet(CREATE[version])
    assert puppet.ask(CREATE[version]).status == OUT_OF_MEMORY
    assert puppet("cuCtxGetCurrent ?") == second
    assert machine.used() <= LIMIT + 2 * CONTEXT_MARGIN

    puppet("cuCtxDestroy_v2", second)
    puppet(CREATE[version])


def test_a_limit_too_small_for_a_context_refuses_the_first(machine):
    puppet = machine.puppet(machine.tenant(memory=128 * MiB))
    assert puppet.ask("cuInit 0 ; cuDevicePrimaryCtxRetain ? 0").status == OUT_OF_MEMORY
    assert puppet("cuDevicePrimaryCtxGetState 0 ? ?")[1] == 0
    assert machine.used() <= 128 * MiB


def test_the_primary_context_is_charged_once_until_its_last_release(machine, tenant, puppet):
    watcher = machine.puppet(tenant)
    query = f"nvmlDeviceGetMemoryInfo {watcher.nvml_device()} ?memory"
    puppet.alloc(puppet.free())
    assert puppet("cuDevicePrimaryCtxRetain ? 0") == puppet.context
    puppet("cuDevicePrimaryCtxRelease_v2 0")
    assert watcher(query)[2] == LIMIT
    puppet("cuDevicePrimaryCtxRelease_v2 0")
    assert watcher(query)[2] == 0


@pytest.mark.parametrize(
    "ending",
    [
        "cuDevicePrimaryCtxReset_v2 0",
        "cuCtxDestroy_v2 {context}",
        pytest.param("cuDevicePrimaryCtxReset 0", marks=sim_only),
        pytest.param("cuDevicePrimaryCtxRelease 0", marks=sim_only),
        pytest.param("cuDevicePrimaryCtxRelease_v2 0", marks=sim_only),
        pytest.param("cuCtxDestroy {context}", marks=sim_only),
        pytest.param("cuCtxDetach {context}", marks=sim_only),
    ],
)
def test_the_end_of_a_context_returns_all_that_was_in_it(machine, tenant, ending):
    puppet = machine.puppet(tenant)
    context = puppet.open().context if "Primary" in ending else puppet("cuInit 0 ;", CREATE["v2"])
    before = puppet.used()
    for way in ("plain", "pitched", "managed", "array", "mipmap", "module"):
        ALLOCATORS[way](puppet, 192 * MiB)
    puppet.alloc(512)

    puppet(ending.format(context=context))
    assert puppet.open().used() == before
    puppet.alloc(puppet.free())
    assert machine.processes()[puppet.pid] == LIMIT


def test_what_outlives_a_reset_stays_charged(machine, puppet):
    handle = create_handle(puppet, 512 * MiB)
    puppet("cuMemAllocAsync ?", 512 * MiB, "0 ; cuCtxSynchronize ; cuDevicePrimaryCtxReset_v2 0")
    assert puppet.open().used() == machine.processes()[puppet.pid] > GiB
    puppet("cuMemRelease", handle)
    assert puppet.used() == machine.processes()[puppet.pid]


def test_a_green_context_is_charged_and_shares_the_budget(machine, puppet):
    before = puppet.used()
    everything = puppet.alloc(puppet.free())
    with pytest.raises(AssertionError, match=f"cuGreenCtxCreate.* gave {OUT_OF_MEMORY}"):
        green_context(puppet)
    puppet("cuMemFree_v2", everything)

    green = green_context(puppet)
    assert puppet.used() == machine.processes()[puppet.pid] > before
    puppet("cuCtxSetCurrent", puppet("cuCtxFromGreenCtx ?", green))
    assert not puppet.can_alloc(LIMIT - before)


def test_a_stack_limit_that_does_not_fit_is_refused_and_the_old_one_stays(machine, puppet):
    before = puppet.used()
    assert puppet.ask("cuCtxSetLimit", cuda.STACK_SIZE, 16 * KiB).status == OUT_OF_MEMORY
    assert puppet("cuCtxGetLimit ?", cuda.STACK_SIZE) == KiB
    assert machine.processes()[puppet.pid] == before

    puppet("cuCtxSetLimit", cuda.STACK_SIZE, 4 * KiB)
    assert puppet.used() == machine.processes()[puppet.pid] > before
    puppet("cuCtxSetLimit", cuda.STACK_SIZE, KiB)
    assert puppet.used() == before


def test_a_heap_is_charged_when_its_limit_is_set_and_not_again_when_it_is_used(machine, puppet):
    assert puppet.ask("cuCtxSetLimit", cuda.HEAP_SIZE, LIMIT).status == OUT_OF_MEMORY
    puppet("cuCtxSetLimit", cuda.HEAP_SIZE, 900 * MiB)
    assert not puppet.can_alloc(900 * MiB)

    puppet("launch cuLaunchKernel", kernel_of(puppet, "ptx_heap"), "0 1 1 0 0 ; cuCtxSynchronize")
    assert 900 * MiB < machine.used() <= LIMIT + CONTEXT_MARGIN
    wait_until(lambda: abs(puppet.used() - machine.processes()[puppet.pid]) <= 16 * MiB)


def test_the_room_for_a_heap_holds_its_header_too(machine, puppet):
    kernel = kernel_of(puppet, "ptx_heap")
    puppet("cuCtxSetLimit", cuda.HEAP_SIZE, 64 * MiB)
    puppet.alloc(puppet.free())
    puppet("launch cuLaunchKernel", kernel, "0 1 1 0 0 ; cuCtxSynchronize")
    assert machine.processes()[puppet.pid] == LIMIT


@pytest.mark.parametrize(
    "kind",
    [
        "cuLaunchKernel",
        pytest.param("cuLaunchKernel_ptsz", marks=sim_only),
        pytest.param("cuLaunchKernelEx", marks=sim_only),
        pytest.param("cuLaunchCooperativeKernel", marks=sim_only),
    ],
)
def test_a_kernel_whose_local_memory_does_not_fit_is_refused_at_launch(machine, puppet, kind):
    too_big, fitting = (kernel_of(puppet, f"ptx_local={size}") for size in (16 * KiB, 4 * KiB))
    assert puppet.ask("launch", kind, too_big, "0 1 1 0 0").status == OUT_OF_MEMORY
    assert machine.used() < GiB

    puppet("launch", kind, fitting, "0 1 1 0 0 ; cuCtxSynchronize")
    assert GiB < machine.used() <= LIMIT + CONTEXT_MARGIN
    assert not puppet.can_alloc(GiB)


def test_a_graph_whose_kernels_local_memory_does_not_fit_is_refused(machine, puppet):
    stream = puppet.stream()
    launch = f"launch cuLaunchKernel {kernel_of(puppet, 'ptx_local=8192')} {stream} 1 1 0 0"
    with pytest.raises(AssertionError, match=f"gave {OUT_OF_MEMORY}"):
        puppet("cuGraphLaunch", captured(puppet, launch, stream=stream), stream)
    assert machine.used() <= LIMIT + CONTEXT_MARGIN


@pytest.mark.parametrize("state", ["busy", pytest.param("idle", marks=sim_only)])
def test_memory_that_no_call_announces_is_noticed(machine, tenant, puppet, state):
    if state == "busy":
        puppet.busy()
    watcher = machine.puppet(tenant)
    query = f"nvmlDeviceGetMemoryInfo {watcher.nvml_device()} ?memory"
    before = puppet.used()
    puppet("repeat 200 cuStreamCreate ? 1")
    held = machine.processes()[puppet.pid]
    assert held > before
    wait_until(lambda: watcher(query)[2] == held, "the streams to be charged", timeout=5)


@sim_only
@pytest.mark.parametrize(
    ("cost", "pids"),
    [("200MiB", "local"), ("900MiB", "local"), ("200MiB", "hidden"), ("518MiB", "hidden")],
)
def test_contexts_stay_within_the_limit_whatever_they_cost(machine, cost, pids):
    """A process that NVML does not list is charged an estimate, which suits today's cards."""
    machine.simulate(context=cost, pids=pids)
    puppet = machine.puppet(machine.tenant(memory=4 * GiB)).open()
    created = 1
    while (status := puppet.ask(CREATE["v2"]).status) == 0:
        created += 1
    assert status == OUT_OF_MEMORY
    assert created >= 4
    assert machine.used() <= 4 * GiB + created * CONTEXT_MARGIN


def test_a_module_of_the_heaps_size_is_not_taken_for_the_heap(machine, puppet):
    kernel = kernel_of(puppet, "ptx_heap")
    puppet("cuCtxSetLimit", cuda.HEAP_SIZE, 500 * MiB)
    puppet("cuModuleLoadData ?", f"ptx_table={510 * MiB}")
    puppet.alloc(puppet.free() - 8 * MiB)
    puppet("launch cuLaunchKernel", kernel, "0 1 1 0 0 ; cuCtxSynchronize")
    assert machine.used() <= LIMIT + CONTEXT_MARGIN


def test_streams_that_take_more_than_the_heap_are_not_taken_for_it(machine, puppet):
    kernel = kernel_of(puppet, "ptx_heap")
    puppet("cuCtxSetLimit", cuda.HEAP_SIZE, 32 * MiB)
    before = puppet.used()
    puppet("repeat 400 cuStreamCreate ? 1")
    wait_until(lambda: puppet.used() > before + 100 * MiB, "the streams to be noticed")
    time.sleep(0.2)  # For the correction to go out of date.
    puppet.alloc(puppet.free())
    puppet("launch cuLaunchKernel", kernel, "0 1 1 0 0 ; cuCtxSynchronize")
    assert machine.used() <= LIMIT + CONTEXT_MARGIN


def test_capturing_a_kernel_does_not_pay_for_its_stacks(machine, puppet):
    stream = puppet.stream()
    launch = f"launch cuLaunchKernel {kernel_of(puppet, 'ptx_local=4096')} {stream} 1 1 0 0"
    puppet("cuStreamBeginCapture_v2", stream, cuda.GLOBAL, ";", launch)
    graph = puppet("cuStreamEndCapture", stream, "?")
    puppet.alloc(puppet.free() - 4 * MiB)
    assert puppet.ask("cuGraphInstantiateWithFlags ?", graph, 0).status == OUT_OF_MEMORY
    assert puppet.ask(launch).status == OUT_OF_MEMORY
    assert machine.used() <= LIMIT + CONTEXT_MARGIN


@sim_only
@pytest.mark.parametrize("twin", ["", "_ptsz"])
def test_a_refused_graph_does_not_report_success_in_its_parameters(puppet, twin):
    stream = puppet.stream()
    launch = f"launch cuLaunchKernel {kernel_of(puppet, 'ptx_local=4096')} {stream} 1 1 0 0"
    puppet("cuStreamBeginCapture_v2", stream, cuda.GLOBAL, ";", launch)
    graph = puppet("cuStreamEndCapture", stream, "?")

    def status_and_result_out():
        answer = puppet.ask(f"cuGraphInstantiateWithParams{twin} ?", graph, "?bytes=32")
        return answer.status, bytes.fromhex(answer.out[1])[24]

    filler = puppet.alloc(puppet.free() - 4 * MiB)
    assert status_and_result_out() == (OUT_OF_MEMORY, 1)
    puppet("cuMemFree_v2", filler)
    assert status_and_result_out() == (0, 0)


def test_a_librarys_kernel_pays_for_its_stacks_in_each_context(machine, puppet):
    first = puppet.context
    puppet(CREATE["v2"])
    library = puppet("cuLibraryLoadData ? ptx_local=4096 0 0 0 0 0 0")
    kernel = puppet("cuLibraryGetKernel ?", library, text("kernel"))
    launch = f"launch cuLaunchKernel {kernel} 0 1 1 0 0 ; cuCtxSynchronize"
    puppet(launch, "; cuCtxSetCurrent", first)
    assert puppet.ask(launch).status == OUT_OF_MEMORY
    assert machine.used() <= LIMIT + 2 * CONTEXT_MARGIN
