"""What the agent keeps on the node, through restarts, upgrades, reboots and failures."""

import hashlib
import json
import shutil
import signal
from pathlib import Path

import pytest
from agent.plugin.kubelet import Rejected
from agent.plugin.node import LIBRARY, Container, grant_of
from harness import BUILD, GiB, wait_until
from harness.namespaces import unshared


@pytest.fixture
def newer_library(machine):
    path = machine.folder / "newer.so"
    path.write_bytes(BUILD.library.read_bytes() + b"newer")
    return path


def make_missing_sources(allocation):
    """A container runtime makes a folder for each mount whose source is missing."""
    for source, _ in allocation.mounts.values():
        if not Path(source).exists():
            Path(source).mkdir(parents=True)


def wait_for_a_sweep(node):
    """Of a pod that ends now. Whatever is still there afterwards was kept on purpose."""
    before = set(node.records())
    node.admit("passing", memory=1)
    (record,) = set(node.records()) - before
    node.api.delete(f"{node.pods}/passing")
    wait_until(lambda: not record.exists(), "an ended pod's record to go")


def test_an_upgrade_leaves_running_pods_their_library_until_they_end(node, newer_library):
    old = node.start().admit("old", memory=4096)
    running = node.puppet(old).open()
    running.alloc(2 * GiB)
    library = Path(old.mounts[LIBRARY].source)
    digest = hashlib.sha256(BUILD.library.read_bytes()).hexdigest()
    assert library == node.installed / f"libaliquot-{digest[:16]}.so"
    kept = [library, Path(old.mounts["/etc/ld.so.preload"].source), *node.tenants()[0].rglob("*")]
    before = [(path.stat().st_ino, path.stat().st_size) for path in kept]

    node.stop()
    new = node.start(f"--library={newer_library}").admit("new")
    wait_for_a_sweep(node)
    assert Path(new.mounts[LIBRARY].source).read_bytes() == newer_library.read_bytes()
    assert [(path.stat().st_ino, path.stat().st_size) for path in kept] == before
    assert not running.can_alloc(2 * GiB)
    assert not node.puppet(old).open().can_alloc(2 * GiB)


def test_an_old_library_goes_with_its_last_pod(node, newer_library):
    node.start().admit("old")
    node.agent.kill()
    node.start(f"--library={newer_library}")
    assert len(node.libraries()) == 2
    node.set_phase("old", "Succeeded")
    wait_until(lambda: len(node.libraries()) == 1, "the old library to go")
    assert node.libraries()[0].read_bytes() == newer_library.read_bytes()


def test_the_same_library_is_not_written_again_unless_it_is_damaged(node):
    (library,) = node.start().libraries()
    before = library.stat()
    node.agent.kill()
    node.start()
    assert (library.stat().st_ino, library.stat().st_mtime) == (before.st_ino, before.st_mtime)
    node.agent.kill()
    library.write_bytes(b"damaged")
    node.start()
    assert library.read_bytes() == BUILD.library.read_bytes()


def test_containers_keep_their_limits_on_a_host_that_loses_the_library(node, newer_library):
    old = node.start("--simulate=").admit("old", memory=4096)
    node.reboot()
    shutil.rmtree(node.installed)
    make_missing_sources(old)
    node.start("--simulate=", f"--library={newer_library}")
    assert Path(old.mounts[LIBRARY].source).read_bytes() == newer_library.read_bytes()

    shutil.rmtree(node.installed)
    new = node.admit("new", memory=2048)
    assert node.puppet(new, env=node.machine.env).open().total() == 2 * GiB


def test_mounts_that_a_runtime_makes_for_a_deleted_pod_are_removed(node):
    allocation = node.start().admit("deleted")
    (folder,) = node.tenants()
    node.api.delete(f"{node.pods}/deleted")
    wait_until(lambda: not folder.exists(), "the pod's folder to go")
    make_missing_sources(allocation)
    wait_for_a_sweep(node)
    wait_until(lambda: not folder.exists(), "the empty folders to go")


def test_grants_are_back_before_the_kubelet_hears_of_the_plugin_after_a_reboot(node):
    allocation = node.start().admit("pod", memory=4096, cores=30, limits={"nvidia.com/priority": 0})
    grant = grant_of(allocation)
    node.reboot()
    make_missing_sources(allocation)
    node.kubelet.stop()
    node.launch()
    node.wait_for_state("waiting", "no kubelet")
    assert grant_of(allocation) == grant
    assert node.puppet(allocation, env={}).open().total() == 4 * GiB


def test_a_pods_files_stay_where_they_were_when_the_runtime_directory_changes(machine, node):
    allocation = node.start().admit("pod")
    grant = grant_of(allocation)
    node.reboot()
    node.start(f"--runtime-dir={machine.folder / 'elsewhere'}")
    assert grant_of(allocation) == grant
    assert str(machine.folder / "elsewhere") in node.admit("new").mounts["/etc/aliquot"].source
    node.api.delete(f"{node.pods}/pod")
    wait_until(lambda: not node.tenants(), "the folder to go")


def test_the_files_of_ended_pods_go_even_if_the_agent_was_away(node):
    node.start()
    for name in ("succeeded", "failed", "deleted", "missed", "reused", "terminating"):
        allocation = node.admit(name)
    node.api.delete(f"{node.pods}/terminating", grace=30)
    node.set_phase("succeeded", "Succeeded")
    node.set_phase("failed", "Failed")
    node.api.delete(f"{node.pods}/deleted")
    wait_until(lambda: len(node.records()) == 3, "three pods' records to go")
    node.agent.kill()
    node.api.delete(f"{node.pods}/missed")
    node.api.delete(f"{node.pods}/reused")
    node.bind("reused")
    node.start()
    wait_until(lambda: len(node.records()) == 1, "two more to go")
    assert node.tenants() == [Path(allocation.mounts["/etc/aliquot"].source).parents[1]]


def test_a_pod_deleted_by_force_keeps_its_limit_while_it_runs(node):
    allocation = node.start().admit("pod", memory=4096)
    running = node.puppet(allocation).open()
    node.api.delete(f"{node.pods}/pod")
    wait_for_a_sweep(node)
    assert node.puppet(allocation, env={}).open().total() == 4 * GiB
    assert running.total() == 4 * GiB


def test_a_pods_files_go_once_its_last_process_has(node):
    running = node.puppet(node.start().admit("pod")).open()
    node.api.delete(f"{node.pods}/pod")
    wait_for_a_sweep(node)
    running.kill()
    wait_until(lambda: node.records() == node.tenants() == [], "the files to go")


def test_nothing_is_removed_while_the_api_server_cannot_be_asked(machine, node):
    node.start().admit("pod")
    node.reboot()
    unknown = node.api.write_kubeconfig("no-such-token")
    agent = node.launch(f"--kubeconfig={unknown}")
    wait_until(lambda: "401" in agent.stderr or "Unauthorized" in agent.stderr, "a refusal")
    wait_until(lambda: "taking no pods" in agent.stderr, "the plugin to run")
    agent.signal(signal.SIGTERM)
    assert agent.wait() == 0
    assert len(node.records()) == len(node.tenants()) == 1


@pytest.mark.parametrize("change", ['{"version": 3, "cards": "new"}', '{"version": 1, "ca', ""])
def test_a_record_that_cannot_be_read_is_left_alone_until_its_pod_ends(node, newer_library, change):
    allocation = node.start().admit("pod")
    grant = grant_of(allocation)
    node.agent.kill()
    (record,) = node.records()
    assert json.loads(record.read_text())["version"] == 1
    record.write_text(change)
    node.start(f"--library={newer_library}")
    wait_for_a_sweep(node)
    assert node.agent.stderr.count(f"cannot use {record}") == 1
    assert (record.read_text(), grant_of(allocation)) == (change, grant)
    assert len(node.libraries()) == 2
    node.api.delete(f"{node.pods}/pod")
    wait_until(lambda: len(node.libraries()) == 1, "the old library to go")
    assert node.records() == node.tenants() == []


def test_an_allocation_that_fails_partway_leaves_nothing(machine, node):
    node.start().admit("first")
    node.api.delete(f"{node.pods}/first")
    wait_until(lambda: not node.records(), "the first pod's record to go")
    shutil.rmtree(machine.runtime)
    machine.runtime.touch()
    with pytest.raises(Rejected, match=f"cannot prepare .*/second/main: .*{machine.runtime}"):
        node.admit("second", memory=24576)
    assert node.records() == []
    machine.runtime.unlink()
    node.set_phase("second", "Failed")
    node.admit("third", memory=24576)


def test_a_pod_that_fails_at_its_second_container_leaves_nothing(node):
    node.start()
    booking = f"{node.uuid(0)},NVIDIA,1,0:;{node.uuid(0)},NVIDIA,0,0:;"
    annotations = {"hami.io/vgpu-devices-allocated": booking}
    with pytest.raises(Rejected, match="/second: "):
        node.kubelet.admit(
            node.bind("pod", Container(), Container("second"), annotations=annotations)
        )
    assert len(node.records()) == 1
    node.set_phase("pod", "Failed")
    wait_until(lambda: node.records() == node.tenants() == [], "the first container's files to go")


@pytest.mark.parametrize("point", ["file-drafted", "record-written", "folder-drafted"])
def test_an_agent_killed_inside_allocate_leaves_no_booking(node, point):
    node.start().agent.kill()
    node.start(env={"ALIQUOT_CRASH_AT": point})
    with pytest.raises(Rejected):
        node.admit("unlucky", memory=24576)
    assert node.agent.wait() == -signal.SIGKILL
    node.set_phase("unlucky", "Failed")
    node.start()
    wait_until(lambda: not node.records(), "the record to go")
    assert not list(node.machine.runtime.glob("pod-*"))
    node.admit("next", memory=24576)


@pytest.mark.parametrize(("option", "cause"), [("ro", "Read-only"), ("noexec", "mounted noexec")])
def test_a_host_that_cannot_hold_the_library_stops_the_agent(machine, node, option, cause):
    node.installed.mkdir(parents=True)
    under = unshared(f"mount -t tmpfs -o {option} hook {node.installed}")
    agent = node.launch("--simulate=", under=under)
    assert agent.wait() == 1
    assert cause in agent.stderr and "--hook-path" in agent.stderr
    assert node.kubelet.registrations == 0


def test_a_library_that_would_not_load_stops_the_agent(machine, node):
    whole = BUILD.library.read_bytes()
    for contents in (b"", b"#!/bin/sh\n" * 20, whole[: len(whole) // 2]):
        (machine.folder / "bad.so").write_bytes(contents)
        agent = node.launch(f"--library={machine.folder / 'bad.so'}")
        assert agent.wait() == 1
        assert "bad.so is not a whole shared library" in agent.stderr


def test_a_second_agent_leaves_the_first_alone(node):
    first = node.start().agent
    second = node.launch("--no-broker")
    assert second.wait() == 1
    assert f"another agent uses {node.state}" in second.stderr
    node.agent = first
    node.admit("pod")
    assert node.kubelet.registrations == 1
