// Entry points for primary and created contexts.
#include "sim/cuda/contexts.h"
#include "sim/cuda/streams.h"

namespace aliquot::cuda {

using namespace sim;

namespace {

CUcontext CurrentHandle() {
  const auto& stack = Thread::Current().contexts;
  return stack.empty() ? nullptr : reinterpret_cast<CUcontext>(stack.back());
}

CUcontext OrCurrent(CUcontext handle) { return handle != nullptr ? handle : CurrentHandle(); }

// A primary context may be made current while it is not active.
void Push(const Process& process, CUcontext handle) {
  auto context = process.TryFind<Context>(handle);
  if (!context) context = process.FindContext(handle);
  Thread::Current().contexts.push_back(context->handle);
}

void Destroy(Process& process, const std::shared_ptr<Context>& context) {
  Require(context != process.DeviceAt(context->device).primary && !context->primary,
          CUDA_ERROR_INVALID_CONTEXT);
  Deactivate(process, context);
  process.Destroy(*context);
  if (CurrentHandle() == context->As<CUcontext>()) Thread::Current().contexts.pop_back();
  process.RequireNoFault();
}

}  // namespace

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return Call([&](Process& process) {
    Require(handle != nullptr);
    const auto& primary = process.DeviceAt(device).primary;
    RetainPrimary(process, primary);
    *handle = primary->As<CUcontext>();
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return Call([&](Process& process) { ReleasePrimary(process, process.DeviceAt(device).primary); });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return Call([&](Process& process) {
    Deactivate(process, process.DeviceAt(device).primary);
    process.RequireNoFault();
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return cuDevicePrimaryCtxRelease_v2(device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return cuDevicePrimaryCtxReset_v2(device); }

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return Call([&](Process& process) {
    NotNull(flags) = process.DeviceAt(device).primary_flags;
    NotNull(active) = process.DeviceAt(device).primary->active() ? 1 : 0;
  });
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  return Call([&](Process& process) { process.DeviceAt(device).primary_flags = flags; });
}

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned /*flags*/, CUdevice device) {
  return Call([&](Process& process) {
    Require(handle != nullptr);
    const auto context = std::make_shared<Context>();
    context->device = device;
    context->card = process.DeviceAt(device).card;
    context->references = 1;
    Activate(process, context);
    *handle = process.Register(context)->As<CUcontext>();
    Push(process, *handle);
  });
}

CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam* /*affinities*/, int /*count*/,
                        unsigned flags, CUdevice device) {
  return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams* /*parameters*/, unsigned flags,
                        CUdevice device) {
  return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
  return Call([&](Process& process) {
    Require(handle != nullptr);
    Destroy(process, process.FindContext(handle));
  });
}

CUresult cuCtxDestroy(CUcontext handle) { return cuCtxDestroy_v2(handle); }

CUresult cuCtxAttach(CUcontext* handle, unsigned flags) {
  return Call([&](Process& process) {
    Require(flags == 0);
    const auto context = process.CurrentContext();
    NotNull(handle) = context->As<CUcontext>();
    ++context->references;
  });
}

CUresult cuCtxDetach(CUcontext handle) {
  return Call([&](Process& process) {
    const auto context = process.FindContext(handle);
    Require(handle == CurrentHandle(), CUDA_ERROR_INVALID_CONTEXT);
    if (context->references == 1) return Destroy(process, context);
    --context->references;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return Call([&](Process&) { NotNull(handle) = CurrentHandle(); });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return Call([&](Process& process) {
    auto& stack = Thread::Current().contexts;
    const auto depth = static_cast<ptrdiff_t>(stack.size());
    if (handle != nullptr) Push(process, handle);
    if (depth != 0) stack.erase(stack.begin() + depth - 1);
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  return Call([&](Process& process) { Push(process, handle); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
  return Call([&](Process&) {
    Require(CurrentHandle() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    if (handle != nullptr) *handle = CurrentHandle();
    Thread::Current().contexts.pop_back();
  });
}

// Asking is how a caller learns that its current context is gone, so it never aborts.
CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  return Call([&](Process& process) {
    Require(process.WasIssued(OrCurrent(handle)), CUDA_ERROR_INVALID_CONTEXT);
    NotNull(device) =
        process.Find<Context>(OrCurrent(handle), CUDA_ERROR_CONTEXT_IS_DESTROYED)->device;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxGetLimit(size_t* bytes, CUlimit limit) {
  return Call([&](Process& process) {
    const auto context = process.CurrentContext();
    NotNull(bytes) = limit <= CU_LIMIT_MALLOC_HEAP_SIZE ? context->memory->limits[limit] : 0;
  });
}

CUresult cuCtxSetLimit(CUlimit limit, size_t bytes) {
  return Call([&](Process& process) {
    const auto context = process.CurrentContext();
    if (limit <= CU_LIMIT_MALLOC_HEAP_SIZE) SetLimit(*context->memory, limit, bytes);
  });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  return Call([&](Process& process) {
    const auto context = process.FindContext(OrCurrent(handle));
    for (const auto& stream : context->streams) {
      if (stream->capture) RequireNotCapturing(process, *stream);
    }
    process.Synchronize(AllWork(*context));
    process.RequireNoFault();
  });
}

CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return Call([&](Process&) {
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = 0;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return Call([&](Process& process) {
    const auto context = process.CurrentContext();
    const auto peer = process.FindContext(handle);
    Require(flags == 0);
    Require(peer->card != context->card, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    Require(context->peers.insert(peer->handle).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext handle) {
  return Call([&](Process& process) {
    Require(process.CurrentContext()->peers.erase(process.FindContext(handle)->handle) != 0,
            CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  });
}

}  // namespace aliquot::cuda
