"""What the library's file needs from a process, and what it adds to one."""

import platform
import re
import subprocess

import pytest
from loader.platforms import hooked_names, library_for, sysroot, unhooked_names

pytestmark = pytest.mark.sim_only


@pytest.fixture(params=sorted({platform.machine(), "aarch64"}))
def processor(request):
    return request.param


def read(processor, *options):
    return subprocess.check_output(
        ["readelf", "--wide", *options, library_for(processor)], text=True
    )


def symbols(processor, option):
    """(address, section, name) of each named symbol."""
    rows = (line.split() for line in read(processor, option).splitlines())
    return [(int(r[1], 16), r[6], r[7]) for r in rows if len(r) > 7 and r[0][:-1].isdigit()]


def test_it_needs_only_glibc(processor):
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", read(processor, "--dynamic")))
    assert needed == {"libc.so.6", "libdl.so.2", "libpthread.so.0"}


def test_it_needs_nothing_newer_than_glibc_2_17(processor):
    sysroot(processor)
    needs = read(processor, "--version-info").partition("Version needs section")[2]
    versions = re.findall(r"Name: (\S+)", needs)
    assert versions
    for version in versions:
        number = re.fullmatch(r"GLIBC_([\d.]+)", version)
        assert number and tuple(map(int, number[1].split("."))) <= (2, 17), version


def test_it_exports_the_drivers_names_and_dlsym_and_nothing_else(processor):
    exported = {
        name
        for _, section, name in symbols(processor, "--dyn-syms")
        if section not in ("UND", "ABS") and not name.startswith(".")
    }
    versions_of_dlsym = {name for name in exported if name.startswith("dlsym@GLIBC_")}
    assert exported - versions_of_dlsym == {*hooked_names(), *unhooked_names(), "dlsym"}


def test_it_has_no_constructor_of_its_own(processor):
    dynamic = read(processor, "--dynamic")
    start = int(re.search(r"\(INIT_ARRAY\)\s+(\w+)", dynamic)[1], 16)
    size = int(re.search(r"\(INIT_ARRAYSZ\)\s+(\d+)", dynamic)[1])
    relocations = re.findall(r"^(\w+) .*_RELATIVE\s+(\w+)$", read(processor, "--relocs"), re.M)
    targets = [int(to, 16) for at, to in relocations if start <= int(at, 16) < start + size]
    assert len(targets) == size // 8
    names = {at: name for at, _, name in symbols(processor, "--syms") if name[0] != "$"}
    # The compiler's own: the second asks whether an Arm processor has atomic instructions.
    assert {names[target] for target in targets} <= {"frame_dummy", "init_have_lse_atomics"}


def test_it_leaves_the_stack_unexecutable(processor):
    assert re.search(r"GNU_STACK .* RW  ", read(processor, "--program-headers"))
