// Modules and libraries: loading them, and the look-ups at which the driver loads them lazily.
#include "preload/capture.h"
#include "preload/hook_table.h"
#include "preload/release.h"

namespace aliquot::preload {
namespace {

// Without an identity, a load that seems to take more than this is checked against a second one.
constexpr uint64_t kSurprising = 16 * kMiB;

// How much the whole card's free memory fell during `load`, which may be a neighbour's doing.
template <typename Load>
CUresult LoadWatchingCard(Load load, uint64_t& bytes) {
  const auto free_now = [] {
    const RelaxedCapture relaxed;
    size_t free = 0;
    size_t total = 0;
    Cuda().cuMemGetInfo_v2(&free, &total);
    return free;
  };
  const uint64_t before = free_now();
  const CUresult result = load();
  bytes = Excess(before, free_now());
  return result;
}

template <typename Handle, typename Load>
CUresult LoadAndEstimate(Handle* handle, Load load, CUresult (*unload)(Handle), uint64_t& bytes) {
  CUresult result = LoadWatchingCard(load, bytes);
  if (result != CUDA_SUCCESS || bytes <= kSurprising || AnyCapture()) return result;
  const uint64_t first = bytes;
  unload(*handle);
  result = LoadWatchingCard(load, bytes);
  bytes = std::min(bytes, first);
  return result;
}

template <typename Handle>
CUresult Unload(Handle handle, CUresult (*unload)(Handle)) {
  const CUresult result = FreeMeasured(handle, unload);
  if (Process* process = Process::IfOpen()) {
    process->ForEachCardInUse([](Card& card) { card.code.Forget(); });
  }
  return result;
}

template <typename Handle, typename Load>
CUresult LoadCode(Handle* handle, Load load, CUresult (*unload)(Handle)) {
  Process* process = Process::Limited();
  Card* card = process != nullptr && handle != nullptr ? process->CurrentCard() : nullptr;
  if (card == nullptr) return load();
  process->tenancy.WaitOutPause();
  Growth growth(card->budget);
  uint64_t estimate = 0;
  const CUresult result =
      card->budget.can_measure() ? load() : LoadAndEstimate(handle, load, unload, estimate);
  if (result != CUDA_SUCCESS) return result;
  process->holdings.Add(KeyOf(*handle),
                        process->HoldingHere(*card, MemoryKind::kModules, estimate));
  if (growth.Fits(MemoryKind::kModules, estimate)) return CUDA_SUCCESS;
  Unload(std::exchange(*handle, nullptr), unload);
  return card->budget.Refuse("a module", growth.bytes());
}

// `look_up` makes the driver call, and may load the thing that `found` then names.
template <typename LookUp, typename Found>
CUresult LoadLazily(LookUp look_up, Found found) {
  Process* process = Process::Limited();
  Card* card = process != nullptr ? process->CurrentCard() : nullptr;
  if (card == nullptr) return look_up();
  process->tenancy.WaitOutPause();
  Growth growth(card->budget, Growth::kAnyBaseline);
  if (const CUresult result = look_up()) return result;
  // Launching a kernel can take more than looking it up, so the two have different keys.
  const uint64_t key = ~found();
  if (card->code.IsPaidFor(key) || card->code.Pay(key, growth, card->budget)) return CUDA_SUCCESS;
  return card->budget.Refuse("loaded code", growth.bytes());
}

template <typename Handle>
CUresult FindVariable(CUresult (*find)(CUdeviceptr*, size_t*, Handle, const char*),
                      CUdeviceptr* address, size_t* size, Handle code, const char* name) {
  return LoadLazily([&] { return find(address, size, code, name); },
                    [&] { return KeyOf(code) ^ KeyOf(CurrentContext()) << 16U ^ Hash(name); });
}

}  // namespace

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return LoadCode(
      module, [&] { return Cuda().cuModuleLoad(module, path); }, Cuda().cuModuleUnload);
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return LoadCode(
      module, [&] { return Cuda().cuModuleLoadData(module, image); }, Cuda().cuModuleUnload);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  return LoadCode(
      module, [&] { return Cuda().cuModuleLoadDataEx(module, image, count, options, values); },
      Cuda().cuModuleUnload);
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return LoadCode(
      module, [&] { return Cuda().cuModuleLoadFatBinary(module, image); }, Cuda().cuModuleUnload);
}

CUresult cuModuleUnload(CUmodule module) { return Unload(module, Cuda().cuModuleUnload); }

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option* jit_options,
                           void** jit_values, unsigned jit_count, CUlibraryOption* options,
                           void** values, unsigned count) {
  const auto load = [&] {
    return Cuda().cuLibraryLoadData(library, image, jit_options, jit_values, jit_count, options,
                                    values, count);
  };
  return LoadCode(library, load, Cuda().cuLibraryUnload);
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* jit_options,
                               void** jit_values, unsigned jit_count, CUlibraryOption* options,
                               void** values, unsigned count) {
  const auto load = [&] {
    return Cuda().cuLibraryLoadFromFile(library, path, jit_options, jit_values, jit_count, options,
                                        values, count);
  };
  return LoadCode(library, load, Cuda().cuLibraryUnload);
}

// A library belongs to no context, and may have been loaded on any card since.
CUresult cuLibraryUnload(CUlibrary library) {
  const CUresult result = Unload(library, Cuda().cuLibraryUnload);
  if (Process* process = Process::IfOpen()) {
    process->ForEachCardInUse([](Card& card) {
      Growth(card.budget, Growth::kAnyBaseline).MeasureRelease(MemoryKind::kModules);
    });
  }
  return result;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return LoadLazily([&] { return Cuda().cuModuleGetFunction(function, module, name); },
                    [&] { return KeyOf(*function); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return LoadLazily([&] { return Cuda().cuKernelGetFunction(function, kernel); },
                    [&] { return KeyOf(*function); });
}

CUresult cuFuncLoad(CUfunction function) {
  return LoadLazily([&] { return Cuda().cuFuncLoad(function); }, [&] { return KeyOf(function); });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  return LoadLazily([&] { return Cuda().cuLibraryGetModule(module, library); },
                    [&] { return KeyOf(*module); });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* size, CUmodule module,
                              const char* name) {
  return FindVariable(Cuda().cuModuleGetGlobal_v2, address, size, module, name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, size_t* size, CUlibrary library,
                            const char* name) {
  return FindVariable(Cuda().cuLibraryGetGlobal, address, size, library, name);
}

CUresult cuLibraryGetManaged(CUdeviceptr* address, size_t* size, CUlibrary library,
                             const char* name) {
  return FindVariable(Cuda().cuLibraryGetManaged, address, size, library, name);
}

}  // namespace aliquot::preload
