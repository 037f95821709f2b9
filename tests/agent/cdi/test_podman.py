"""A real runtime reads the spec."""

import shutil

import pytest
from agent.cdi.host import Tree, system_libraries
from cli.test_containers import podman  # noqa: F401
from harness import GiB, Puppet
from harness.namespaces import unshared

pytestmark = pytest.mark.sim_only


def test_podman_shows_a_container_its_card_and_the_driver(machine, node, version, podman):  # noqa: F811
    driver = node.host.folder
    node.host.install_driver(version)
    node.start("--host-root=/", f"--nvidia-driver-root={driver}", "--nvidia-cdi-hook-path=none")
    (name,) = node.admit("pod", cards=[1]).cdi_devices

    image = Tree(machine.folder / "image")
    programs = ["/bin/sh", str(machine.build.puppet)]
    for file in (*programs, *system_libraries(*programs, machine.build.sim / "libcuda.so.1")):
        image.files(file)
        shutil.copy(file, image / file)
    flags = ["--rm", "-i", "--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=4096"]
    flags += ["--user=4001", f"--device={name}", "--env=NVIDIA_VISIBLE_DEVICES=all"]
    flags += ["--env=ALIQUOT_SIM=1x8GiB", "--env=ALIQUOT_SIM_STATE=/dev/shm/sim"]
    script = f"echo $NVIDIA_VISIBLE_DEVICES /dev/nvidia*; exec {machine.build.puppet}"
    # It reads specs only from fixed folders.
    private = unshared(f"mount -t tmpfs run /run; cp -r {node.specs} /run/cdi")
    run = [*podman.client, "run", *flags, "--rootfs", image.folder, "/bin/sh", "-c", script]
    process = machine.start([*private, *run])
    assert process.read_line() == "void /dev/nvidia-uvm /dev/nvidia1 /dev/nvidiactl", process.stderr
    assert Puppet(process).open().can_alloc(GiB)
    assert process.finish().returncode == 0
