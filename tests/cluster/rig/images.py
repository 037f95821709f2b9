"""The images that the nodes need, since they can pull none."""

import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, Build
from harness.kubernetes import tool


def load_tools(cluster):
    cluster.script("image", "workload", BUILD.puppet)
    cluster.script("image", "kube-scheduler", tool("kube-scheduler"))


def load_product(cluster, tag, build=BUILD):
    """As localhost/aliquot:TAG."""
    archive = cluster.folder / "images/aliquot.tar"
    command = [ROOT / "scripts/image.sh", archive, f"localhost/aliquot:{tag}"]
    scratch = {"ALIQUOT_BUILD": str(build.folder), "TMPDIR": str(archive.parent)}
    subprocess.run(command, env=cluster.environment | scratch, check=True)
    cluster.script("load", archive)
    archive.unlink()


def load_product_with_library(cluster, tag, library):
    """The same but for the bytes of the library."""
    with tempfile.TemporaryDirectory(dir=cluster.folder) as folder:
        Path(folder, "libaliquot.so").write_bytes(library)
        Path(folder, "cmake_install.cmake").write_text(f"""
            include("{BUILD.folder}/cmake_install.cmake")
            file(COPY_FILE "{folder}/libaliquot.so" "${{CMAKE_INSTALL_PREFIX}}/lib/libaliquot.so")
        """)
        load_product(cluster, tag, Build(folder))
