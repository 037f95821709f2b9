"""A real runtime reads a claim's spec."""

import shutil

from agent.cdi.host import Tree, system_libraries
from agent.dra.node import Share
from cli.test_containers import podman  # noqa: F401
from harness import GiB, Puppet
from harness.namespaces import unshared


def test_podman_holds_a_container_to_its_claim(machine, node, podman):  # noqa: F811
    (name,) = node.start_driver().prepare("trainer", Share(memory="4Gi")).cdi_devices
    image = Tree(machine.folder / "image")
    program = str(machine.build.puppet)
    for file in (program, *system_libraries(program, machine.build.sim / "libcuda.so.1")):
        image.files(file)
        shutil.copy(file, image / file)
    flags = ["--rm", "-i", "--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=4096"]
    flags += ["--user=4001", f"--device={name}"]
    # It reads specs only from fixed folders.
    private = unshared(f"mount -t tmpfs run /run; cp -r {node.specs} /run/cdi")
    process = machine.start(
        [*private, *podman.client, "run", *flags, "--rootfs", image.folder, program]
    )
    puppet = Puppet(process).open()
    puppet.alloc(3 * GiB)
    assert puppet.total() == 4 * GiB and not puppet.can_alloc(GiB)
    assert "/trainer/main" in machine.aliquot("ps").stdout
    assert process.finish().returncode == 0
