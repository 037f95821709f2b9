"""A container runtime in small: runtime.py ROOT SPECIFICATION COMMAND...

Run in a mount namespace of its own, it starts the command in this machine's file tree with the
specification's mounts added. No file of the machine is touched. The root is read-only.
With "bare", the root has nothing but those mounts.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

READ_ONLY, REMOUNT, BIND, RECURSIVE = 1, 32, 4096, 16384


def mount(source, target, flags, kind=None):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), None):
        raise OSError(ctypes.get_errno(), f"cannot mount {source} at {target}")


def bind(source, target, flags=0):
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir() if source.is_dir() else target.touch()
    mount(source, target, BIND | flags)


def mirror(folder, copy, targets):
    """Folders that are to get a mount become new ones, with all their other entries mounted."""
    for entry in folder.iterdir():
        if entry in targets:
            continue
        if entry.is_symlink():
            (copy / entry.name).symlink_to(entry.readlink())
        elif any(entry in target.parents for target in targets):
            (copy / entry.name).mkdir()
            mirror(entry, copy / entry.name, targets)
        elif entry.is_dir() or entry.is_file():
            bind(entry, copy / entry.name, RECURSIVE)


def main(root, specification, *command):
    root, specification = Path(root), json.loads(specification)
    mounts = {
        Path(target).parent.resolve() / Path(target).name: mount
        for target, mount in specification["mounts"].items()
    }
    os.umask(0o022)
    mount("root", root, 0, b"tmpfs")
    if specification.get("bare"):
        for link in filter(Path.is_symlink, Path("/").iterdir()):
            (root / link.name).symlink_to(link.readlink())
    else:
        mirror(Path("/"), root, mounts)
    for target, (source, read_only) in sorted(mounts.items()):
        bind(Path(source), root / target.relative_to("/"), RECURSIVE)
        if read_only:
            mount("", root / target.relative_to("/"), REMOUNT | BIND | READ_ONLY)
    mount("", root, REMOUNT | BIND | READ_ONLY)
    os.chroot(root)
    os.chdir("/")
    os.setgid(specification["user"])
    os.setuid(specification["user"])
    os.execve(command[0], command, specification["env"])


if __name__ == "__main__":
    main(*sys.argv[1:])
