"""What --simulate hands to containers."""

import os
import platform
from pathlib import Path

import pytest
from agent.cards.rig import Rig, refusal, write
from harness import BUILD, GiB, MiB
from harness.namespaces import unshared
from loader.platforms import sysroot

pytestmark = pytest.mark.sim_only

BARE = dict.fromkeys(
    ["LD_LIBRARY_PATH", "ALIQUOT_SIM", "ALIQUOT_SIM_STATE", "ALIQUOT_SIM_CONDITIONS"]
)


def flags(machine, **more):
    places = {"install": machine.folder / "install", "runtime": machine.runtime}
    return {"simulate": "3x8GiB", "libraries": BUILD.sim, **places, **more}


def container(machine, mounts, user):
    """A read-only root that holds only the machine's libc, the puppet and `mounts`."""
    root = machine.folder / "root"
    root.mkdir(exist_ok=True)
    needed = machine.run(["ldd", BUILD.puppet]).stdout.split()
    files = [(word, word, True) for word in needed if word.startswith(("/lib", "/usr/lib"))]
    setup = [f"umask 022; mount -t tmpfs -o mode=755 root {root}"]
    for inside, outside, read_only in [*files, ("/puppet", BUILD.puppet, True), *mounts]:
        setup += [f"mkdir -p {root}{Path(inside).parent}; touch {root}{inside}"]
        setup += [f"mount --bind {'-o ro' if read_only else ''} {outside} {root}{inside}"]
    setup += [f"mkdir {root}/proc; mount -t proc proc {root}/proc; mount -o remount,ro {root}"]
    setup += [f"set -- env -i $(command -v chroot) --userspec={user}:{user} {root} /puppet"]
    return machine.puppet(under=unshared("\n".join(setup), pids=True))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become other users")
def test_containers_see_their_own_cards_of_one_machine_with_no_variable_or_right(machine):
    rig = Rig(machine, BARE, **flags(machine))
    uuids = [offer["id"] for offer in rig.offers()]
    first = container(machine, rig.ask("inject", uuids[2]), 1000).open()
    second = container(machine, rig.ask("inject", ",".join(uuids[1:])), 2000).open(1)
    assert (first("cuDeviceGetCount ?"), second("cuDeviceGetCount ?")) == (1, 2)
    assert first("nvmlDeviceGetUUID", first.nvml_device(), "?text 96") == uuids[2]

    first.alloc(4 * GiB)
    assert not second.can_alloc(4 * GiB)
    assert first.processes(first.nvml_device()) == {first.pid: 4 * GiB + 518 * MiB}
    assert len(rig.ask("measure 20")[uuids[2]]["processes"]) == 2
    assert container(machine, rig.ask("inject"), 1000).ask("cuInit 0").status == 100


@pytest.mark.parametrize("name", ["libcuda.so.1", "libnvidia-ml.so.1"])
@pytest.mark.unsanitized("they are built for this machine's glibc")
def test_the_libraries_need_only_glibc_2_17(machine, name):
    folder = sysroot(platform.machine()) / "lib64"
    command = [folder / "ld-2.17.so", "--inhibit-cache", "--library-path", folder, BUILD.sim / name]
    done = machine.run(command, {"LD_TRACE_LOADED_OBJECTS": 1, "LD_BIND_NOW": 1, "LD_WARN": 1})
    assert (done.returncode, done.stderr) == (0, "")
    assert "not found" not in done.stdout and "libstdc++" not in done.stdout


def test_each_node_has_its_own_cards_and_a_restart_rewrites_nothing(machine):
    def look(node):
        rig = Rig(machine, BARE, **flags(machine, node=node))
        assert [card["nodes"] for card in rig.ready()["cards"]] == [[], [], []]
        uuids = [offer["id"] for offer in rig.offers()]
        files = {path: os.stat(path).st_ino for _, path, _ in rig.ask("inject", uuids[0])}
        rig.process.kill()
        return uuids, files

    first = look("gpu-1")
    assert look("gpu-1") == first
    assert not set(first[0]) & set(look("gpu-2")[0])


def test_faults_are_caused_through_a_file_beside_the_libraries(machine):
    rig = Rig(machine, BARE, **flags(machine))
    rig.ready()
    write(machine.folder / "install/sim/conditions", "card 9 lost\ncard 1 xid 79 # Note.\n")
    rig.health_becomes(True, False, True)
    assert rig.process.stderr.count('conditions:1: expected a number up to 2 at "9 lost"') == 1


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("simulate", "2", "is not COUNTxSIZE"),
        ("simulate", "17x1GiB", "1 to 16 cards"),
        ("libraries", "absent", "cannot read absent/libcuda.so.1"),
        ("install", "file", "cannot create"),
    ],
)
def test_what_cannot_be_simulated_is_refused(machine, name, value, words):
    write(machine.folder / "file", "")
    line = refusal(machine, BARE, **flags(machine, **{name: value}))
    assert line.startswith("--simulate: ") and words in line


def test_a_card_of_another_node_is_refused(machine):
    rig = Rig(machine, BARE, **flags(machine))
    rig.process.write_line("inject GPU-other")
    assert "no simulated card GPU-other" in rig.process.finish().stderr
