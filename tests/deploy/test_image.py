"""scripts/image.sh. The cluster's tests run its archive in containerd."""

import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile

import pytest
from harness import BUILD, ROOT
from loader.platforms import sysroot


def image(*arguments, build=BUILD.folder, umask=0o022, oldest_glibc="99"):
    """Any glibc will do by default: the library has tests of its own for that."""
    env = {"PATH": os.environ["PATH"], "ALIQUOT_BUILD": str(build)}
    if oldest_glibc:
        env["ALIQUOT_OLDEST_GLIBC"] = oldest_glibc
    command = [ROOT / "scripts/image.sh", *arguments]
    return subprocess.run(command, env=env, umask=umask, capture_output=True, text=True)


def blob(archive, descriptor):
    digest = descriptor["digest"].removeprefix("sha256:")
    content = archive.extractfile(f"blobs/sha256/{digest}").read()
    assert (hashlib.sha256(content).hexdigest(), len(content)) == (digest, descriptor["size"])
    return content


def test_the_archive_is_repeatable_and_any_user_can_run_it(tmp_path):
    first, second = tmp_path / "first one.tar", tmp_path / "second.tar"
    for path, umask in ((first, 0o077), (second, 0o002)):
        done = image(path, "mirror.test:5000/gpu/aliquot:7", umask=umask)
        assert done.returncode == 0, done.stderr
    assert first.read_bytes() == second.read_bytes()

    with tarfile.open(first) as archive:
        (entry,) = json.load(archive.extractfile("index.json"))["manifests"]
        assert entry["annotations"]["io.containerd.image.name"] == "mirror.test:5000/gpu/aliquot:7"
        manifest = json.loads(blob(archive, entry))
        (layer,) = manifest["layers"]
        config = json.loads(blob(archive, manifest["config"]))
        assert config["rootfs"]["diff_ids"] == [layer["digest"]]
        members = tarfile.open(fileobj=io.BytesIO(blob(archive, layer))).getmembers()
    modes = {one.name: one.mode for one in members if not one.issym()}
    assert modes["./opt/aliquot/bin/aliquot-scheduler"] == 0o755
    assert {name for name, mode in modes.items() if mode not in (0o755, 0o644)} == {"./tmp"}


@pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")
@pytest.mark.unsanitized("a program needs /proc to find its stack")
def test_the_programs_run_with_nothing_but_the_images_files(tmp_path):
    assert image("--folder", tmp_path / "root").returncode == 0
    for name in ("aliquot", "kubectl-aliquot", "aliquot-agent", "aliquot-scheduler"):
        command = ["/usr/sbin/chroot", tmp_path / "root", f"/opt/aliquot/bin/{name}", "--version"]
        assert subprocess.check_output(command, env={}, text=True).startswith(f"{name} ")


@pytest.mark.unsanitized("the library is then built for this machine's glibc")
def test_a_library_built_for_glibc_2_17_is_accepted_by_default(tmp_path):
    """It defines newer versions of dlsym, which must not count as needs."""
    sysroot(platform.machine())
    done = image("--folder", tmp_path / "root", oldest_glibc=None)
    assert done.returncode == 0, done.stderr


def test_mistakes_are_named_and_leave_no_archive(tmp_path):
    archive = tmp_path / "image.tar"
    assert "run 'make build'" in image(archive, build=tmp_path).stderr
    assert "REGISTRY/NAME:TAG" in image(archive, 'a/b:"c').stderr
    assert "exists already" in image("--folder", tmp_path).stderr
    assert "needs glibc 2." in image(archive, oldest_glibc="2.2").stderr
    assert not archive.exists()
