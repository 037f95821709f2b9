"""What Allocate gives a container, mostly as seen from inside."""

import json

import pytest
from agent.plugin.node import LIBRARY, Container, grant_of
from harness import GiB, MiB, wait_until

NOBODY = 65534


def test_the_limit_holds_for_every_user_and_environment_and_all_share_it(machine, node):
    machine.share_build()
    allocation = node.start().admit("pod", memory=4096, cards=[1])
    raised = allocation.env | {"CUDA_DEVICE_MEMORY_LIMIT_0": "20g", "CUDA_DISABLE_CONTROL": "true"}
    first = node.puppet(allocation, env={}, user=NOBODY).open()
    second = node.puppet(allocation, env=raised).open()
    assert first.total() == second.total() == 4 * GiB
    first.alloc(2 * GiB)
    assert not second.can_alloc(2 * GiB)
    assert machine.used(1) > 2 * GiB and machine.used(0) == 0
    assert first.process.stderr == second.process.stderr == ""


def test_a_container_can_write_only_its_own_ledger_and_board(machine, node):
    node.start().admit("neighbour")
    allocation = node.admit("pod")
    script = """
        for path in /etc/ld.so.preload /opt/aliquot/lib/* /etc/aliquot /etc/aliquot/* \
                /run/aliquot/broker $(find /run/aliquot/tenants); do
            [ -e $path ] || echo missing $path
            [ ! -w $path ] || echo $path
        done
    """
    writable = machine.run([*node.inside(allocation), "/bin/sh", "-c", script]).stdout.split()
    name = grant_of(allocation)[1].removeprefix("name ")
    assert writable == ["/etc/aliquot/ledger", f"/run/aliquot/tenants/{name}/board"]


def test_a_container_is_on_the_board_and_reaches_the_broker(machine, node):
    metrics = machine.folder / "metrics"
    allocation = node.start(f"--metrics-file={metrics}").admit("pod")
    node.puppet(allocation).open().alloc(MiB)
    assert len(list(node.tenants()[0].glob("board/*"))) == 1
    assert "broker yes" in grant_of(allocation)
    ask = "import socket; socket.socket(socket.AF_UNIX).connect('/run/aliquot/broker/broker.sock')"
    assert machine.run([*node.inside(allocation), "/usr/bin/python3", "-c", ask]).returncode == 0
    served = 'aliquot_plugin_allocations_total{result="served"} 1'
    wait_until(lambda: served in metrics.read_text(), "the allocation to be counted")


def test_a_pod_that_was_deleted_but_still_runs_counts_as_unmanaged_memory(machine, node):
    node.start()
    puppets = {name: node.puppet(node.admit(name, memory=8192)).open() for name in ("kept", "gone")}
    puppets["kept"].alloc(4 * GiB)
    puppets["gone"].alloc(GiB)
    node.api.delete(f"{node.pods}/gone")

    def unmanaged():
        # The agent probes at once when it takes the driver back.
        node.release_driver()
        node.release_driver(False)
        return json.loads(node.annotations()["aliquot.io/agent"]).get("unmanagedMiB")

    held = machine.processes()[puppets["gone"].pid] // MiB
    assert wait_until(unmanaged, "unmanaged memory") == {node.uuid(0): -(-held // 128) * 128}


def test_a_restarted_container_starts_with_nothing_in_use(node):
    allocation = node.start().admit("pod", memory=4096)
    first = node.puppet(allocation).open()
    idle = first.used()
    first.alloc(2 * GiB)
    first.kill()
    assert node.puppet(allocation).open().used() == idle


def test_hamis_variables_describe_the_grant(node):
    node.start(deviceMemoryScaling=2, libCudaLogLevel=3)
    env = node.admit("pod", memory=30000, cores=30, cards=[1, 0]).env
    del env["ALIQUOT_COPIED"]
    assert env == {
        "NVIDIA_VISIBLE_DEVICES": f"{node.uuid(1)},{node.uuid(0)}",
        "CUDA_DEVICE_MEMORY_LIMIT_0": "30000m",
        "CUDA_DEVICE_MEMORY_LIMIT_1": "30000m",
        "CUDA_DEVICE_SM_LIMIT": "30",
        "CUDA_DEVICE_MEMORY_SHARED_CACHE": "/etc/aliquot/ledger",
        "CUDA_OVERSUBSCRIBE": "true",
        "LIBCUDA_LOG_LEVEL": "3",
    }


def test_the_given_variables_let_a_grant_grow_and_a_users_own_tighten_it(node):
    allocation = node.start().admit("pod", memory=2048)
    grant = node.tenants()[0] / "private/container/grant"
    grant.write_text(grant.read_text().replace(f"memory={2 * GiB}", f"memory={8 * GiB}"))
    assert node.puppet(allocation).open().total() == 8 * GiB
    for name in ("CUDA_DEVICE_MEMORY_LIMIT_0", "CUDA_DEVICE_MEMORY_LIMIT"):
        assert node.puppet(allocation, env=allocation.env | {name: "3g"}).open().total() == 3 * GiB


def test_the_variables_still_limit_a_container_that_has_lost_its_grant(node):
    allocation = node.start().admit("pod", memory=2048)
    (node.tenants()[0] / "private/container/grant").unlink()
    assert node.puppet(allocation).open().total() == 2 * GiB


@pytest.mark.parametrize(
    ("flags", "settings", "policies"),
    [
        ([], {}, ["borrow", "force", "borrow"]),
        ([], {"gpuCorePolicy": "force"}, ["force", "force", "force"]),
        ([], {"disableCoreLimit": True}, ["disable", "force", "disable"]),
        (["--allow-disable-control"], {"gpuCorePolicy": "force"}, ["force", "force", "disable"]),
    ],
)
def test_a_pod_may_tighten_the_core_policy_and_loosen_it_only_if_allowed(
    node, flags, settings, policies
):
    node.start(*flags, **settings)
    for asked, policy in zip(("default", "FORCE", "disable"), policies, strict=True):
        allocation = node.admit(asked.lower(), cores=30, env={"GPU_CORE_UTILIZATION_POLICY": asked})
        assert f"policy {policy}" in grant_of(allocation)


def test_resources_are_read_under_their_configured_names(node):
    node.start(resourceCountName="example.com/card", resourcePriorityName="example.com/urgency")
    assert node.kubelet.resource == "example.com/card"
    assert "priority 0" in grant_of(node.admit("urgent", limits={"example.com/urgency": 0}))
    assert "priority 1" in grant_of(node.admit("plain", env={"CUDA_TASK_PRIORITY": "0"}))


def test_only_the_administrator_can_let_a_container_go_without_limits(node):
    opting_out = {"env": {"CUDA_DISABLE_CONTROL": "true"}}
    assert LIBRARY in node.start().admit("not-allowed", **opting_out).mounts
    node.agent.kill()
    node.start("--allow-disable-control", "--unenforced-namespaces=other")
    assert LIBRARY not in node.admit("allowed", **opting_out).mounts
    assert LIBRARY in node.admit("not-asking", env={"CUDA_DISABLE_CONTROL": "false"}).mounts
    node.agent.kill()

    allocation = node.start(f"--unenforced-namespaces=other,{node.namespace}").admit("free")
    assert allocation.env == {"NVIDIA_VISIBLE_DEVICES": node.uuid(0)}
    assert node.puppet(allocation).open().can_alloc(20 * GiB)


def test_cards_can_be_named_by_mounts_and_by_index(node):
    node.start("--device-list-strategy=volume-mounts", env={"DEVICE_ID_STRATEGY": "index"})
    allocation = node.kubelet.admit(node.bind("pod", Container(cards=[1])))["main"]
    folder = allocation.env["NVIDIA_VISIBLE_DEVICES"]
    assert folder == "/var/run/nvidia-container-devices"
    listed = {path: mount.source for path, mount in allocation.mounts.items() if folder in path}
    assert listed == {f"{folder}/1": "/dev/null"}


def test_device_nodes_are_passed_from_the_drivers_root(machine, node):
    root = machine.folder / "driver"
    (root / "dev").mkdir(parents=True)
    for name in ("nvidiactl", "nvidia-uvm", "nvidia0", "nvidia1"):
        (root / "dev" / name).touch()
    node.start(
        *("--simulate=", "--pass-device-specs", f"--container-driver-root={root}"),
        "--nvidia-driver-root=/run/nvidia/driver",
    )
    assert node.admit("pod", cards=[1]).devices == {
        f"/dev/{name}": f"/run/nvidia/driver/dev/{name}"
        for name in ("nvidia1", "nvidiactl", "nvidia-uvm")
    }


def test_hamis_flags_are_accepted(node):
    node.start(
        *("--gds-enabled", "--mofed-enabled=false", "--fail-on-init-error=true", "-v=4"),
        *("--disable-core-limit=false", "--device-split-count", "4", "--mig-strategy=none"),
        *("--nvidia-ctk-path=/usr/bin/nvidia-ctk", "--cdi-annotation-prefix=cdi.k8s.io/"),
        env={"GDRCOPY_ENABLED": "true"},
    )
    env = node.admit("pod").env
    assert env["NVIDIA_GDS"] == env["NVIDIA_GDRCOPY"] == "enabled" and "NVIDIA_MOFED" not in env


def test_without_the_broker_nothing_of_it_is_mounted(machine, node):
    allocation = node.start("--no-broker").admit("pod")
    assert "/run/aliquot/broker" not in allocation.mounts
    assert "broker yes" not in grant_of(allocation)
    assert not (machine.folder / "broker").exists()
