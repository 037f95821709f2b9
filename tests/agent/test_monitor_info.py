"""HAMi's NodeVGPUInfo service. Replies are read by field number, as its clients read them."""

import stat
import subprocess

import grpc
import pytest
from harness import TIMEOUT, GiB, wait_until
from harness.monitor import NODE, Monitor
from harness.pod_folders import Container

pytestmark = pytest.mark.sim_only

SCHEMA = """
syntax = "proto3";
message Reply { string node = 1; repeated Pod pods = 2; }
message Pod { string uid = 1; Region region = 2; }
message Region { int32 flag = 1; repeated uint64 memory = 4; repeated uint64 compute = 5;
                 repeated Process processes = 6; }
message Process { int32 pid = 1; repeated uint64 used = 2; int32 status = 3; }
"""


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noderpc")
    (folder / "node_info.proto").write_text(SCHEMA)
    subprocess.run(["protoc", "--python_out=.", "node_info.proto"], cwd=folder, check=True)
    messages = {"__name__": "node_info_pb2"}
    exec((folder / "node_info_pb2.py").read_text(), messages)

    def ask(address, wanted=""):
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_unary("/pluginrpc.NodeVGPUInfo/GetNodeVGPU")
            reply = call(bytes([10, len(wanted)]) + wanted.encode(), timeout=TIMEOUT)
        return messages["Reply"].FromString(reply)

    return ask


def serve(machine, address):
    monitor = Monitor(machine, "--info-bind-address", address)
    return monitor, monitor.logs(r"NodeVGPUInfo is served (?:at|on port) (.*)")[1]


def test_it_gives_each_containers_limits_and_processes(machine, ask):
    machine.simulate("2x24GiB")
    main = Container(machine, "team/job/main", {0: (4 * GiB, 30), 1: (2 * GiB, 0)})
    Container(machine, "team/job/side", {0: (GiB, 5)}, uid=main.uid)
    machine.puppet(under=machine.aliquot_run("--name", "loose", "--memory", "3GiB")).open()
    puppet = main.puppet(device=1)
    puppet.alloc(GiB)
    path = machine.folder / "state/monitor.sock"
    _, address = serve(machine, f"unix:{path}")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    reply = ask(address)
    assert reply.node == NODE
    assert [pod.uid for pod in reply.pods] == ["loose", main.uid, main.uid]
    assert len(ask(address, main.uid).pods) == 2
    assert not ask(address, "nobody").pods
    (pod,) = ask(address, f"{main.uid}_main").pods
    assert pod.region.flag == 19920718
    assert (pod.region.memory, pod.region.compute) == ([4 * GiB, 2 * GiB], [30, 0])
    (process,) = pod.region.processes
    assert (process.pid, process.status) == (puppet.pid, 1)
    assert process.used == [0, machine.processes(1)[puppet.pid]]
    assert machine.aliquot("pause", "job").returncode == 0
    wait_until(lambda: ask(address, main.uid).pods[0].region.processes[0].status == 2)


def test_it_can_listen_on_a_port(machine, ask):
    _, port = serve(machine, "127.0.0.1:0")
    assert ask(f"127.0.0.1:{port}").node == NODE


def test_it_replaces_only_a_socket_that_nobody_serves(machine, ask):
    address = f"unix:{machine.folder}/monitor.sock"
    first, _ = serve(machine, address)
    second = machine.run([machine.build.agent, "--no-broker", "--info-bind-address", address])
    assert second.returncode == 1
    assert "another program already serves" in second.stderr
    assert ask(address).node == NODE
    first.process.kill()
    serve(machine, address)
    assert ask(address).node == NODE


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("unix:file", "file is not a socket"),
        ("unix:" + "x" * 200, "must have 1 to 107 bytes"),
        ("monitor.sock", "expected unix:PATH or HOST:PORT"),
        ("127.0.0.1:99999", "expected unix:PATH or HOST:PORT"),
    ],
)
def test_a_bad_address_is_refused(machine, address, complaint):
    (machine.folder / "file").write_text("kept")
    result = machine.run([machine.build.agent, "--no-broker", "--info-bind-address", address])
    assert result.returncode == 1
    assert complaint in result.stderr
    assert (machine.folder / "file").read_text() == "kept"
