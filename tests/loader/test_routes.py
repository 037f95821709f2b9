"""Every route to a driver function leads to its hook, and leaves other functions alone."""

import re
from collections import defaultdict

import pytest
from loader.platforms import (
    LIBRARY,
    LIMITED,
    NO_ERROR,
    OWN_ERROR,
    everywhere,
    hooked_names,
    on,
    unhooked_names,
)

BY_NAME = ["linked", "handle", "default", "next", "self"]
VERSIONS = [11030, 11040, 11080, 12000, 12020, 12050, 12080, 13000]
DEFAULT_STREAM_FLAGS = [0, 1, 2]
UNHOOKED = ["cuCtxSetCurrent", "cuStreamQuery", "cuDriverGetVersion", "nvmlDeviceGetName"]
# Near misses of hooked names, and functions with twins and versions that are not hooked.
OTHERS = ["cuMemAllocHost", "cuLaunchHostFunc", "cuMemcpyHtoD", "cuMemAllo", "cuInitial", "cu"]


def hooks_by_place(host):
    """The hooked names that the bare driver has at each of its addresses."""
    names = defaultdict(set)
    queries = [("handle", name) for name in hooked_names()]
    for (_, name), place in host.find(queries, preload=[]).items():
        if place.file != "-":
            names[place.file, place.offset].add(name)
    return names


def check_answers(host, queries, **options):
    """Compares each answer with the bare driver's. Returns the hooks that were given."""
    hooks = hooks_by_place(host)
    bare = host.find(queries, preload=[], **options)
    reached, wrong = set(), {}
    for query, place in host.find(queries, **options).items():
        if names := hooks.get((bare[query].file, bare[query].offset)):
            reached |= names
            right = place.file == LIBRARY and place.symbol in names
            right &= place.status == bare[query].status
        elif query[0] == "linked" and query[1] in unhooked_names() and bare[query].file != "-":
            right = (place.file, place.symbol) == (LIBRARY, query[1])
        elif query[0] == "next" and query[1] in unhooked_names() and bare[query].file == "-":
            right = (place.file, place.status) == (
                "-",
                OWN_ERROR,
            )  # Old releases of glibc set none.
        else:
            right = place == bare[query]
        if not right:
            wrong[query] = (bare[query], place)
    assert wrong == {}
    return reached


def hooks_of_driver(host):
    names = set().union(*hooks_by_place(host).values())
    assert {"cuMemAlloc_v2", "cuLaunchKernel_ptsz", "nvmlDeviceGetMemoryInfo_v2"} <= names
    return names


@everywhere
@pytest.mark.parametrize("route", BY_NAME)
def test_a_name_gives_its_hook(host, route):
    known = hooks_of_driver(host)
    # The loader binds a reference to our hook even if the driver lacks the function.
    names = sorted(known) if route == "linked" else hooked_names()
    queries = [(route, name) for name in [*names, *UNHOOKED, *OTHERS]]
    assert check_answers(host, queries, program="linked_probe") == known


@on("stand_in")
def test_the_stand_in_has_every_hooked_function(host):
    assert hooks_of_driver(host) == set(hooked_names())


@everywhere
@pytest.mark.parametrize("way", ["proc", "proc2", "nested"])
def test_the_resolver_gives_the_hook_of_the_form_that_the_driver_chose(host, way):
    stems = {name.split("_")[0] for name in hooked_names() if name.startswith("cu")}
    queries = [
        (f"{way}:{version}:{flags}", name)
        for version in VERSIONS
        for flags in DEFAULT_STREAM_FLAGS
        for name in [*sorted(stems), *UNHOOKED[:-1], *OTHERS, "cuMemAlloc_v2"]
    ]
    reached = check_answers(host, queries)
    assert {"cuGetProcAddress", "cuGetProcAddress_v2", "cuLaunchKernel_ptsz"} <= reached
    assert {"cuInit", "cuMemAlloc_v2", "cuLaunchKernel", "cuStreamBeginCapture_v2_ptsz"} <= reached


@everywhere
@pytest.mark.parametrize(
    "route",
    [
        *BY_NAME,
        "proc:11030:0",
        "proc2:12000:1",
        "proc2:13000:2",
        "nested:11080:0",
        "nested:13000:0",
    ],
)
def test_the_limit_holds(host, route):
    program = "linked_probe" if route in BY_NAME and route != "handle" else "probe"
    assert host.run(f"allocate {route}", program=program) == [LIMITED]


@everywhere
def test_the_same_requests_succeed_without_the_library(host):
    assert host.run("allocate handle", preload=[])[0].startswith("0 0 ")


@everywhere
@pytest.mark.parametrize("route", ["linked", "handle", "default", "proc2:12000:0"])
def test_the_limit_holds_in_a_plugin_that_brings_the_driver(host, route):
    assert host.run("plugin local", f"allocate {route}") == [LIMITED]


@everywhere
def test_a_search_starts_from_the_library_that_asks(host):
    queries = [
        ("next", "InPluginAndDependency"),
        ("default", "InPluginAndDependency"),
        ("default", "OnlyInDependency"),
        ("default", "cuDriverGetVersion"),
        ("default", "NowhereAtAll"),
    ]
    found = host.find(queries, first=["plugin local"])
    assert found == host.find(queries, first=["plugin local"], preload=[])
    assert [re.sub(r"\.so.*", "", place.file) for place in found.values()] == [
        "libdependency",
        "libplugin",
        "libdependency",
        "libcuda",
        "-",
    ]
    assert [place.status for place in found.values()] == [NO_ERROR] * 4 + [OWN_ERROR]


@everywhere
def test_the_program_does_not_see_into_its_plugin(host):
    (place,) = host.find([("default", "OnlyInDependency")]).values()
    assert (place.file, place.status) == ("-", OWN_ERROR)


@on("stand_in", "aarch64")
def test_a_newer_drivers_own_functions_pass_through(host):
    commands = [f"call {route} cuFutureFunction" for route in ("handle", "proc2:99000:0")]
    assert host.run(*commands, "allocate handle") == ["98", "98", LIMITED]


@on("stand_in", "aarch64")
def test_an_unknown_form_of_a_hooked_function_works_and_is_reported_once(host):
    result = host.start(*["call proc2:99000:0 cuMemAlloc"] * 2).finish()
    assert (result.returncode, result.stdout) == (0, "99\n99\n")
    (line,) = result.stderr.splitlines()
    assert "cuMemAlloc" in line and "not limited" in line


@on("stand_in")
@pytest.mark.parametrize(
    ("file", "name"), [("libcuda.so", "cuMemAlloc_v2"), ("libnvidia-ml.so", "nvmlDeviceGetCount")]
)
def test_a_hooked_name_in_a_second_driver_is_reported(host, machine, file, name):
    second = machine.folder / f"{file}.999"
    second.write_bytes((host.folder / f"{file}.1").read_bytes())
    result = host.start(f"find file:{second} {name}", program="linked_probe").finish()
    assert result.stdout.startswith(f"{second.name} {name} ")
    assert name in result.stderr and "not limited" in result.stderr


@on("stand_in", "old_glibc", "aarch64")
def test_the_sampler_runs(host):
    """The stand-in's work ends only when another thread has asked about it."""
    env = {"CUDA_DEVICE_SM_LIMIT": 30}
    allocated, launched, state = host.run("allocate handle", "launch", "state", env=env)
    assert (allocated, launched) == (LIMITED, "0")
    assert "threads=1 " not in state


@on("old_glibc", "aarch64")
def test_these_platforms_really_have_the_old_libc(host):
    process = host.start("find default gnu_get_libc_version", "wait")
    process.read_line()
    with open(f"/proc/{process.pid}/maps") as maps:
        files = {line.split("/")[-1].strip() for line in maps}
    assert {"ld-2.17.so", "libc-2.17.so", LIBRARY} <= files
