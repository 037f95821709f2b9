"""The installed tree, the tarball and the .deb."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, Machine
from harness.namespaces import unshared

pytestmark = [
    pytest.mark.sim_only,
    pytest.mark.unsanitized("packages are made of the ordinary build"),
]

PROGRAMS = ("aliquot", "kubectl-aliquot", "aliquot-agent", "aliquot-scheduler")


def output(*command):
    return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})


@pytest.fixture(scope="module")
def packages(tmp_path_factory, need):
    need("dpkg-shlibdeps", "file")
    folder = tmp_path_factory.mktemp("packages")
    command = ["cpack", "--config", BUILD.folder / "CPackConfig.cmake", "-B", folder]
    subprocess.run(command, check=True, umask=0o077)
    return folder


@pytest.fixture(scope="module")
def deb(packages):
    (file,) = packages.glob("aliquot_*.deb")
    return file


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    (tarball,) = packages.glob("aliquot-*.tar.gz")
    folder = tmp_path_factory.mktemp("tarball") / "my tools"
    folder.mkdir()
    output("tar", "-xf", tarball, "-C", folder)
    (top,) = folder.iterdir()
    return top


def demo(program):
    """With the build out of sight, so that only the installed files can serve."""
    with Machine(real=False) as machine:
        hidden = unshared(f"mount -t tmpfs none '{BUILD.folder}'")
        return machine.run([*hidden, program], {"LD_LIBRARY_PATH": None})


def test_each_way_of_installing_runs_the_demo(prefix, unpacked, deb, tmp_path):
    output("dpkg-deb", "--extract", deb, tmp_path / "root")
    link = tmp_path / "link"
    link.symlink_to(prefix / "bin/aliquot-demo")
    programs = [link, unpacked / "bin/aliquot-demo", tmp_path / "root/usr/bin/aliquot-demo"]
    with ThreadPoolExecutor() as pool:
        for result in pool.map(demo, programs):
            assert result.returncode == 0, result.stderr
            held = re.findall(r"^\w+ +(\d+) MiB +(\d+) MiB", result.stdout, re.M)
            assert [asked for asked, _ in held] == ["2048", "4096"]
            assert all(0 <= int(asked) - int(got) <= 4 for asked, got in held)


def test_the_deb_does_nothing_by_itself_and_every_user_can_read_it(deb, tmp_path):
    output("dpkg-deb", "--control", deb, tmp_path / "control")
    files = set(os.listdir(tmp_path / "control"))
    assert files == {"control", "md5sums", "triggers", "postinst", "postrm"}
    for script in ("postinst", "postrm"):
        text = (tmp_path / "control" / script).read_text()
        assert re.findall(r"^\s*(?!#|set |if |fi$)(\S.*)", text, re.M) == ["ldconfig"]
    rows = [line.split() for line in output("dpkg-deb", "--contents", deb).splitlines()]
    assert {row[0] for row in rows} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--"}
    assert {row[1] for row in rows} == {"root/root"}
    paths = {row[5] for row in rows}
    assert all(path.startswith("./usr/") for path in paths)
    # The loader must never take the simulated driver for NVIDIA's.
    assert {path for path in paths if re.search("libcuda|libnvidia", path)} == {
        "./usr/lib/aliquot/sim/libcuda.so.1",
        "./usr/lib/aliquot/sim/libnvidia-ml.so.1",
    }
    assert {"./usr/share/man/man1/aliquot.1.gz", "./usr/share/doc/aliquot/copyright"} <= paths


def test_the_deb_depends_on_run_time_packages_only(deb):
    depends = output("dpkg-deb", "--field", deb, "Depends")
    names = {each.split()[0] for each in depends.split(",")}
    for stem in ("libc6", "libstdc++", "libcurl", "libssl", "libgrpc++", "libprotobuf"):
        assert any(name.startswith(stem) for name in names), depends
    assert not [name for name in names if name.endswith("-dev") or "nvidia" in name]


def test_the_tarball_says_what_each_program_needs(unpacked):
    stated = (unpacked / "REQUIREMENTS").read_text()
    for name in PROGRAMS:
        dynamic = output("readelf", "-d", unpacked / "bin" / name)
        (line,) = re.findall(rf"^bin/{name}: (.*) \[GLIBC_[\d.]+\]", stated, re.M)
        assert line.split() == re.findall(r"Shared library: \[(.*)\]", dynamic)
        assert "PATH)" not in dynamic
    used = re.findall(r"UND.*GLIBC_2\.(\d+)", output("objdump", "-T", BUILD.library))
    assert re.search(rf"^lib/libaliquot.so: .*\[GLIBC_2\.{max(map(int, used))}\]$", stated, re.M)
    (line,) = re.findall(r"^bin/aliquot: .*", stated, re.M)
    assert set(re.findall(r"(lib[\w+]+)\.so", line)) <= {"libstdc++", "libm", "libgcc_s", "libc"}
