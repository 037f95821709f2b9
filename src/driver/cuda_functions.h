// The CUDA driver functions that Aliquot calls or hooks, as X(exported name, (parameter types)).
// All return CUresult. tests/driver checks each signature against NVIDIA's headers.
#pragma once

#include "driver/cuda_types.h"

// A function and its twin for programs built with a per-thread default stream.
#define ALIQUOT_WITH_TWIN(X, name, parameters) X(name, parameters) X(name##_ptsz, parameters)

// clang-format off
#define ALIQUOT_CUDA_FUNCTIONS(X) \
  X(cuInit, (unsigned)) \
  X(cuDriverGetVersion, (int*)) \
  X(cuGetErrorName, (CUresult, const char**)) \
  X(cuGetErrorString, (CUresult, const char**)) \
  X(cuGetProcAddress, (const char*, void**, int, cuuint64_t)) \
  X(cuGetProcAddress_v2, (const char*, void**, int, cuuint64_t, CUdriverProcAddressQueryResult*)) \
  /* Devices */ \
  X(cuDeviceGet, (CUdevice*, int)) \
  X(cuDeviceGetCount, (int*)) \
  X(cuDeviceGetName, (char*, int, CUdevice)) \
  X(cuDeviceGetUuid, (CUuuid*, CUdevice)) \
  X(cuDeviceGetUuid_v2, (CUuuid*, CUdevice)) \
  X(cuDeviceGetAttribute, (int*, CUdevice_attribute, CUdevice)) \
  X(cuDeviceTotalMem_v2, (size_t*, CUdevice)) \
  /* Contexts */ \
  X(cuDevicePrimaryCtxRetain, (CUcontext*, CUdevice)) \
  X(cuDevicePrimaryCtxRelease, (CUdevice)) \
  X(cuDevicePrimaryCtxRelease_v2, (CUdevice)) \
  X(cuDevicePrimaryCtxReset, (CUdevice)) \
  X(cuDevicePrimaryCtxReset_v2, (CUdevice)) \
  X(cuDevicePrimaryCtxGetState, (CUdevice, unsigned*, int*)) \
  X(cuCtxCreate_v2, (CUcontext*, unsigned, CUdevice)) \
  X(cuCtxCreate_v3, (CUcontext*, CUexecAffinityParam*, int, unsigned, CUdevice)) \
  X(cuCtxCreate_v4, (CUcontext*, CUctxCreateParams*, unsigned, CUdevice)) \
  X(cuCtxDestroy, (CUcontext)) \
  X(cuCtxDestroy_v2, (CUcontext)) \
  X(cuCtxAttach, (CUcontext*, unsigned)) \
  X(cuCtxDetach, (CUcontext)) \
  X(cuCtxGetCurrent, (CUcontext*)) \
  X(cuCtxSetCurrent, (CUcontext)) \
  X(cuCtxPushCurrent_v2, (CUcontext)) \
  X(cuCtxPopCurrent_v2, (CUcontext*)) \
  X(cuCtxGetDevice, (CUdevice*)) \
  X(cuCtxGetLimit, (size_t*, CUlimit)) \
  X(cuCtxSetLimit, (CUlimit, size_t)) \
  X(cuCtxSynchronize, ()) \
  X(cuCtxSynchronize_v2, (CUcontext)) \
  X(cuGreenCtxCreate, (CUgreenCtx*, CUdevResourceDesc, CUdevice, unsigned)) \
  X(cuGreenCtxDestroy, (CUgreenCtx)) \
  X(cuCtxFromGreenCtx, (CUcontext*, CUgreenCtx)) \
  /* Buffers and arrays */ \
  X(cuMemGetInfo_v2, (size_t*, size_t*)) \
  X(cuMemAlloc_v2, (CUdeviceptr*, size_t)) \
  X(cuMemAllocPitch_v2, (CUdeviceptr*, size_t*, size_t, size_t, unsigned)) \
  X(cuMemAllocManaged, (CUdeviceptr*, size_t, unsigned)) \
  X(cuMemFree_v2, (CUdeviceptr)) \
  X(cuIpcGetMemHandle, (CUipcMemHandle*, CUdeviceptr)) \
  X(cuIpcOpenMemHandle, (CUdeviceptr*, CUipcMemHandle, unsigned)) \
  X(cuIpcOpenMemHandle_v2, (CUdeviceptr*, CUipcMemHandle, unsigned)) \
  X(cuArrayCreate_v2, (CUarray*, const CUDA_ARRAY_DESCRIPTOR*)) \
  X(cuArray3DCreate_v2, (CUarray*, const CUDA_ARRAY3D_DESCRIPTOR*)) \
  X(cuArrayDestroy, (CUarray)) \
  X(cuMipmappedArrayCreate, (CUmipmappedArray*, const CUDA_ARRAY3D_DESCRIPTOR*, unsigned)) \
  X(cuMipmappedArrayDestroy, (CUmipmappedArray)) \
  /* Pools */ \
  ALIQUOT_WITH_TWIN(X, cuMemAllocAsync, (CUdeviceptr*, size_t, CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuMemAllocFromPoolAsync, (CUdeviceptr*, size_t, CUmemoryPool, CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuMemFreeAsync, (CUdeviceptr, CUstream)) \
  X(cuMemPoolCreate, (CUmemoryPool*, const CUmemPoolProps*)) \
  X(cuMemPoolDestroy, (CUmemoryPool)) \
  X(cuMemPoolTrimTo, (CUmemoryPool, size_t)) \
  X(cuMemPoolGetAttribute, (CUmemoryPool, CUmemPool_attribute, void*)) \
  X(cuDeviceGetDefaultMemPool, (CUmemoryPool*, CUdevice)) \
  X(cuDeviceGetMemPool, (CUmemoryPool*, CUdevice)) \
  X(cuDeviceSetMemPool, (CUdevice, CUmemoryPool)) \
  X(cuMemGetDefaultMemPool, (CUmemoryPool*, CUmemLocation*, CUmemAllocationType)) \
  X(cuMemGetMemPool, (CUmemoryPool*, CUmemLocation*, CUmemAllocationType)) \
  X(cuMemSetMemPool, (CUmemLocation*, CUmemAllocationType, CUmemoryPool)) \
  /* Virtual memory */ \
  X(cuMemCreate, (CUmemGenericAllocationHandle*, size_t, const CUmemAllocationProp*, unsigned long long)) \
  X(cuMemRelease, (CUmemGenericAllocationHandle)) \
  X(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle*, void*)) \
  X(cuMemMap, (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)) \
  X(cuMemUnmap, (CUdeviceptr, size_t)) \
  X(cuMemExportToShareableHandle, (void*, CUmemGenericAllocationHandle, CUmemAllocationHandleType, unsigned long long)) \
  X(cuMemImportFromShareableHandle, (CUmemGenericAllocationHandle*, void*, CUmemAllocationHandleType)) \
  /* Modules and libraries */ \
  X(cuModuleLoad, (CUmodule*, const char*)) \
  X(cuModuleLoadData, (CUmodule*, const void*)) \
  X(cuModuleLoadDataEx, (CUmodule*, const void*, unsigned, CUjit_option*, void**)) \
  X(cuModuleLoadFatBinary, (CUmodule*, const void*)) \
  X(cuModuleUnload, (CUmodule)) \
  X(cuModuleGetFunction, (CUfunction*, CUmodule, const char*)) \
  X(cuModuleGetGlobal_v2, (CUdeviceptr*, size_t*, CUmodule, const char*)) \
  X(cuLibraryLoadData, (CUlibrary*, const void*, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned)) \
  X(cuLibraryLoadFromFile, (CUlibrary*, const char*, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned)) \
  X(cuLibraryUnload, (CUlibrary)) \
  X(cuLibraryGetModule, (CUmodule*, CUlibrary)) \
  X(cuLibraryGetGlobal, (CUdeviceptr*, size_t*, CUlibrary, const char*)) \
  X(cuLibraryGetManaged, (CUdeviceptr*, size_t*, CUlibrary, const char*)) \
  X(cuKernelGetFunction, (CUfunction*, CUkernel)) \
  X(cuFuncLoad, (CUfunction)) \
  X(cuFuncGetAttribute, (int*, CUfunction_attribute, CUfunction)) \
  /* Streams and events */ \
  X(cuStreamCreate, (CUstream*, unsigned)) \
  X(cuStreamCreateWithPriority, (CUstream*, unsigned, int)) \
  X(cuStreamDestroy, (CUstream)) \
  X(cuStreamDestroy_v2, (CUstream)) \
  X(cuStreamGetCtx, (CUstream, CUcontext*)) \
  X(cuStreamQuery, (CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuStreamSynchronize, (CUstream)) \
  X(cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus*)) \
  ALIQUOT_WITH_TWIN(X, cuStreamBeginCapture, (CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode)) \
  ALIQUOT_WITH_TWIN(X, cuStreamBeginCaptureToGraph, (CUstream, CUgraph, const CUgraphNode*, const CUgraphEdgeData*, size_t, CUstreamCaptureMode)) \
  ALIQUOT_WITH_TWIN(X, cuStreamEndCapture, (CUstream, CUgraph*)) \
  ALIQUOT_WITH_TWIN(X, cuStreamBeginCaptureToCig, (CUstream, CUstreamCigCaptureParams*)) \
  ALIQUOT_WITH_TWIN(X, cuStreamEndCaptureToCig, (CUstream)) \
  X(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode*)) \
  X(cuEventCreate, (CUevent*, unsigned)) \
  X(cuEventDestroy_v2, (CUevent)) \
  X(cuEventRecord, (CUevent, CUstream)) \
  X(cuEventQuery, (CUevent)) \
  X(cuEventElapsedTime, (float*, CUevent, CUevent)) \
  X(cuEventSynchronize, (CUevent)) \
  /* Launches */ \
  ALIQUOT_WITH_TWIN(X, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void**, void**)) \
  ALIQUOT_WITH_TWIN(X, cuLaunchKernelEx, (const CUlaunchConfig*, CUfunction, void**, void**)) \
  ALIQUOT_WITH_TWIN(X, cuLaunchCooperativeKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void**)) \
  X(cuLaunchCooperativeKernelMultiDevice, (CUDA_LAUNCH_PARAMS*, unsigned, unsigned)) \
  X(cuLaunch, (CUfunction)) \
  X(cuLaunchGrid, (CUfunction, int, int)) \
  X(cuLaunchGridAsync, (CUfunction, int, int, CUstream)) \
  /* Graphs */ \
  X(cuGraphInstantiate, (CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t)) \
  X(cuGraphInstantiate_v2, (CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t)) \
  X(cuGraphInstantiateWithFlags, (CUgraphExec*, CUgraph, unsigned long long)) \
  ALIQUOT_WITH_TWIN(X, cuGraphInstantiateWithParams, (CUgraphExec*, CUgraph, CUDA_GRAPH_INSTANTIATE_PARAMS*)) \
  ALIQUOT_WITH_TWIN(X, cuGraphUpload, (CUgraphExec, CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuGraphLaunch, (CUgraphExec, CUstream)) \
  X(cuGraphExecDestroy, (CUgraphExec)) \
  X(cuGraphGetNodes, (CUgraph, CUgraphNode*, size_t*)) \
  X(cuGraphNodeGetType, (CUgraphNode, CUgraphNodeType*)) \
  X(cuGraphChildGraphNodeGetGraph, (CUgraphNode, CUgraph*)) \
  X(cuGraphMemAllocNodeGetParams, (CUgraphNode, CUDA_MEM_ALLOC_NODE_PARAMS*)) \
  X(cuDeviceGetGraphMemAttribute, (CUdevice, CUgraphMem_attribute, void*)) \
  X(cuDeviceGraphMemTrim, (CUdevice)) \
  /* Checkpoints */ \
  X(cuCheckpointProcessGetState, (int, CUprocessState*)) \
  X(cuCheckpointProcessLock, (int, CUcheckpointLockArgs*)) \
  X(cuCheckpointProcessCheckpoint, (int, CUcheckpointCheckpointArgs*)) \
  X(cuCheckpointProcessRestore, (int, CUcheckpointRestoreArgs*)) \
  X(cuCheckpointProcessUnlock, (int, CUcheckpointUnlockArgs*))
// clang-format on

namespace aliquot::cuda {

// signature::cuInit is the type of cuInit, and so on.
namespace signature {
#define ALIQUOT_SIGNATURE(name, parameters) using name = CUresult parameters;
ALIQUOT_CUDA_FUNCTIONS(ALIQUOT_SIGNATURE)
#undef ALIQUOT_SIGNATURE
}  // namespace signature

}  // namespace aliquot::cuda
