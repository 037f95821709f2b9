#include "sim/cuda/kernels.h"

#include <cstring>

#include "sim/cuda/contents.h"

namespace aliquot::sim {
namespace {

constexpr Nanos kShortestKernel = 2 * kMicrosecond;
constexpr double kLongestKernel = 1e15;

// An H200 runs `work` at this many rounds, summed over threads, each nanosecond. Fewer threads
// than fill it finish no sooner.
constexpr double kRoundsPerNanosecond = 33e3;
constexpr uint64_t kThreadsThatFillTheCard = kMultiprocessors * 128;

// The kernels that mean something take an address, and `work` a count after it.
template <typename Value>
Value Parameter(const CUDA_KERNEL_NODE_PARAMS_v1& launch, size_t index) {
  constexpr uintptr_t kBufferPointerKey = 1;
  const void* source = launch.kernelParams != nullptr ? launch.kernelParams[index] : nullptr;
  for (void** option = launch.extra; option != nullptr && *option != nullptr; option += 2) {
    if (reinterpret_cast<uintptr_t>(*option) == kBufferPointerKey && option[1] != nullptr) {
      source = static_cast<const char*>(option[1]) + index * sizeof(CUdeviceptr);
    }
  }
  Value value = 0;
  memcpy(&value, &NotNull(static_cast<const char*>(source)), sizeof value);
  return value;
}

uint64_t Product(unsigned x, unsigned y, unsigned z) { return CappedProduct(uint64_t{x} * y, z); }

}  // namespace

Command KernelCommand(Process& process, const std::shared_ptr<Context>& context,
                      const CUDA_KERNEL_NODE_PARAMS_v1& launch) {
  const uint64_t block = Product(launch.blockDimX, launch.blockDimY, launch.blockDimZ);
  const uint64_t threads =
      CappedProduct(Product(launch.gridDimX, launch.gridDimY, launch.gridDimZ), block);
  auto function = FindFunction(process, launch.func, context);
  Require(function->context->memory == context->memory, CUDA_ERROR_INVALID_HANDLE);
  Require(threads != 0 && block <= kThreadsPerBlock);

  const PtxEntry& entry = function->entry;
  Work work = {.duration = kShortestKernel};
  if (entry.name == "work" && entry.parameters >= 2) {
    const double rounds = static_cast<double>(std::max(threads, kThreadsThatFillTheCard)) *
                          Parameter<uint32_t>(launch, 1);
    work.duration = std::max(
        work.duration, static_cast<Nanos>(std::min(rounds / kRoundsPerNanosecond, kLongestKernel)));
  } else if (entry.name == "wait_flag" && entry.parameters >= 1) {
    work.spins = true;
    work.until = [&process, flag = Parameter<CUdeviceptr>(launch, 0)] {
      return ReadWord(process, flag) != 0U;
    };
  } else if (entry.name == "set_flag" && entry.parameters >= 1) {
    work.effect = [&process, flag = Parameter<CUdeviceptr>(launch, 0)] {
      if (flag == 0) return process.engine->Fail();
      FillContents(process, flag, 1, sizeof(uint32_t));
    };
  }
  return {CU_GRAPH_NODE_TYPE_KERNEL, std::move(work), std::move(function)};
}

}  // namespace aliquot::sim
