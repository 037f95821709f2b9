"""docs/coverage.md against the hook table and NVIDIA's headers.

Every entry point must be hooked, have a row, or match one of the page's harmless families.
"""

import fnmatch
import re
import subprocess

import pytest
from harness import ROOT
from loader.platforms import hooked_names, require, tools, unhooked_names

pytestmark = pytest.mark.sim_only

PAGE = ROOT / "docs/coverage.md"
HOOKED, UNHOOKED, HARMLESS = "Hooked", "Not hooked", "Harmless families"
IN_NO_HEADER = {"nvmlInternalGetExportTable"}
SUFFIX = re.compile(r"(_v\d+)?(_pt(sz|ds))?$")

# No family may wave through a name with one of these words. It needs a row of its own.
SUSPECT = re.compile(
    r"^cu.*(Alloc(?!ation|Node[GS]et)|Create|Launch|Load(?!ing|ed)|Instantiate|BeginCapture|Import)"
    r"|^cu(Module|Library)|^cu.*Get.*Pool$"
    r"|^nvml(?!.*Vgpu).*(Process|Pids|Memory(Info|Usage)|MemSize|Handle|Device(Get)?Count|Gpus)"
)


@pytest.fixture(scope="module")
def headers():
    """cuda.h and nvml.h, with all versions and twins."""
    header = next(tools().glob("nvidia/targets/*/include/nvml.h"), None)
    require(header, "NVIDIA's nvml.h")
    every_version = ["-D__CUDA_API_VERSION_INTERNAL", "-DNVML_NO_UNVERSIONED_FUNC_DEFS"]
    command = ["gcc", "-E", "-P", *every_version, "-include", header.parent / "cuda.h", header]
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def declared(headers):
    return set(re.findall(r"\b((?:cu|nvml)[A-Z]\w*)\s*\(", headers))


def expand(word):
    """a{b,c}d stands for abd and acd."""
    if not (group := re.search(r"\{([^{}]*)\}", word)):
        return [word]
    before, after = word[: group.start()], word[group.end() :]
    return [name for choice in group[1].split(",") for name in expand(before + choice + after)]


def listed(page, heading):
    """The names in the first column of the tables under a heading, in rows that give a reason."""
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \| \S.* \|$", section, re.M)
    return [name for cell in cells for word in re.findall("`(.*?)`", cell) for name in expand(word)]


def faults(page, hooks, declared):
    hooked, rows, families = (listed(page, heading) for heading in (HOOKED, UNHOOKED, HARMLESS))
    named = [*hooked, *rows]

    def is_of(family, name):
        return fnmatch.fnmatchcase(SUFFIX.sub("", name), family) and not SUSPECT.search(name)

    # A new form of a function that needed a hook or a row needs one too.
    stems = {SUFFIX.sub("", name) for name in named}
    harmless = {
        name
        for name in declared
        if SUFFIX.sub("", name) not in stems and any(is_of(family, name) for family in families)
    }
    found = {
        "unexplained": declared - harmless - {*hooks, *rows},
        "hooked but not so listed": set(hooks) - set(hooked),
        "listed as hooked but is not": set(hooked) - set(hooks),
        "listed twice": {name for name in named if named.count(name) > 1},
        "does not exist": set(named) - declared - IN_NO_HEADER,
        "empty family": {f for f in families if not any(is_of(f, name) for name in declared)},
    }
    return {kind: sorted(names) for kind, names in found.items() if names}


def test_the_page_accounts_for_every_entry_point(declared):
    assert faults(PAGE.read_text(), hooked_names(), declared) == {}


@pytest.mark.parametrize(
    "name",
    [
        "cuMemAlloc_v3",
        "cuLaunchKernel_v2_ptsz",
        "cuMemPrefetchAsync_v3",
        "cuMemConjure",
        "cuLibraryGetTable",
        "cuTensorHeapGrow",
        "cuStreamRunKernel",
        "cuGraphRun",
        "cuDeviceGetAndAllocScratch",
        "cuMemcpyAndLaunch",
        "nvmlDeviceGetMemoryInfo_v3",
        "nvmlDeviceGetAllRunningProcesses",
        "nvmlDeviceGetHandleByName",
    ],
)
def test_a_new_entry_point_is_noticed(declared, name):
    assert faults(PAGE.read_text(), hooked_names(), declared | {name}) == {"unexplained": [name]}


def test_a_change_to_the_table_is_noticed(declared):
    hooks = {*hooked_names(), "cuEventQuery"} - {"cuMemCreate"}
    assert faults(PAGE.read_text(), hooks, declared) == {
        "unexplained": ["cuMemCreate"],
        "hooked but not so listed": ["cuEventQuery"],
        "listed as hooked but is not": ["cuMemCreate"],
    }


def test_a_misspelt_row_is_noticed(declared):
    page = PAGE.read_text().replace("`cuMemHostAlloc`", "`cuMemHostAllok`")
    assert faults(page, hooked_names(), declared) == {
        "unexplained": ["cuMemHostAlloc"],
        "does not exist": ["cuMemHostAllok"],
    }


def test_every_cuda_entry_point_has_a_door_that_its_arguments_fit_through(headers):
    functions = dict(re.findall(r"\b(cu[A-Z]\w*)\s*\(([^()]*)\)", headers))
    doors = [*hooked_names(), *unhooked_names()]
    assert len(doors) == len(set(doors)) and len(functions) > 500
    assert set(functions) - set(doors) == set()
    stack_words = re.search(r"GATE_STACK_WORDS (\d+)", (ROOT / "src/preload/gate.h").read_text())
    for name, parameters in functions.items():
        assert parameters.count(",") + 1 <= 6 + int(stack_words[1]), name
        assert len(re.findall(r"\b(float|double) \w", parameters)) <= 4, name
