// The measured program of calls.py. It times each family of hooked calls as a program reaches it,
// and past every preload, in turns within one process. It prints a line of JSON for each, and then
// for each of the parts from which hooks are made.
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <vector>

#include "core/clock.h"
#include "core/size.h"
#include "libc_dlsym.h"
#include "setup.h"

namespace aliquot::bench {
namespace {

using driver::CudaApi;
using driver::NvmlApi;

constexpr size_t kTurns = 25;
constexpr Nanos kTurnLength = 2 * kMillisecond;

// Fewer than the driver queues, or the card's pace would be measured.
constexpr Nanos kMostCallsInATurn = 400;

struct Driver {
  CudaApi cuda;
  NvmlApi nvml;
};

Driver Resolve(driver::SymbolResolver find) {
  Driver found;
  found.cuda.Resolve(OpenDriver(driver::kCudaLibrary), find);
  found.nvml.Resolve(OpenDriver(driver::kNvmlLibrary), find);
  return found;
}

driver::SymbolResolver DlsymOfLibc() {
  void* found = FindDlsymOfLibc();
  Must(found == nullptr ? 1U : 0U, "dlvsym");
  return reinterpret_cast<driver::SymbolResolver>(found);
}

class Bench {
 public:
  using Call = std::function<unsigned(const Driver&)>;  // Returns 0 if all of its calls succeeded.

  void Time(const char* name, const Call& call) const {
    const auto [of_bare, of_hooked] = Medians(name, call, hooked);
    printf("{\"%s\":%.1f,\"hooked\":%.1f}\n", name, of_bare, of_hooked);
    fflush(stdout);
  }

  void TimeBare(const char* name, const Call& call) const {
    printf("{\"%s\":%.1f}\n", name, Medians(name, call, bare)[0]);
    fflush(stdout);
  }

  const Setup setup;
  const Driver hooked = Resolve(FindAsAProgram);
  const Driver bare = Resolve(DlsymOfLibc());

 private:
  // Nanoseconds for a call, through `bare` and through `other`.
  std::array<double, 2> Medians(const char* name, const Call& call, const Driver& other) const {
    const auto turn = [&](const Driver& through, Nanos count) {
      Must(bare.cuda.cuCtxSynchronize(), "cuCtxSynchronize");
      const Nanos start = Now();
      for (Nanos index = 0; index < count; ++index) Must(call(through), name);
      return static_cast<double>(Now() - start) / static_cast<double>(count);
    };
    turn(other, 2);
    const auto slower = static_cast<Nanos>(std::max(turn(bare, 2), turn(other, 2)));
    const Nanos count = std::clamp<Nanos>(kTurnLength / (slower + 1), 1, kMostCallsInATurn);
    std::array<std::vector<double>, 2> times;
    for (size_t index = 0; index < 2 * kTurns; ++index) {
      const size_t side = (index + 1) / 2 % 2;
      times.at(side).push_back(turn(side == 0 ? bare : other, count));
    }
    for (std::vector<double>& each : times) std::ranges::sort(each);
    return {times[0][kTurns / 2], times[1][kTurns / 2]};
  }
};

nvml::nvmlDevice_t FirstCard(const Bench& bench) {
  nvml::nvmlDevice_t card = nullptr;
  Must(bench.hooked.nvml.nvmlInit_v2(), "nvmlInit");
  Must(bench.bare.nvml.nvmlDeviceGetHandleByIndex_v2(0, &card), "nvmlDeviceGetHandleByIndex");
  return card;
}

void TimeWork(const Bench& bench) {
  const Setup& setup = bench.setup;
  const auto capture = [&](const CudaApi& api, CUgraph& graph) {
    Must(api.cuStreamBeginCapture_v2(setup.stream, CU_STREAM_CAPTURE_MODE_RELAXED), "capture");
    for (int count = 0; count < 10; ++count) Must(setup.Launch(api, 1), "cuLaunchKernel");
    return api.cuStreamEndCapture(setup.stream, &graph);
  };
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  Must(capture(setup.cuda, graph), "cuStreamEndCapture");
  Must(setup.cuda.cuGraphInstantiateWithFlags(&executable, graph, 0), "cuGraphInstantiate");

  bench.Time("launch a kernel", [&](const Driver& d) { return setup.Launch(d.cuda, 1); });
  bench.Time("launch a graph",
             [&](const Driver& d) { return d.cuda.cuGraphLaunch(executable, setup.stream); });
  bench.Time("synchronise an idle stream",
             [&](const Driver& d) { return d.cuda.cuStreamSynchronize(setup.stream); });
  bench.Time("create and destroy a stream", [&](const Driver& d) {
    CUstream stream = nullptr;
    Must(d.cuda.cuStreamCreate(&stream, 1), "cuStreamCreate");
    return d.cuda.cuStreamDestroy_v2(stream);
  });
  bench.Time("instantiate and destroy a graph", [&](const Driver& d) {
    CUgraphExec another = nullptr;
    Must(d.cuda.cuGraphInstantiateWithFlags(&another, graph, 0), "cuGraphInstantiate");
    return d.cuda.cuGraphExecDestroy(another);
  });
  bench.Time("capture ten launches", [&](const Driver& d) { return capture(d.cuda, graph); });
}

void TimeMemory(const Bench& bench) {
  const auto buffer = [](size_t bytes) {
    return [bytes](const Driver& d) {
      CUdeviceptr address = 0;
      Must(d.cuda.cuMemAlloc_v2(&address, bytes), "cuMemAlloc");
      return d.cuda.cuMemFree_v2(address);
    };
  };
  CUstream stream = bench.setup.stream;
  const auto from_pool = [stream](size_t bytes) {
    return [=](const Driver& d) {
      CUdeviceptr address = 0;
      Must(d.cuda.cuMemAllocAsync(&address, bytes, stream), "cuMemAllocAsync");
      return d.cuda.cuMemFreeAsync(address, stream);
    };
  };
  CUdeviceptr kept = 0;
  Must(bench.hooked.cuda.cuMemAlloc_v2(&kept, 512), "cuMemAlloc");
  bench.Time("allocate and free 512 B", buffer(512));
  bench.Time("allocate and free 64 MiB", buffer(64 * kMiB));
  Must(bench.hooked.cuda.cuMemAllocAsync(&kept, 512, stream), "cuMemAllocAsync");
  bench.Time("the same from a pool, 512 B", from_pool(512));
  bench.Time("the same from a pool, 16 MiB", from_pool(16 * kMiB));
  bench.Time("create and release virtual memory", [](const Driver& d) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemGenericAllocationHandle handle = 0;
    Must(d.cuda.cuMemCreate(&handle, 2 * kMiB, &properties, 0), "cuMemCreate");
    return d.cuda.cuMemRelease(handle);
  });
  bench.Time("create and destroy an array", [](const Driver& d) {
    const CUDA_ARRAY_DESCRIPTOR shape = {1024, 1024, CU_AD_FORMAT_FLOAT, 1};
    CUarray array = nullptr;
    Must(d.cuda.cuArrayCreate_v2(&array, &shape), "cuArrayCreate");
    return d.cuda.cuArrayDestroy(array);
  });
  const std::string code = puppet::StandardPtx();
  bench.Time("load and unload a module", [&](const Driver& d) {
    CUmodule module = nullptr;
    Must(d.cuda.cuModuleLoadData(&module, code.c_str()), "cuModuleLoadData");
    return d.cuda.cuModuleUnload(module);
  });
  for (int count = 0; count < 20'000; ++count) {
    Must(bench.hooked.cuda.cuMemAlloc_v2(&kept, 512), "cuMemAlloc");
  }
  bench.Time("allocate and free 512 B beside 20,000", buffer(512));
}

void TimeQueries(const Bench& bench) {
  size_t free = 0;
  size_t total = 0;
  bench.Time("ask for free memory",
             [&](const Driver& d) { return d.cuda.cuMemGetInfo_v2(&free, &total); });
  bench.Time("ask for total memory",
             [&](const Driver& d) { return d.cuda.cuDeviceTotalMem_v2(&total, 0); });
  bench.Time("look up a kernel", [&](const Driver& d) {
    CUfunction function = nullptr;
    return d.cuda.cuModuleGetFunction(&function, bench.setup.module, "work");
  });
  bench.Time("look up an entry point", [&](const Driver& d) {
    void* function = nullptr;
    return d.cuda.cuGetProcAddress_v2("cuMemAlloc", &function, 12000, 0, nullptr);
  });
  nvml::nvmlDevice_t card = FirstCard(bench);
  bench.Time("ask NVML for memory", [&](const Driver& d) {
    nvml::nvmlMemory_t memory{};
    return d.nvml.nvmlDeviceGetMemoryInfo(card, &memory);
  });
}

void TimeParts(const Bench& bench) {
  nvml::nvmlDevice_t card = FirstCard(bench);
  std::array<nvml::nvmlProcessInfo_v2_t, 256> processes = {};
  bench.TimeBare("read NVML's list of processes", [&](const Driver& d) {
    unsigned count = processes.size();
    return d.nvml.nvmlDeviceGetComputeRunningProcesses_v3(card, &count, processes.data());
  });
  CUmemoryPool pool = nullptr;
  Must(bench.bare.cuda.cuDeviceGetMemPool(&pool, 0), "cuDeviceGetMemPool");
  bench.TimeBare("ask a pool its size", [&](const Driver& d) {
    cuuint64_t bytes = 0;
    return d.cuda.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
  });
  bench.TimeBare("ask whether a stream is captured", [&](const Driver& d) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return d.cuda.cuStreamIsCapturing(bench.setup.stream, &status);
  });
  bench.TimeBare("ask for the current card", [](const Driver& d) {
    CUdevice device = 0;
    return d.cuda.cuCtxGetDevice(&device);
  });
  const char* runtime = getenv("ALIQUOT_RUNTIME_DIR");
  Must(runtime == nullptr ? 1U : 0U, "finding ALIQUOT_RUNTIME_DIR");
  bench.TimeBare("stat the runtime directory", [&](const Driver&) {
    struct stat status {};
    return stat(runtime, &status) == 0 ? 0U : 1U;
  });
  bench.TimeBare("read the clock", [](const Driver&) { return Now() > 0 ? 0U : 1U; });
  std::mutex mutex;
  bench.TimeBare("take a lock", [&](const Driver&) {
    const std::scoped_lock lock(mutex);
    return 0U;
  });
}

}  // namespace
}  // namespace aliquot::bench

int main() {
  using namespace aliquot::bench;
  const Bench bench;
  TimeWork(bench);
  TimeQueries(bench);
  TimeMemory(bench);
  TimeParts(bench);
}
