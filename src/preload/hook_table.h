// Every hooked entry point, once. The exported symbols, the answers of dlsym and those of
// cuGetProcAddress all derive from these lists; hooks_*.cc define the functions.
// docs/coverage.md gives the reason for each entry point that is not here.
#pragma once

// clang-format off
#define ALIQUOT_TWINS(X, name) X(name) X(name##_ptsz)
#define ALIQUOT_THREE_VERSIONS(X, name) X(name) X(name##_v2) X(name##_v3)

// When one of these runs out of memory it has done nothing, and can be made again once there is room.
#define ALIQUOT_TAKING_HOOKS(X) \
  /* hooks_context.cc, hooks_limit.cc */ \
  X(cuDevicePrimaryCtxRetain) X(cuCtxCreate_v2) X(cuCtxCreate_v3) X(cuCtxCreate_v4) \
  X(cuGreenCtxCreate) X(cuCtxSetLimit) \
  /* hooks_buffer.cc */ \
  X(cuMemAlloc_v2) X(cuMemAllocPitch_v2) X(cuMemAllocManaged) \
  /* hooks_array.cc */ \
  X(cuArrayCreate_v2) X(cuArray3DCreate_v2) X(cuMipmappedArrayCreate) \
  /* hooks_pool.cc, hooks_virtual.cc */ \
  ALIQUOT_TWINS(X, cuMemAllocAsync) ALIQUOT_TWINS(X, cuMemAllocFromPoolAsync) X(cuMemCreate) \
  /* hooks_module.cc */ \
  X(cuModuleLoad) X(cuModuleLoadData) X(cuModuleLoadDataEx) X(cuModuleLoadFatBinary) \
  X(cuModuleGetFunction) X(cuModuleGetGlobal_v2) X(cuLibraryLoadData) X(cuLibraryLoadFromFile) \
  X(cuLibraryGetModule) X(cuLibraryGetGlobal) X(cuLibraryGetManaged) \
  X(cuKernelGetFunction) X(cuFuncLoad) \
  /* hooks_launch.cc */ \
  ALIQUOT_TWINS(X, cuLaunchKernel) ALIQUOT_TWINS(X, cuLaunchKernelEx) \
  ALIQUOT_TWINS(X, cuLaunchCooperativeKernel) X(cuLaunchCooperativeKernelMultiDevice) \
  X(cuLaunch) X(cuLaunchGrid) X(cuLaunchGridAsync) \
  /* hooks_graph.cc */ \
  X(cuGraphInstantiate) X(cuGraphInstantiate_v2) X(cuGraphInstantiateWithFlags) \
  ALIQUOT_TWINS(X, cuGraphInstantiateWithParams) \
  ALIQUOT_TWINS(X, cuGraphUpload) ALIQUOT_TWINS(X, cuGraphLaunch) \
  /* hooks_stream.cc */ \
  X(cuStreamCreate) X(cuStreamCreateWithPriority)

#define ALIQUOT_OTHER_CUDA_HOOKS(X) \
  /* hooks_entry.cc */ \
  X(cuInit) X(cuGetProcAddress) X(cuGetProcAddress_v2) \
  /* hooks_context.cc */ \
  X(cuDevicePrimaryCtxRelease) X(cuDevicePrimaryCtxRelease_v2) \
  X(cuDevicePrimaryCtxReset) X(cuDevicePrimaryCtxReset_v2) \
  X(cuCtxDestroy) X(cuCtxDestroy_v2) X(cuCtxAttach) X(cuCtxDetach) X(cuGreenCtxDestroy) \
  /* hooks_buffer.cc */ \
  X(cuMemFree_v2) ALIQUOT_TWINS(X, cuMemFreeAsync) X(cuMemGetInfo_v2) X(cuDeviceTotalMem_v2) \
  X(cuIpcGetMemHandle) X(cuIpcOpenMemHandle) X(cuIpcOpenMemHandle_v2) \
  /* hooks_array.cc */ \
  X(cuArrayDestroy) X(cuMipmappedArrayDestroy) \
  /* hooks_pool.cc */ \
  X(cuMemPoolCreate) X(cuMemPoolDestroy) X(cuMemPoolTrimTo) \
  X(cuDeviceGetDefaultMemPool) X(cuDeviceGetMemPool) X(cuDeviceSetMemPool) \
  X(cuMemGetDefaultMemPool) X(cuMemGetMemPool) X(cuMemSetMemPool) \
  X(cuCtxSynchronize) X(cuCtxSynchronize_v2) X(cuEventSynchronize) \
  ALIQUOT_TWINS(X, cuStreamSynchronize) \
  /* hooks_virtual.cc */ \
  X(cuMemRelease) X(cuMemRetainAllocationHandle) X(cuMemMap) X(cuMemUnmap) \
  X(cuMemExportToShareableHandle) X(cuMemImportFromShareableHandle) \
  /* hooks_module.cc, hooks_graph.cc */ \
  X(cuModuleUnload) X(cuLibraryUnload) X(cuGraphExecDestroy) X(cuDeviceGraphMemTrim) \
  /* hooks_stream.cc */ \
  ALIQUOT_TWINS(X, cuStreamBeginCapture) ALIQUOT_TWINS(X, cuStreamBeginCapture_v2) \
  ALIQUOT_TWINS(X, cuStreamBeginCaptureToGraph) ALIQUOT_TWINS(X, cuStreamEndCapture) \
  ALIQUOT_TWINS(X, cuStreamBeginCaptureToCig) ALIQUOT_TWINS(X, cuStreamEndCaptureToCig) \
  X(cuStreamDestroy) X(cuStreamDestroy_v2)

#define ALIQUOT_CUDA_HOOKS(X) ALIQUOT_TAKING_HOOKS(X) ALIQUOT_OTHER_CUDA_HOOKS(X)

#define ALIQUOT_NVML_HOOKS(X) \
  /* hooks_nvml_cards.cc */ \
  X(nvmlDeviceGetCount) X(nvmlDeviceGetCount_v2) X(nvmlDeviceGetIndex) \
  X(nvmlDeviceGetHandleByIndex) X(nvmlDeviceGetHandleByIndex_v2) \
  X(nvmlDeviceGetHandleByUUID) X(nvmlDeviceGetHandleByUUIDV) X(nvmlDeviceGetHandleBySerial) \
  X(nvmlDeviceGetHandleByPciBusId) X(nvmlDeviceGetHandleByPciBusId_v2) \
  X(nvmlSystemGetTopologyGpuSet) X(nvmlDeviceGetTopologyNearestGpus) \
  X(nvmlDeviceGetMemoryInfo) X(nvmlDeviceGetMemoryInfo_v2) \
  /* hooks_nvml_processes.cc */ \
  ALIQUOT_THREE_VERSIONS(X, nvmlDeviceGetComputeRunningProcesses) \
  ALIQUOT_THREE_VERSIONS(X, nvmlDeviceGetGraphicsRunningProcesses) \
  ALIQUOT_THREE_VERSIONS(X, nvmlDeviceGetMPSComputeRunningProcesses) \
  X(nvmlDeviceGetRunningProcessDetailList) \
  X(nvmlDeviceGetProcessUtilization) X(nvmlDeviceGetProcessesUtilizationInfo) \
  X(nvmlInternalGetExportTable)
// clang-format on

#ifndef __ASSEMBLER__
#include "driver/cuda_functions.h"
#include "driver/nvml_functions.h"

// A definition with another signature does not compile, and a missing one does not link.
namespace aliquot::preload {
extern "C" {
// What is exported under a CUDA hook's name is its door in gate.S, here door_NAME.
#define ALIQUOT_DECLARE(name) \
  [[gnu::visibility("hidden")]] cuda::signature::name name asm("aliquot_hook_" #name);
ALIQUOT_CUDA_HOOKS(ALIQUOT_DECLARE)
#undef ALIQUOT_DECLARE
#pragma GCC visibility push(default)
#define ALIQUOT_DECLARE(name) cuda::signature::name door_##name asm(#name);
ALIQUOT_CUDA_HOOKS(ALIQUOT_DECLARE)
#undef ALIQUOT_DECLARE
#define ALIQUOT_DECLARE(name) nvml::signature::name name;
ALIQUOT_NVML_HOOKS(ALIQUOT_DECLARE)
#undef ALIQUOT_DECLARE
#pragma GCC visibility pop
}
}  // namespace aliquot::preload
#endif
