"""The command line."""

import re
import subprocess

import pytest
from harness import BUILD, ROOT, TIMEOUT
from harness.gpu_cluster import await_verdict, known_node
from harness.scheduler import ALLOCATED, Scheduler

HAMIS_FLAGS = """
    --scheduler-name=hami-scheduler --node-scheduler-policy=spread --gpu-scheduler-policy=binpack
    --kube-qps=5 --kube-burst=10 --kube-timeout=0 --node-lock-timeout=5m
    --node-lock-retry-timeout=28s --force-overwrite-default-scheduler=true --leader-elect=false
    --leader-elect-resource-name=hami-scheduler --leader-elect-resource-namespace=kube-system
    --cert_file= --key_file= --node-label-selector= --legacy-metrics=true --profiling --debug -v=4
    --enable-ascend=false --enable-iluvatar=false
""".split()


def run(*flags, folder=None):
    command = [BUILD.folder / "bin/aliquot-scheduler", *flags]
    return subprocess.run(
        command, env={}, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT
    )


def test_a_command_line_written_for_hami_works(api_server, cluster, tmp_path):
    config = tmp_path / "device-config.yaml"
    config.write_text("nvidia:\n  defaultMemory: 1000\n  deviceSplitCount: 10\nhygon: {}\n")
    with Scheduler(api_server, *HAMIS_FLAGS, f"--device-config-file={config}").ready() as scheduler:
        used, empty = (known_node(scheduler, cluster, name, cards=2) for name in ("used", "empty"))
        assert scheduler.bind(cluster.add_pod("first", cores=10), used) == ""
        pod = cluster.add_pod("second", cores=10)
        assert scheduler.prioritize(pod, [used, empty]) == {used: 0, empty: 10}
        assert scheduler.bind(pod, used) == ""
        assert cluster.annotation("second", ALLOCATED) == f"{used}-1,NVIDIA,1000,10:;"
        assert cluster.booked() == {f"{used}-1": 2000}


def test_nodes_can_be_limited_to_a_pool_and_to_our_agent(api_server, cluster):
    with Scheduler(api_server, "--require-agent", "--node-label-selector=pool=a") as scheduler:
        for name, options, verdict in [
            ("ours", {"labels": {"pool": "a"}}, ""),
            ("hamis", {"labels": {"pool": "a"}, "agent": False}, "node has no agent"),
            ("other", {}, "node is not selected by --node-label-selector"),
        ]:
            await_verdict(scheduler, cluster, cluster.add_node(name, **options), verdict)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--node-scheduler-policy=tight", "--node-scheduler-policy: tight not in {binpack,spread}"),
        ("--gpu-scheduler-policy=tight", "--gpu-scheduler-policy: must be binpack, spread"),
        ("--node-label-selector=pool", '--node-label-selector: "pool" must be KEY=VALUE'),
        ("--device-config-file=missing", "missing: No such file or directory"),
        ("--device-config-file=bad.yaml", "bad.yaml:2: nvidia.defaultMemory"),
        (
            "--device-config-file=typo.yaml",
            "typo.yaml:2: nvidia.defaultMem: is not a key; the near",
        ),
        ("--swap-factor=0.5", '--swap-factor: "0.5" must be a number from 1 to 100'),
        ("--leader-elect", "--leader-elect needs --leader-elect-resource-name"),
        ("--webhook-bind=127.0.0.1:0", "need --tls-secret, or --cert_file and --key_file"),
        ("--no-such-flag", "--no-such-flag"),
    ],
)
def test_a_bad_flag_stops_it_with_the_cause(tmp_path, flag, cause):
    (tmp_path / "bad.yaml").write_text("nvidia:\n  defaultMemory: plenty\n")
    (tmp_path / "typo.yaml").write_text("nvidia:\n  defaultMem: 1000\n")
    result = run(flag, folder=tmp_path)
    assert result.returncode == 2
    assert cause in result.stderr


def test_every_flag_is_documented():
    flags = set(re.findall(r"^  (--[\w-]+)", run("--help").stdout, re.MULTILINE))
    documented = set(re.findall(r"--[\w-]+", (ROOT / "docs/scheduler.md").read_text()))
    assert "--http_bind" in flags
    assert flags - documented == set()
