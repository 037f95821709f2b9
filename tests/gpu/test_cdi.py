"""The spec that the agent writes for this machine is enough to use the card.

It needs root, but no Kubernetes and no container toolkit. tests/agent/cdi runs the same tests on
the simulated driver.
"""

import json
import os
import stat
import sys
import tempfile
from pathlib import Path

import pytest
from agent.cdi.host import LIBRARIES, CdiNode, driver_version, system_libraries
from harness import ROOT, Died, Failed, MiB
from harness.namespaces import unshared

GRANT = 2048 * MiB
RUNTIME = ROOT / "tests/agent/plugin/runtime.py"


def driver_root(machine, host):
    """The simulated driver is installed in the made-up `host`."""
    if not machine.real:
        host.install_driver(driver_version(machine), "/lib64")
        return host.folder
    return "/usr/local/nvidia" if os.path.exists("/usr/local/nvidia/lib64/libcuda.so.1") else "/"


@pytest.fixture
def cdi_node(machine):
    node = CdiNode(machine)
    root = driver_root(machine, node.host)
    print(f"\ndriver {driver_version(machine)}, under {root}")
    try:
        return node.start("--host-root=/", f"--nvidia-driver-root={root}", "--nvidia-ctk-path=none")
    finally:
        print(node.agent.stderr)


def sealed(machine, files, mounts=None, env=None):
    """Words to put before a command. Its root has glibc, `files` and `mounts`, and no driver.

    `files` has the host's path by the container's, and `mounts` is as an Allocation's.
    """
    puppet = str(machine.build.puppet)
    libraries = system_libraries(puppet)
    plain = [puppet, *libraries, "/proc", "/sys", "/dev/null", "/dev/urandom"]
    env = dict(env or {})
    if not machine.real:
        plain.append(machine.env["ALIQUOT_SIM_STATE"])
        env |= {name: value for name, value in machine.env.items() if "ALIQUOT_SIM" in name}
    shown = {path: (path, False) for path in plain}
    # The root has no ld.so.cache that could lead to other folders.
    shown |= {f"{LIBRARIES}/{os.path.basename(path)}": (path, True) for path in libraries}
    shown["/dev/shm"] = (tempfile.mkdtemp(dir=machine.folder), False)
    shown |= {path: (source, not path.startswith("/dev/")) for path, source in files.items()}
    specification = {"bare": True, "mounts": shown | (mounts or {}), "env": env, "user": 0}
    root = tempfile.mkdtemp(dir=machine.folder)
    return [*unshared(), sys.executable, "-I", RUNTIME, root, json.dumps(specification)]


def run_a_kernel(puppet):
    flag = puppet("cuMemHostAlloc ? 4 2")
    puppet("poke", flag, 0)
    puppet(puppet.launch("set_flag", address=flag))
    puppet("cuCtxSynchronize")
    assert puppet("peek", flag) == 1


def test_every_path_in_the_spec_exists(machine, cdi_node):
    allocation = cdi_node.admit("trainer")
    got = cdi_node.injection(allocation)
    print(f"{allocation.cdi_devices}: {len(got.mounts)} mounts, of these, and the nodes:")
    print(*sorted(set(got.mounts.values())), *got.nodes.values(), sep="\n")
    assert allocation.cdi_devices[0].endswith(f"={machine.uuid()}")
    assert [path for path in got.mounts.values() if not os.path.exists(path)] == []
    assert len(got.nodes) >= 3
    assert all(stat.S_ISCHR(os.stat(node).st_mode) for node in got.nodes.values())


def test_a_process_with_only_those_files_runs_a_kernel(machine, cdi_node):
    got = cdi_node.injection(cdi_node.admit("trainer"))
    with pytest.raises((Died, Failed)) as failure:
        machine.puppet(under=sealed(machine, got.nodes)).open()
    print(f"without the spec's mounts: {failure.value}")
    assert "libcuda" in str(failure.value)

    puppet = machine.puppet(under=sealed(machine, got.nodes | got.mounts)).open()
    run_a_kernel(puppet)
    maps = Path(f"/proc/{puppet.pid}/maps").read_text().splitlines()
    loaded = {line.rpartition("/")[2] for line in maps if ".so" in line}
    print(f"with them, the kernel ran. The process loaded {sorted(loaded)}")
    assert "libcuda.so.1" in loaded


def test_with_all_that_allocate_gives_it_is_held_to_its_grant(machine, cdi_node):
    allocation = cdi_node.admit("trainer", memory=GRANT // MiB)
    got = cdi_node.injection(allocation)
    under = sealed(machine, got.nodes | got.mounts, allocation.mounts, allocation.env)
    puppet = machine.puppet(under=under).open()
    run_a_kernel(puppet)
    print(f"the kernel ran, on a card of {puppet.total() // MiB} MiB. {puppet.process.stderr}")
    assert puppet.total() == GRANT and not puppet.can_alloc(GRANT)
    if machine.real:
        listing = machine.run([*under, "/usr/bin/nvidia-smi"])
        print(listing.stdout, listing.stderr)
        assert f" {GRANT // MiB}MiB" in listing.stdout
