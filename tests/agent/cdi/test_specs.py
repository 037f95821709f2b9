"""The specs that the agent writes for a Linux host, and how Allocate names their devices."""

import json
import shutil

import pytest
from agent.cdi.host import GPU, LIBRARIES, VENDOR, Tree
from agent.cdi.rules import annotated_devices, inject, validate
from agent.plugin.kubelet import Rejected

pytestmark = pytest.mark.sim_only

SPEC = f"{VENDOR}-gpu.json"
NO_HOOKS = "--nvidia-cdi-hook-path=none"


def same(*paths):
    return {path: path for path in paths}


def test_a_container_gets_its_card_and_the_running_driver_and_nothing_else(node, version):
    host = node.host
    host.install_driver(version)
    host.link("/lib", "usr/lib")
    host.files(
        *(f"{LIBRARIES}/libnvidia-gpucomp.so.{version}", f"{LIBRARIES}/libnvidia-nvvm70.so.4"),
        *(f"/usr/lib/firmware/nvidia/{each}/gsp_ga10x.bin" for each in (version, "470.1")),
        *("/usr/bin/nvidia-smi", "/usr/share/vulkan/icd.d/nvidia_icd.json"),
        "/run/nvidia-persistenced/socket",
        # An older driver's, a 32-bit one, and a stranger.
        *(
            f"{LIBRARIES}/libcuda.so.470.1",
            f"/usr/lib/libcuda.so.{version}",
            f"{LIBRARIES}/libz.so",
        ),
    )
    host.link(f"{LIBRARIES}/libnvidia-gone.so.{version}", "nowhere")
    host.link(f"{LIBRARIES}/libnvidia-loop.so.{version}", f"libnvidia-loop.so.{version}")
    allocation = node.start("--pass-device-specs").admit("pod", cards=[1])
    assert allocation.cdi_devices == [f"{GPU}={node.uuid(1)}"]
    assert (allocation.annotations, allocation.devices) == ({}, {})
    assert allocation.env["NVIDIA_VISIBLE_DEVICES"] == "void"

    got = node.injection(allocation)
    assert got.env == ["NVIDIA_VISIBLE_DEVICES=void"]
    assert got.nodes == same("/dev/nvidia1", "/dev/nvidiactl", "/dev/nvidia-uvm")
    firmware = f"/lib/firmware/nvidia/{version}/gsp_ga10x.bin"
    assert got.mounts == same(
        *(
            f"{LIBRARIES}/lib{name}.so.{version}"
            for name in ("cuda", "nvidia-ml", "nvidia-gpucomp")
        ),
        *(f"{LIBRARIES}/libnvidia-nvvm70.so.4", "/usr/bin/nvidia-smi"),
        "/run/nvidia-persistenced/socket",
    ) | {
        firmware: f"/usr{firmware}",
        "/etc/vulkan/icd.d/nvidia_icd.json": "/usr/share/vulkan/icd.d/nvidia_icd.json",
    }
    hook = ["/usr/bin/nvidia-ctk", "nvidia-ctk", "hook"]
    assert got.hooks == [
        [
            *(*hook, "create-symlinks"),
            *("--link", f"libcuda.so.{version}::{LIBRARIES}/libcuda.so"),
            *("--link", f"libcuda.so.{version}::{LIBRARIES}/libcuda.so.1"),
            *("--link", f"libnvidia-ml.so.{version}::{LIBRARIES}/libnvidia-ml.so.1"),
        ],
        [*hook, "update-ldcache", "--folder", LIBRARIES],
    ]


def test_strategies_combine_and_cards_can_be_named_by_index(node, version):
    node.host.install_driver(version)
    node.start("--device-list-strategy=envvar,cdi-annotations", "--device-id-strategy=index")
    allocation = node.admit("pod", cards=[1, 0])
    names = annotated_devices(allocation.annotations)
    assert names == [f"{GPU}=1", f"{GPU}=0"]
    assert (allocation.env["NVIDIA_VISIBLE_DEVICES"], allocation.cdi_devices) == ("1,0", [])
    assert inject(node.specs, names[:1]) == inject(node.specs, [f"{GPU}={node.uuid(1)}"])
    assert inject(node.specs, names).nodes.keys() >= {"/dev/nvidia0", "/dev/nvidia1"}


def test_hamis_variables_choose_the_prefix_and_the_hook(node, version):
    node.host.install_driver(version)
    node.host.files("/opt/nvidia-cdi-hook")
    env = {"CDI_ANNOTATION_PREFIX": "nvidia.cdi.k8s.io/", "NVIDIA_CTK_PATH": "/opt/nvidia-cdi-hook"}
    allocation = node.start("--device-list-strategy=cdi-cri,cdi-annotations", env=env).admit("pod")
    (key,) = allocation.annotations
    assert key.startswith("nvidia.cdi.k8s.io/nvidia-device-plugin_")
    command = node.injection(allocation).hooks[0][:3]
    assert command == ["/opt/nvidia-cdi-hook", "nvidia-cdi-hook", "create-symlinks"]


def test_a_driver_containers_files_are_named_as_the_host_has_them(machine, node, version):
    root, on_host = Tree(machine.folder / "seen"), "/run/nvidia/driver"
    root.install_driver(version, "/opt/driver")
    root.link("/usr/lib64/libcuda.so.1", "/opt/driver/libcuda.so.1")
    root.files("/opt/smi")
    root.link("/usr/bin/nvidia-smi", "../../../../opt/smi")
    node.start(f"--nvidia-driver-root={on_host}/", f"--container-driver-root={root.folder}")
    got = node.injection(node.admit("pod"))
    assert got.nodes["/dev/nvidia0"] == f"{on_host}/dev/nvidia0"
    assert got.mounts == {
        f"{LIBRARIES}/libcuda.so.{version}": f"{on_host}/opt/driver/libcuda.so.{version}",
        f"{LIBRARIES}/libnvidia-ml.so.{version}": f"{on_host}/opt/driver/libnvidia-ml.so.{version}",
        "/usr/bin/nvidia-smi": f"{on_host}/opt/smi",
    }


def test_nodes_come_from_the_dev_root_and_else_from_the_host(node, version):
    Tree(node.host / "/opt/nvidia").install_driver(version, "/lib64", nodes=False)
    Tree(node.host / "/nodes").nodes("nvidia0", "nvidia1")
    node.host.nodes("nvidiactl", "nvidia-uvm", "nvidia0")
    node.start("--nvidia-driver-root=/opt/nvidia", "--nvidia-dev-root=/nodes", NO_HOOKS)
    got = node.injection(node.admit("pod"))
    assert got.nodes == same("/dev/nvidiactl", "/dev/nvidia-uvm") | {
        "/dev/nvidia0": "/nodes/dev/nvidia0"
    }
    assert got.hooks == []
    for folder in (LIBRARIES, "/usr/lib64"):
        assert got.mounts[f"{folder}/libcuda.so.1"] == f"/opt/nvidia/lib64/libcuda.so.{version}"


def test_extras_are_given_once_the_host_has_them(node, version):
    node.host.install_driver(version)
    node.host.nodes("nvidia-fs0", "nvidia-fs1", "infiniband/rdma_cm", "gdrdrv")
    node.host.files("/etc/cufile.json", "/run/udev/control")
    allocation = node.start("--gds-enabled", "--mofed-enabled").admit("first")
    assert allocation.cdi_devices[1:] == [f"{VENDOR}/gds=all"]
    assert "NVIDIA_GDS" not in allocation.env
    gds = inject(node.specs, [f"{VENDOR}/gds=all"])
    assert gds.nodes == same("/dev/nvidia-fs0", "/dev/nvidia-fs1")
    assert gds.mounts == same("/etc/cufile.json", "/run/udev")
    assert node.agent.stderr.count("mofed for want of the device node /dev/infiniband/uverbs") == 1

    node.agent.kill()
    node.host.nodes("infiniband/uverbs0")
    names = node.start("--mofed-enabled", "--gdrcopy-enabled").admit("second").cdi_devices[1:]
    assert names == [f"{VENDOR}/gdrcopy=all", f"{VENDOR}/mofed=all"]
    nodes = inject(node.specs, names).nodes
    assert nodes == same("/dev/gdrdrv", "/dev/infiniband/uverbs0", "/dev/infiniband/rdma_cm")


def test_each_missing_part_is_named_and_the_node_recovers(node, version):
    (node.host / "/usr/bin/nvidia-ctk").unlink()
    node.specs.touch()
    node.launch()
    for words, supply in [
        (f"libcuda.so.{version} in a", lambda: node.host.install_driver(version, nodes=False)),
        ("node /dev/nvidiactl on", lambda: node.host.nodes("nvidiactl", "nvidia0")),
        ("nvidia-modprobe -u", lambda: node.host.nodes("nvidia-uvm")),
        ("the hook /usr/bin/nvidia-ctk", lambda: node.host.files("/usr/bin/nvidia-ctk")),
        ("node /dev/nvidia1 on", lambda: node.host.nodes("nvidia1")),
        (f"cannot write {node.specs}/{SPEC}", node.specs.unlink),
    ]:
        node.wait_for_state("waiting", words)
        assert node.kubelet.registrations == 0
        supply()
    node.wait_for_registration(0)
    assert "/dev/nvidia0" in node.injection(node.admit("first")).nodes

    (node.host / "/dev/nvidia-uvm").unlink()
    with pytest.raises(Rejected, match="cannot prepare .* /dev/nvidia-uvm"):
        node.admit("second")
    node.wait_for_state("waiting", "/dev/nvidia-uvm")


def test_the_spec_follows_cards_and_driver_and_is_replaced_whole(node, version):
    node.host.install_driver(version)
    node.set_conditions("card 1 unsupported memory")
    path = node.start().specs / SPEC
    with path.open() as reader:
        before = path.stat()
        node.admit("pod")
        assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)

        node.release_driver()
        shutil.rmtree(node.host / LIBRARIES)
        node.host.install_driver(version, "/usr/lib64", nodes=False)
        node.set_conditions()
        node.release_driver(False)
        assert {each["name"] for each in json.load(reader)["devices"]} == {"0", node.uuid(0)}
    got = inject(node.specs, [f"{GPU}=1"])
    assert got.mounts[f"{LIBRARIES}/libcuda.so.{version}"] == f"/usr/lib64/libcuda.so.{version}"

    path.write_text("{")
    assert "/dev/nvidia0" in node.injection(node.admit("after-damage")).nodes
    node.stop()
    assert list(node.specs.iterdir()) == [path]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--nvidia-ctk-path=nvidia-ctk", "must be an absolute path, or none"),
        ("--cdi-annotation-prefix=cdi", "must end with a slash"),
        ("--cdi-spec-dir=", "--cdi-spec-dir needs a path"),
    ],
)
def test_a_wrong_flag_is_named(node, flag, cause):
    agent = node.launch(flag)
    assert agent.wait() in (1, 2)
    assert cause in agent.stderr


DEVICE = {"name": "a", "containerEdits": {"env": ["A=1"]}}


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "vendor.com/a/b"},
        {"kind": "vendor.com/a.b"},
        {"owner": "me"},
        {"devices": []},
        {"devices": [DEVICE, DEVICE]},
        {"devices": [DEVICE | {"name": "0"}]},
        {"devices": [DEVICE | {"containerEdits": {}}]},
        {"containerEdits": {"deviceNodes": [{"path": "/a", "hostPath": "/b"}]}},
        {"containerEdits": {"hooks": [{"hookName": "poststop", "path": "true"}]}},
    ],
)
def test_the_validator_refuses_what_a_runtime_would(change):
    spec = {"cdiVersion": "0.4.0", "kind": "vendor.com/a", "devices": [DEVICE]}
    validate(spec)
    with pytest.raises(AssertionError):
        validate(spec | change)
