"""`aliquot run -- docker run ...`: the flags that a client gets, and real containers in podman."""

import json
import os
import shutil
import sys

import pytest
from cli.running import SHOW_GRANT, left_behind, parse_grant, refusal, run, start
from harness import GiB, Puppet, wait_until

pytestmark = pytest.mark.sim_only


@pytest.fixture
def clients(machine):
    """Puts programs on the PATH that only print their arguments and LD_PRELOAD."""
    folder = machine.folder / "clients"
    folder.mkdir()
    for name in ("docker", "podman", "nerdctl", "docker-compose", "sudo", "nice"):
        (folder / name).write_text(
            f"#!{sys.executable}\nimport json, os, sys\n"
            "print(json.dumps([sys.argv[1:], os.environ.get('LD_PRELOAD')]))\n"
        )
        (folder / name).chmod(0o755)
    machine.env = {
        k: v for k, v in machine.env.items() if not k.startswith(("DOCKER", "CONTAINER"))
    }
    machine.env["PATH"] = f"{folder}:{machine.env['PATH']}"
    # Under another name, `run` takes the simulated driver for a real one.
    (machine.folder / "driver").symlink_to(machine.build.sim)
    machine.env["LD_LIBRARY_PATH"] = str(machine.folder / "driver")
    machine.simulate("2x24GiB")


def added_flags(machine, options, before, after):
    """The (flag, value) pairs that were put between those words."""
    before, after = before.split(), after.split()
    result = run(machine, options, before + after)
    assert result.returncode == 0, result.stderr
    words, preload = json.loads(result.stdout)
    assert preload is None
    assert (words[: len(before) - 1], words[-len(after) :]) == (before[1:], after)
    added = words[len(before) - 1 : -len(after)]
    return list(zip(added[::2], added[1::2], strict=True))


@pytest.mark.parametrize(
    "client",
    [
        "docker run",
        "docker -D --config run -H unix:///some.sock container run",
        "nerdctl -n run --debug run",
        "nerdctl --selinux-enabled run",
        "sudo -E -u root A=b docker run",
        "nice -n 5 timeout -s KILL 60 sudo docker run",
    ],
)
def test_the_container_gets_the_granted_cards(machine, clients, client):
    flags = added_flags(machine, "--gpu 1,0", client, "-it --rm image train --gpus 4")
    assert ("--gpus", f'"device={machine.uuid(1)},{machine.uuid(0)}"') in flags
    assert left_behind(machine) == []


def test_podman_gets_its_cards_as_devices(machine, clients):
    flags = added_flags(machine, "--gpu 1", "podman --root=/x run", "image")
    assert ("--device", f"nvidia.com/gpu={machine.uuid(1)}") in flags


@pytest.mark.parametrize(
    "own",
    [
        "--gpus all",
        "--gpus=device=1",
        "-itv /a:/b --device nvidia.com/gpu=1",
        "--runtime nvidia",
        "-deNVIDIA_VISIBLE_DEVICES=1",
    ],
)
def test_the_users_own_gpu_flags_are_left_alone(machine, clients, own):
    flags = added_flags(machine, "", "docker run", f"{own} image")
    assert {name for name, _ in flags} == {"--mount"}


def test_a_card_named_to_the_client_is_the_one_that_is_granted(machine, clients):
    assert start(machine, "--gpu 1 --compute 80").read_line() == "up"
    command = ["docker", "run", "--gpus", '"device=1"', "image"]
    assert "card 1" in refusal(machine, "--compute 30", command)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("docker compose up", "only the client"),
        ("docker-compose up", "without their limits"),
        ("podman container create image", "only the client"),
        ("nerdctl exec box sh", "only the client"),
        ("docker run -d --restart always image", "--restart"),
        ("docker -H ssh://far.invalid run image", "remote"),
        ("docker --context=far run image", "remote"),
        ("env DOCKER_HOST=tcp://far.invalid:2375 docker run image", "remote"),
        ("podman --remote run image", "remote"),
    ],
)
def test_what_would_lose_the_limit_is_refused(machine, clients, command, cause):
    assert cause in refusal(machine, "--memory 1g", command.split())


@pytest.mark.parametrize(
    ("command", "warnings"),
    [
        (["docker", "run", "image"], 0),
        (["sh", "-c", "docker run image"], 1),
        (["sh", "-c", "podman container run image"], 1),
    ],
)
def test_nested_runs_warn_once_of_a_hidden_client_only(machine, clients, command, warnings):
    result = run(machine, "--memory 4g", [*machine.aliquot_run("--memory", "3g"), *command])
    assert (result.returncode, result.stderr.count("is not limited")) == (0, warnings)


def test_the_brokers_folder_is_mounted_if_there_is_one(machine, clients):
    if machine.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs a mount namespace")
    mount = "type=bind,source=/run/aliquot/broker,target=/run/aliquot/broker,readonly"
    for prepare, expected in [("true", False), ("mkdir -p /run/aliquot/broker", True)]:
        script = f'mount -t tmpfs none /run && {prepare} && exec "$@"'
        under = ["unshare", "--mount", "sh", "-c", script, "sh", *machine.aliquot_run()]
        assert (mount in machine.run([*under, "docker", "run", "image"]).stdout) == expected
        assert ("broker" in parse_grant(machine.run([*under, *SHOW_GRANT]).stdout)) == expected


class Podman:
    """Private storage, no network, and a root file system made of this machine's /usr."""

    def __init__(self, machine):
        home = machine.folder / "podman"
        (home / "fs/etc").mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (home / "fs" / name).symlink_to(f"usr/{name}")
        self.client = ["podman", "--root", home / "root", "--runroot", home / "run"]
        self.client += ["--tmpdir", home / "tmp", "--storage-driver", "vfs"]
        self.client += ["--cgroup-manager", "cgroupfs", "--events-backend", "none"]
        if shutil.which("runc"):  # crun does not support hosts with both versions of cgroups.
            self.client += ["--runtime", "runc"]
        self._flags = ["--network", "none", "--ulimit", "nofile=1024", "--ulimit", "nproc=4096"]
        self._flags += ["-v", "/usr:/usr:ro", "-v", f"{machine.build.puppet}:/puppet:ro"]
        self._flags += ["--rootfs", home / "fs"]

    def run(self, flags, *command):
        return [*self.client, "run", *flags.split(), *self._flags, *command]


@pytest.fixture
def podman(machine):
    if not shutil.which("podman") or os.geteuid() != 0:
        pytest.skip("needs podman and root")
    machine.share_build()
    podman = Podman(machine)
    plain = machine.run(podman.run("--rm", "true"))
    if plain.returncode != 0:
        pytest.skip(f"podman cannot start a container here: {plain.stderr}")
    yield podman
    machine.run([*podman.client, "rm", "--all", "--force", "--time", "0"])


def test_any_user_in_a_container_is_limited_whatever_the_environment(machine, podman):
    bare = "exec env -i $(env | grep -e ^ALIQUOT_SIM -e ^LD_LIBRARY_PATH) /puppet"
    command = podman.run("--rm -i --user 4001", "sh", "-c", bare)
    process = start(machine, "--name box --memory 2g", command)
    puppet = Puppet(process).open()
    assert puppet.total() == 2 * GiB
    puppet.alloc(GiB)
    assert not puppet.can_alloc(GiB)
    assert machine.used() > GiB
    assert len(os.listdir(machine.runtime / "box/board")) == 1
    assert process.finish().returncode == 0
    assert left_behind(machine) == []


def test_a_container_can_write_only_its_ledger_and_board(machine, podman):
    assert start(machine, "--name other").read_line() == "up"
    writable = ["/etc/aliquot/ledger", f"{machine.runtime}/box/board"]
    others = ["/etc/aliquot", "/etc/aliquot/grant", "/etc/ld.so.preload"]
    others += [f"{machine.runtime}/{name}" for name in ("", "box/grant", "other/board")]
    script = (
        "cat /etc/aliquot/grant >&2; for f; do ls -d $f >&2; test -w $f && echo $f; done; exit 9"
    )
    command = podman.run("--rm", "sh", "-c", script, "sh", *writable, *others)
    result = run(machine, "--name box --memory 2g --compute 30", command)
    assert (result.returncode, result.stdout.split()) == (9, writable)
    assert "No such file" not in result.stderr
    assert parse_grant(result.stderr)["cards"] == [(machine.uuid(), 2 * GiB, 30)]


def test_a_nested_container_counts_against_the_outer_grant(machine, podman):
    outer = machine.puppet(under=machine.aliquot_run("--name", "outer", "--memory", "4g")).open()
    command = [*machine.aliquot_run("--memory", "3g"), *podman.run("--rm -i", "/puppet")]
    inner = Puppet(start(machine, "--name outer", command)).open()
    assert inner.can_alloc(2 * GiB)
    outer.alloc(2 * GiB)
    assert not inner.can_alloc(2 * GiB)


def test_a_detached_container_keeps_its_tenant_until_it_stops(machine, podman):
    options = "--simulate 1x24GiB --name box --memory 2g"
    command = podman.run("-d --name box", "sleep", "600")
    result = run(machine, options, command, env={"ALIQUOT_SIM_STATE": None})
    assert result.returncode == 0, result.stderr
    run(machine, "", ["true"])  # It would sweep a stale tenant away.
    puppet = Puppet(machine.start([*podman.client, "exec", "-i", "box", "/puppet"])).open()
    assert puppet.total() == 2 * GiB

    machine.run([*podman.client, "kill", "box"])
    wait_until(lambda: left_behind(machine) == [], "the tenant to go")
    assert machine.run([*podman.client, "start", "box"]).returncode != 0
