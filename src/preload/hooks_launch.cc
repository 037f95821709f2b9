// Kernel launches of every kind.
#include "preload/capture.h"
#include "preload/context_memory.h"
#include "preload/hook_table.h"
#include "preload/launch.h"

namespace aliquot::preload {
namespace {

using driver::CudaApi;

// Loads the kernel if it is not loaded yet, as its launch is about to.
size_t LocalBytesPerThread(CUfunction function) {
  int bytes = 0;
  if (Cuda().cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function) !=
          CUDA_SUCCESS &&
      Cuda().cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(function)) == CUDA_SUCCESS) {
    Cuda().cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function);
  }
  return static_cast<size_t>(bytes);
}

// A library's kernel has one handle, but is loaded into each context.
uint64_t KeyIn(const Watch& watch, CUfunction function) {
  return KeyOf(function) ^ KeyOf(watch.owner) << 16U;
}

// A kernel's first launch can load its module, and grow every thread's stack to hold its local
// variables. A launch cannot be undone, so both are settled before it.
template <typename Launch>
[[gnu::noinline]] CUresult LaunchFirstTime(Process& process, const Watch& watch, bool captured,
                                           CUfunction function, Launch launch) {
  Card& card = *watch.card;
  const uint64_t key = KeyIn(watch, function);
  uint64_t stacks = 0;
  {
    const RelaxedCapture relaxed;
    const ContextScope scope(watch.context);
    Growth loading(card.budget);
    const size_t local_bytes = LocalBytesPerThread(function);
    if (!card.code.IsPaidFor(~key) && !card.code.Pay(~key, loading, card.budget)) {
      return card.budget.Refuse("loaded code", loading.bytes());
    }
    stacks = static_cast<uint64_t>(std::max<int64_t>(StackGrowth(card.device, local_bytes), 0));
  }
  Growth growth(card.budget);
  if (!growth.Reserve(stacks)) return card.budget.Refuse("a kernel's local memory", stacks);
  // A captured launch takes its memory when the graph is instantiated, if it ever is.
  if (captured) return launch();
  card.pacer.BeforeNewWork();
  if (const CUresult result = launch()) return result;
  const int64_t counted = process.holdings.Resize(KeyOf(watch.owner), static_cast<int64_t>(stacks));
  growth.MayKeepPromises().Measure(MemoryKind::kContexts, static_cast<uint64_t>(counted));
  card.code.MarkPaid(key);
  return CUDA_SUCCESS;
}

template <typename Launch>
CUresult LaunchKernel(CUfunction function, CUstream stream, Launch launch) {
  const auto checked = [&](Process& process, const Watch& watch, bool captured) {
    if (function == nullptr || watch.card->code.IsPaidFor(KeyIn(watch, function))) return launch();
    return LaunchFirstTime(process, watch, captured, function, launch);
  };
  return Paced(stream, checked, launch);
}

// Null unless there is nothing to do before the launch.
[[gnu::hot, gnu::noinline]] Watch* WatchIfReady(CUfunction function, CUstream stream) {
  Process* process = Process::IfOpen();
  // First, so that its cache misses overlap those on the way to the watch.
  if (process == nullptr || process->tenancy.NeedsAttention()) [[unlikely]]
    return nullptr;
  Watch* watch = process->RecentWatch(stream);
  if (watch == nullptr || !watch->card->pacer.IsOpen()) [[unlikely]]
    return nullptr;
  return watch->card->code.IsRecent(KeyIn(*watch, function)) ? watch : nullptr;
}

template <auto kEntry, typename... Arguments>
[[gnu::noinline]] CUresult LaunchUnready(CUfunction function, CUstream stream,
                                         Arguments... arguments) {
  return LaunchKernel(function, stream, [&] { return (Cuda().*kEntry)(arguments...); });
}

// LaunchKernel for the entry points that frameworks use. Python pushes a hook out of the caches
// between two launches, so its cost is the lines and pages that it touches. Those marked hot lie
// together, and beside their doors.
template <auto kEntry, typename... Arguments>
[[gnu::always_inline]] inline CUresult LaunchOften(CUfunction function, CUstream stream,
                                                   Arguments... arguments) {
  Watch* watch = WatchIfReady(function, stream);
  if (watch == nullptr) [[unlikely]]
    return LaunchUnready<kEntry>(function, stream, arguments...);
  return Launched(*watch, stream, (Cuda().*kEntry)(arguments...));
}

// Takes the cards of a multi-device launch one by one, and makes the launch inside the last.
CUresult LaunchOnEach(CUDA_LAUNCH_PARAMS* all, unsigned count, unsigned flags, unsigned next) {
  if (all == nullptr || next == count || count > kMaxCards) {
    return Cuda().cuLaunchCooperativeKernelMultiDevice(all, count, flags);
  }
  return LaunchKernel(all[next].function, OrLegacy(all[next].hStream),
                      [&] { return LaunchOnEach(all, count, flags, next + 1); });
}

CUstream StreamOf(const CUlaunchConfig* config) {
  return config != nullptr ? config->hStream : nullptr;
}

}  // namespace

[[gnu::hot]] CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                     unsigned grid_z, unsigned block_x, unsigned block_y,
                                     unsigned block_z, unsigned shared, CUstream stream,
                                     void** parameters, void** extra) {
  return LaunchOften<&CudaApi::cuLaunchKernel>(function, OrLegacy(stream), function, grid_x, grid_y,
                                               grid_z, block_x, block_y, block_z, shared, stream,
                                               parameters, extra);
}

[[gnu::hot]] CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned grid_x, unsigned grid_y,
                                          unsigned grid_z, unsigned block_x, unsigned block_y,
                                          unsigned block_z, unsigned shared, CUstream stream,
                                          void** parameters, void** extra) {
  return LaunchOften<&CudaApi::cuLaunchKernel_ptsz>(function, OrPerThread(stream), function, grid_x,
                                                    grid_y, grid_z, block_x, block_y, block_z,
                                                    shared, stream, parameters, extra);
}

[[gnu::hot]] CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function,
                                       void** parameters, void** extra) {
  return LaunchOften<&CudaApi::cuLaunchKernelEx>(function, OrLegacy(StreamOf(config)), config,
                                                 function, parameters, extra);
}

[[gnu::hot]] CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig* config, CUfunction function,
                                            void** parameters, void** extra) {
  return LaunchOften<&CudaApi::cuLaunchKernelEx_ptsz>(function, OrPerThread(StreamOf(config)),
                                                      config, function, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared, CUstream stream,
                                   void** parameters) {
  return LaunchKernel(function, OrLegacy(stream), [&] {
    return Cuda().cuLaunchCooperativeKernel(function, grid_x, grid_y, grid_z, block_x, block_y,
                                            block_z, shared, stream, parameters);
  });
}

CUresult cuLaunchCooperativeKernel_ptsz(CUfunction function, unsigned grid_x, unsigned grid_y,
                                        unsigned grid_z, unsigned block_x, unsigned block_y,
                                        unsigned block_z, unsigned shared, CUstream stream,
                                        void** parameters) {
  return LaunchKernel(function, OrPerThread(stream), [&] {
    return Cuda().cuLaunchCooperativeKernel_ptsz(function, grid_x, grid_y, grid_z, block_x, block_y,
                                                 block_z, shared, stream, parameters);
  });
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS* launches, unsigned count,
                                              unsigned flags) {
  return LaunchOnEach(launches, count, flags, 0);
}

CUresult cuLaunch(CUfunction function) {
  return LaunchKernel(function, LegacyStream(), [&] { return Cuda().cuLaunch(function); });
}

CUresult cuLaunchGrid(CUfunction function, int width, int height) {
  return LaunchKernel(function, LegacyStream(),
                      [&] { return Cuda().cuLaunchGrid(function, width, height); });
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
  return LaunchKernel(function, OrLegacy(stream),
                      [&] { return Cuda().cuLaunchGridAsync(function, width, height, stream); });
}

}  // namespace aliquot::preload
