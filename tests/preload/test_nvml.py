"""CUDA and NVML show the slice and the tenant's own processes."""

import struct
import sys

import pytest
from harness import GiB, MiB, cuda, shares, wait_until
from harness.files import write_grant
from harness.namespaces import unshared

LIMIT = 3 * GiB
NVML_INVALID_ARGUMENT, NVML_NOT_FOUND = 2, 6

LISTS = [
    "nvmlDeviceGetComputeRunningProcesses",
    "nvmlDeviceGetComputeRunningProcesses_v2",
    "nvmlDeviceGetComputeRunningProcesses_v3",
    "nvmlDeviceGetRunningProcessDetailList",
]


@pytest.fixture(params=["variables", pytest.param("grant", marks=pytest.mark.sim_only)])
def tenant(request, machine):
    if request.param == "grant":
        return write_grant(machine, "job", {0: (LIMIT, 0)})
    return machine.tenant(memory=LIMIT)


def nvml_views(puppet):
    """[total, free, used] from each version of the query."""
    device = puppet.nvml_device()
    *second, reserved = puppet("nvmlDeviceGetMemoryInfo_v2", device, "?memory_v2")
    assert reserved == 0
    return [puppet("nvmlDeviceGetMemoryInfo", device, "?memory"), second]


def test_cuda_and_every_version_of_nvml_agree_on_the_slice(machine, tenant):
    puppet, sibling = machine.puppet(tenant).open(), machine.puppet(tenant).open()
    machine.puppet().open().alloc(GiB)
    puppet.alloc(256 * MiB)
    sibling("cuMemAllocManaged ?", 128 * MiB, 1)

    held = machine.processes()
    used = held[puppet.pid] + held[sibling.pid] + 128 * MiB
    assert puppet("cuMemGetInfo_v2 ? ?") == [LIMIT - used, LIMIT]
    assert puppet("cuMemGetInfo_v2 ? 0") == LIMIT - used
    assert puppet("cuMemGetInfo_v2 0 ?") == LIMIT
    assert puppet("cuDeviceTotalMem_v2 ? 0") == LIMIT
    assert nvml_views(puppet) == [[LIMIT, LIMIT - used, used]] * 2


def test_most_of_the_reported_free_memory_can_be_had(machine, tenant):
    """vLLM sizes its cache so."""
    puppet = machine.puppet(tenant).open()
    assert puppet.can_alloc(int(nvml_views(puppet)[0][1] * 0.98))
    puppet("cuMemAllocAsync ?", int(puppet.free() * 0.98), 0)


def test_nvml_alone_shows_the_slice_and_spends_nothing(machine, tenant):
    watcher = machine.puppet(tenant)
    assert nvml_views(watcher) == [[LIMIT, LIMIT, 0]] * 2
    assert machine.used() < MiB

    worker = machine.puppet(tenant).open()
    assert nvml_views(watcher)[0][2] == worker.used() > 0
    worker.kill()
    assert nvml_views(watcher) == [[LIMIT, LIMIT, 0]] * 2


def test_process_lists_have_the_tenants_own_and_no_neighbours(machine, tenant):
    own = machine.puppet(tenant).open()
    machine.puppet(machine.tenant(memory=LIMIT)).open()
    sibling = machine.puppet(tenant).open()
    machine.puppet().open()
    sibling.alloc(64 * MiB)
    held = machine.processes()
    expected = {pid: held[pid] for pid in (own.pid, sibling.pid)}

    for asker in (own, machine.puppet(tenant)):
        device = asker.nvml_device()
        for function in LISTS:
            assert asker.processes(device, function) == expected, function
            too_small = asker.ask("processes", function, device, 1)
            assert too_small.status == cuda.NVML_INSUFFICIENT_SIZE, function
            assert asker("processes", function, device, too_small.out[0])[0] == 2, function


@pytest.mark.sim_only
@pytest.mark.parametrize("pids", ["local", "host"])
def test_processes_in_a_container_are_listed_by_their_local_pids(machine, tenant, pids):
    machine.simulate(pids=pids)
    machine.puppet().open()
    puppet = machine.puppet(tenant, under=unshared(pids=True))
    child = puppet.fork(machine).open()
    puppet.open()
    assert puppet.pid < child.pid < 10
    for function in LISTS:
        listed = puppet.processes(puppet.nvml_device(), function)
        assert listed.keys() == {puppet.pid, child.pid}, function


@pytest.mark.sim_only
def test_utilisation_samples_name_no_neighbour(machine, tenant):
    def sampled(puppet):
        query = f"processes nvmlDeviceGetProcessUtilization {puppet.nvml_device()} 16"
        return puppet.ask(query).out[1::2]

    own = shares.worker(machine, tenant)
    neighbour = shares.busy(machine)
    wait_until(lambda: sampled(machine.observer) == [neighbour.puppet.pid])
    assert sampled(own) == []
    request = struct.pack("IIQQ", 1 << 24 | 24, 0, 0, 0).hex()
    newer = f"nvmlDeviceGetProcessesUtilizationInfo {own.nvml_device()} hex={request}"
    assert own.ask(newer).status == NVML_NOT_FOUND

    neighbour.puppet.kill()
    shares.Load.on(own)
    wait_until(lambda: sampled(own) == [own.pid])


@pytest.mark.sim_only
def test_a_granted_card_is_found_while_another_is_off_the_bus(machine):
    machine.simulate("2x24GiB")
    conditions = machine.folder / "conditions"
    conditions.write_text("card 0 lost\n")
    grant = write_grant(machine, "job", {1: (LIMIT, 0)})
    puppet = machine.puppet(grant | {"ALIQUOT_SIM_CONDITIONS": conditions}).open()
    assert puppet("nvmlInit_v2 ; nvmlDeviceGetCount_v2 ?") == 1
    assert nvml_views(puppet) == [[LIMIT, puppet.free(), puppet.used()]] * 2


@pytest.mark.sim_only
def test_a_list_of_cards_needs_a_buffer_unless_only_its_length_is_asked(machine):
    machine.simulate("2x24GiB")
    puppet = machine.puppet(write_grant(machine, "job", {1: (LIMIT, 0)}))
    assert puppet("nvmlInit_v2 ; nvmlSystemGetTopologyGpuSet 0 ? 0") == 1
    assert puppet.ask("nvmlSystemGetTopologyGpuSet 0 ?=4 0").status == NVML_INVALID_ARGUMENT


# Entry 213 of a private table, whose processes are 4128 bytes each and start with their PID.
AS_NVIDIA_SMI = """
from ctypes import *
nvml, table, device = CDLL("libnvidia-ml.so.1"), POINTER(c_void_p)(), c_void_p()
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(device)) == 0
name = bytes.fromhex("c4fe3e6cc98f6c4ea327ee696e12f7c4")
assert nvml.nvmlInternalGetExportTable(byref(table), name) == 0
count, processes = c_uint(250), (c_uint * 1032 * 250)()
assert CFUNCTYPE(c_int)(table[213])(device, byref(count), processes) == 0
print(*sorted(process[0] for process in processes[: count.value]))
"""


@pytest.mark.sim_only
@pytest.mark.unsanitized("Python cannot call an instrumented driver")
def test_the_private_list_that_nvidia_smi_uses_has_only_own_processes(machine, tenant):
    neighbour = machine.puppet(machine.tenant(memory=LIMIT)).open()
    own = machine.puppet(tenant).open()

    def listed(env):
        return set(map(int, machine.run([sys.executable, "-c", AS_NVIDIA_SMI], env).stdout.split()))

    assert listed(None) == {neighbour.pid, own.pid}
    assert listed(tenant) == {own.pid}
