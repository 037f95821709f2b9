"""Our declarations of CUDA and NVML against NVIDIA's headers.

The checks are derived from our own headers, so that a new entry is checked without being named
here. Each becomes a static_assert in a program that includes both sides.
"""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "src"
TYPE_HEADERS = [
    "driver/cuda_types.h",
    "driver/nvml_types.h",
    "driver/nvml_mig_types.h",
    "sim/more_types.h",
]

# What we name differently because NVIDIA's is a macro or a union's padding.
RENAMED = {
    "kArrayLayered": "CUDA_ARRAY3D_LAYERED",
    "kArrayCubemap": "CUDA_ARRAY3D_CUBEMAP",
    "kArraySparse": "CUDA_ARRAY3D_SPARSE",
    "kArrayDeferredMapping": "CUDA_ARRAY3D_DEFERRED_MAPPING",
    "kValueNotAvailable": "static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE)",
    "kUuidBufferSize": "NVML_DEVICE_UUID_V2_BUFFER_SIZE",
    "kMaxNvLinks": "NVML_NVLINK_MAX_LINKS",
    "kXidEvent": "nvmlEventTypeXidCriticalError",
    "kNumaNodeScope": "NVML_AFFINITY_SCOPE_NODE",
    "kResetRequired": "NVML_ERROR_RESET_REQUIRED",
    "kInUse": "NVML_ERROR_IN_USE",
    "kInsufficientResources": "NVML_ERROR_INSUFFICIENT_RESOURCES",
    "kGpuProfileCount": "NVML_GPU_INSTANCE_PROFILE_COUNT",
    "kComputeProfileCount": "NVML_COMPUTE_INSTANCE_PROFILE_COUNT",
    "kSharedEngines": "NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED",
}
OPAQUE_FIELD = re.compile(r"opaque(_\w+)?")

PRELUDE = """
#include <cstddef>
#include <type_traits>
#include "sim/more_functions.h"
namespace ours { using namespace aliquot::cuda; using namespace aliquot::nvml; }
#define __CUDA_API_VERSION_INTERNAL
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <cuda.h>
#include <nvml.h>

// Whether two types are passed and read in the same way.
template <typename Type, bool = std::is_enum_v<Type>> struct Plain { using type = Type; };
template <typename Type> struct Plain<Type, true> : std::underlying_type<Type> {};
template <typename A, typename B, typename PlainA = typename Plain<A>::type,
          typename PlainB = typename Plain<B>::type>
constexpr bool kAlike = sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B> &&
    (!std::is_integral_v<PlainA> || std::is_same_v<PlainA, PlainB>);
"""


@pytest.fixture(scope="module")
def include():
    tools = subprocess.check_output([ROOT / "scripts/setup.sh", "where"], text=True).strip()
    for header in Path(tools).glob("nvidia/targets/*/include/cudaTypedefs.h"):
        if (header.parent / "nvml.h").exists():
            return header.parent
    pytest.skip("NVIDIA's headers are not installed")


def compile_errors(include, code):
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", f"-I{SOURCE}", f"-I{include}"]
    result = subprocess.run(
        [*command, "-xc++", "-"], input=PRELUDE + code, capture_output=True, text=True, check=False
    )
    return result.stderr if result.returncode else ""


def type_headers():
    text = "".join((SOURCE / name).read_text() for name in TYPE_HEADERS)
    return re.sub(r"//.*", "", text)


def functions(*lists):
    """(name, parameters) of each entry of some X-macro lists."""
    code = '#include "sim/more_functions.h"\n#define X(name, parameters) @name parameters\n'
    code += "\n".join(f"{name}(X)" for name in lists)
    expanded = subprocess.check_output(
        ["g++", "-std=c++20", "-E", "-P", f"-I{SOURCE}", "-xc++", "-"], input=code, text=True
    )
    return re.findall(r"@(\w+) (\([^)]*\))", expanded)


def cuda_functions():
    return functions("ALIQUOT_CUDA_FUNCTIONS", "ALIQUOT_MORE_CUDA_FUNCTIONS")


def typedef_of(name, typedefs):
    """cudaTypedefs.h numbers by CUDA release what the library numbers _v2, _v3 and so on."""
    base, number, twin = re.fullmatch(r"(\w+?)(?:_v(\d))?(_pt..)?", name).groups("")
    releases = sorted(map(int, re.findall(rf"\*PFN_{base}_v(\d+)\)", typedefs)))
    index = int(number or 1) - 1
    if index >= len(releases):
        return None
    if not twin:
        return f"PFN_{base}_v{releases[index]}"
    twins = map(int, re.findall(rf"\*PFN_{base}_v(\d+){twin}\)", typedefs))
    return f"PFN_{base}_v{min(each for each in twins if each >= releases[index])}{twin}"


def test_constants(include):
    text = type_headers()
    names = re.findall(r"inline constexpr [\w ]+? (\w+) ?[={]", text)
    for body in re.findall(r"enum[^{;]*\{([^}]*)\}", text):
        names += [item.split()[0] for item in body.split(",") if item.strip()]
    assert {"CUDA_SUCCESS", "NVML_ERROR_UNKNOWN", "NVML_TOPOLOGY_SINGLE", *RENAMED} <= set(names)
    code = "".join(
        f"static_assert(ours::{name} + 0ULL == {RENAMED.get(name, '::' + name)} + 0ULL);\n"
        for name in names
    )
    code += "static_assert(ours::StructVersion<ours::nvmlMemory_v2_t>(2) == nvmlMemory_v2);\n"
    assert compile_errors(include, code) == ""


def test_special_streams(include):
    theirs = (include / "cuda.h").read_text()
    for ours, macro in [("LegacyStream", "LEGACY"), ("PerThreadStream", "PER_THREAD")]:
        value = re.search(rf"{ours}\(\) \{{.*?\((\d+)\);", type_headers())[1]
        assert int(
            re.search(rf"define CU_STREAM_{macro} +\(\(CUstream\)(\w+)", theirs)[1], 0
        ) == int(value)


def test_aliases_and_enumerations(include):
    names = re.findall(r"^(?:using|enum) (\w+) [=:]", type_headers(), re.MULTILINE)
    assert {"CUdeviceptr", "CUresult", "nvmlDevice_t"} <= set(names)
    code = "".join(f"static_assert(kAlike<ours::{name}, ::{name}>);\n" for name in names)
    assert compile_errors(include, code) == ""


def test_structures(include):
    structures = re.findall(r"^struct (\w+) \{(.*?)\};", type_headers(), re.MULTILINE | re.DOTALL)
    assert len(structures) == len(re.findall(r"struct \w+ \{", type_headers())) > 0
    code = ""
    for name, body in structures:
        code += f"static_assert(sizeof(ours::{name}) == sizeof(::{name}));\n"
        for field in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body):
            if OPAQUE_FIELD.fullmatch(field):
                continue
            offsets = f"offsetof(ours::{name}, {field}) == offsetof(::{name}, {field})"
            types = f"decltype(ours::{name}::{field}), decltype(::{name}::{field})"
            code += f"static_assert({offsets} && kAlike<{types}>);\n"
    assert compile_errors(include, code) == ""


# Outside our namespaces, the type names in a parameter list mean NVIDIA's types.
def test_cuda_signatures(include):
    typedefs = (include / "cudaTypedefs.h").read_text()
    entries = cuda_functions()
    assert ("cuStreamQuery_ptsz", "(CUstream)") in entries
    code = "#include <cudaTypedefs.h>\n"
    for name, parameters in entries:
        theirs = typedef_of(name, typedefs)
        code += f'static_assert(std::is_same_v<CUresult(*){parameters}, {theirs}>, "{name}");\n'
    assert compile_errors(include, code) == ""


def test_nvml_signatures(include):
    entries = functions(
        "ALIQUOT_NVML_FUNCTIONS", "ALIQUOT_NVML_MIG_FUNCTIONS", "ALIQUOT_MORE_NVML_FUNCTIONS"
    )
    assert ("nvmlShutdown", "()") in entries
    code = "static_assert(std::is_same_v<const char*(nvmlReturn_t), decltype(nvmlErrorString)>);\n"
    for name, parameters in entries:
        code += f"static_assert(std::is_same_v<nvmlReturn_t{parameters}, decltype(::{name})>);\n"
    assert compile_errors(include, code) == ""


def test_a_wrong_declaration_is_noticed(include):
    code = "static_assert(kAlike<ours::CUdevice, unsigned>);"
    assert "static assertion failed" in compile_errors(include, code)


def test_the_simulator_resolves_by_the_releases_in_cudatypedefs(include):
    typedefs = (include / "cudaTypedefs.h").read_text()
    exports = re.findall(r"(\w+)@(\d+)", (SOURCE / "sim/cuda/exports.txt").read_text())
    known = [(typedef_of(name, typedefs), release) for name, release in exports]
    known = [(typedef, release) for typedef, release in known if typedef]
    assert len(known) >= len([name for name, _ in cuda_functions() if "_pt" not in name])
    assert [typedef for typedef, release in known if not typedef.endswith(f"_v{release}")] == []
