"""WSL, Tegra, and cards with no memory of their own, from discovery to a container's limit."""

import sys
import urllib.request

import pytest
from agent.cdi.host import GPU, LIBRARIES
from agent.plugin.node import LIBRARY
from harness import OUT_OF_MEMORY, GiB, MiB, wait_until
from harness.kubernetes import free_ports

pytestmark = pytest.mark.sim_only

OFF_THE_PATH = {"LD_LIBRARY_PATH": None}
WSL = "/usr/lib/wsl"
TEGRA = "/usr/lib/aarch64-linux-gnu/nvidia"
LISTS = "/etc/nvidia-container-runtime/host-files-for-container.d"

# The puppet is linked against NVML.
CUDA_ONLY = """
import sys
from ctypes import CDLL, byref, c_size_t, c_void_p
cuda, size = CDLL("libcuda.so.1"), int(sys.argv[1])
context, free, total = c_void_p(), c_size_t(), c_size_t()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuMemGetInfo_v2(byref(free), byref(total))
print(total.value, *(cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(size // 2)) for _ in "12"))
"""


def assert_held_to(machine, allocation, size, **env):
    grant = f"{allocation.mounts['/etc/aliquot'].source}/grant"
    tenant = {"LD_PRELOAD": allocation.mounts[LIBRARY].source, "ALIQUOT_GRANT": grant}
    done = machine.run([sys.executable, "-c", CUDA_ONLY, size], allocation.env | tenant | env)
    assert done.stdout.split() == [str(size), "0", str(OUT_OF_MEMORY)], done.stderr


def test_wsl_has_one_node_and_the_driver_store(node):
    host = node.host
    host.nodes("dxg")
    host.simulated("libnvidia-ml", f"{WSL}/lib/libnvidia-ml.so.1")
    host.files(*(f"{WSL}/lib/{name}" for name in ("libcuda.so.1", "libdxcore.so", "nvidia-smi")))
    host.files(f"{WSL}/drivers/printer.inf_amd64_1/printer.dll")
    node.launch("--device-list-strategy=envvar,cdi-cri", "--pass-device-specs", env=OFF_THE_PATH)
    node.wait_for_state("waiting", "Install NVIDIA's driver in Windows")
    store = f"{WSL}/drivers/nv_dispi.inf_amd64_2"
    host.files(f"{store}/libcuda.so.1.1")
    node.wait_for_registration(0)

    allocation = node.admit("pod", cards=[0, 1])
    got = node.injection(allocation)
    assert got.nodes == allocation.devices == {"/dev/dxg": "/dev/dxg"}
    names = ("libcuda.so.1", "libdxcore.so", "libnvidia-ml.so.1", "nvidia-smi")
    assert got.mounts == {path: path for path in (store, *(f"{WSL}/lib/{n}" for n in names))} | {
        "/usr/bin/nvidia-smi": f"{WSL}/lib/nvidia-smi"
    }
    assert [hook[3:] for hook in got.hooks] == [["update-ldcache", "--folder", f"{WSL}/lib"]]


@pytest.fixture
def tegra(machine, node):
    """A board with 8 GiB and no NVML."""
    machine.simulate("1x8GiB")
    node.host.files("/etc/nv_tegra_release", f"{TEGRA}/libnvrm_gpu.so", "/lib/firmware/tegra/a.bin")
    node.host.simulated("libcuda", f"{TEGRA}/libcuda.so.1.1")
    node.host.link(f"{TEGRA}/libcuda.so.1", "libcuda.so.1.1")
    node.host.nodes("nvmap", "nvgpu/igpu0/ctrl", "nvgpu/igpu0/power", "mem")
    return node


@pytest.mark.unsanitized("Python cannot call an instrumented driver")
def test_tegra_needs_no_nvml_and_follows_the_boards_lists(machine, tegra):
    tegra.launch(env=OFF_THE_PATH)
    tegra.wait_for_state("waiting", f"a list in {LISTS} that leads to libcuda.so")
    lists = {
        "l4t.csv": "dev, /dev/nvmap\ndevice, /dev/mem\ndev\n",
        "devices.csv": "\ufeffdev, /dev/nvmap\r\n\r\ndev,/dev/nvgpu/igpu0/*\r\ndev, /dev/absent",
        "drivers.csv": f"# Libraries\nsym, {TEGRA}/libcuda.so.1\nlib, {TEGRA}/libcuda.so.1.1\n"
        f"lib, {TEGRA}/libnvrm_gpu.so\nlib, {TEGRA}/libabsent.so\ndir, /lib/firmware/tegra\n",
    }
    for name, text in lists.items():
        tegra.host.files(f"{LISTS}/draft", text=text)
        (tegra.host / f"{LISTS}/draft").replace(tegra.host / f"{LISTS}/{name}")
    tegra.wait_for_registration(0)
    (card,) = tegra.cards()
    total = machine.puppet().open().total() // MiB
    assert (card["id"], card["devmem"], card["health"]) == (machine.uuid(), total, True)

    allocation = tegra.admit("pod", memory=2048)
    assert allocation.cdi_devices == [f"{GPU}=0"]
    got = tegra.injection(allocation)
    assert set(got.nodes) == {"/dev/nvmap", "/dev/nvgpu/igpu0/ctrl", "/dev/nvgpu/igpu0/power"}
    libraries = {f"{TEGRA}/libcuda.so.1.1", f"{TEGRA}/libnvrm_gpu.so"}
    assert set(got.mounts) == {"/etc/nv_tegra_release", "/lib/firmware/tegra", *libraries}
    assert [hook[3:] for hook in got.hooks] == [
        ["create-symlinks", "--link", f"libcuda.so.1.1::{TEGRA}/libcuda.so.1"],
        ["update-ldcache", "--folder", TEGRA],
    ]
    assert tegra.agent.stderr.count('l4t.csv:2: "device, /dev/mem" is ignored') == 1
    assert_held_to(machine, allocation, 2 * GiB, LD_LIBRARY_PATH=tegra.host / TEGRA)


def test_tegra_offers_the_configured_part_of_the_boards_memory(tegra):
    (tegra.host / "/etc/nv_tegra_release").unlink()
    flags = ("--device-list-strategy=envvar", "--device-discovery-strategy=tegra")
    tegra.start(*flags, env=OFF_THE_PATH, preConfiguredDeviceMemory=6000)
    assert tegra.cards()[0]["devmem"] == 6000
    assert tegra.admit("pod").env["NVIDIA_VISIBLE_DEVICES"] == "0"


def test_the_monitor_does_not_miss_nvml_on_tegra(tegra):
    (port,) = free_ports(1)
    flags = ("--device-list-strategy=envvar", f"--metrics-bind-address=127.0.0.1:{port}")
    tegra.start(*flags, env=OFF_THE_PATH).admit("pod", memory=2048)

    def reported():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            page = answer.read().decode()
        return 'pod="pod"' in page and page

    assert f'aliquot_driver_up{{node="{tegra.name}"}} 1' in wait_until(reported)


def test_a_tegra_board_names_the_library_that_it_lacks_or_uses_nvml_if_told_to(tegra):
    tegra.host.files(f"{TEGRA}/libcuda.so.1.1", text="half a library")
    tegra.launch("--device-list-strategy=envvar", env=OFF_THE_PATH)
    tegra.wait_for_state("waiting", f"Tegra's CUDA driver: {tegra.host / TEGRA}/libcuda.so.1.1")
    tegra.agent.kill()
    tegra.host.simulated("libnvidia-ml", f"{LIBRARIES}/libnvidia-ml.so.1")
    flags = ("--device-list-strategy=envvar", "--device-discovery-strategy=nvml")
    allocation = tegra.start(*flags, env=OFF_THE_PATH).admit("pod")
    assert allocation.env["NVIDIA_VISIBLE_DEVICES"] == tegra.uuid(0)


@pytest.mark.unsanitized("Python cannot call an instrumented driver")
def test_a_card_that_reports_no_memory_still_holds_its_containers_to_theirs(machine, node):
    node.set_conditions("card 0 unsupported memory")
    node.start("--device-list-strategy=envvar", preConfiguredDeviceMemory=8000)
    assert node.cards()[0]["devmem"] == 8000
    allocation = node.admit("pod", memory=2048)
    assert_held_to(machine, allocation, 2 * GiB, ALIQUOT_SIM_CONDITIONS=node.conditions)
