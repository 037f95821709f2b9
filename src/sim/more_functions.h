// The functions that the simulated driver models beyond src/driver's lists, in the same form.
// tests/driver checks each signature against NVIDIA's headers.
#pragma once

#include "driver/cuda_functions.h"
#include "driver/nvml_functions.h"
#include "driver/nvml_mig_functions.h"
#include "sim/more_types.h"

// As ALIQUOT_WITH_TWIN, for the functions that take no stream.
#define ALIQUOT_WITH_PTDS_TWIN(X, name, parameters) X(name, parameters) X(name##_ptds, parameters)

// clang-format off
#define ALIQUOT_MORE_CUDA_FUNCTIONS(X) \
  /* Devices and contexts */ \
  X(cuDeviceGetPCIBusId, (char*, int, CUdevice)) \
  X(cuDeviceGetByPCIBusId, (CUdevice*, const char*)) \
  X(cuDeviceCanAccessPeer, (int*, CUdevice, CUdevice)) \
  X(cuDeviceGetP2PAttribute, (int*, CUdevice_P2PAttribute, CUdevice, CUdevice)) \
  X(cuDevicePrimaryCtxSetFlags_v2, (CUdevice, unsigned)) \
  X(cuCtxEnablePeerAccess, (CUcontext, unsigned)) \
  X(cuCtxDisablePeerAccess, (CUcontext)) \
  X(cuCtxGetDevice_v2, (CUdevice*, CUcontext)) \
  X(cuCtxSynchronize_v2, (CUcontext)) \
  X(cuCtxGetStreamPriorityRange, (int*, int*)) \
  X(cuDeviceGetDevResource, (CUdevice, CUdevResource*, CUdevResourceType)) \
  X(cuDevSmResourceSplitByCount, (CUdevResource*, unsigned*, const CUdevResource*, CUdevResource*, unsigned, unsigned)) \
  X(cuDevResourceGenerateDesc, (CUdevResourceDesc*, CUdevResource*, unsigned)) \
  X(cuGreenCtxStreamCreate, (CUstream*, CUgreenCtx, unsigned, int)) \
  /* Memory */ \
  X(cuMemAllocHost_v2, (void**, size_t)) \
  X(cuMemHostAlloc, (void**, size_t, unsigned)) \
  X(cuMemFreeHost, (void*)) \
  X(cuMemHostRegister_v2, (void*, size_t, unsigned)) \
  X(cuMemHostUnregister, (void*)) \
  X(cuMemHostGetDevicePointer_v2, (CUdeviceptr*, void*, unsigned)) \
  X(cuMemGetAddressRange_v2, (CUdeviceptr*, size_t*, CUdeviceptr)) \
  X(cuPointerGetAttribute, (void*, CUpointer_attribute, CUdeviceptr)) \
  X(cuIpcCloseMemHandle, (CUdeviceptr)) \
  X(cuMemPoolSetAttribute, (CUmemoryPool, CUmemPool_attribute, void*)) \
  X(cuMemAddressReserve, (CUdeviceptr*, size_t, size_t, CUdeviceptr, unsigned long long)) \
  X(cuMemAddressFree, (CUdeviceptr, size_t)) \
  X(cuMemSetAccess, (CUdeviceptr, size_t, const CUmemAccessDesc*, size_t)) \
  X(cuMemGetAllocationGranularity, (size_t*, const CUmemAllocationProp*, CUmemAllocationGranularity_flags)) \
  X(cuMemGetAllocationPropertiesFromHandle, (CUmemAllocationProp*, CUmemGenericAllocationHandle)) \
  /* Copies */ \
  ALIQUOT_WITH_PTDS_TWIN(X, cuMemcpyHtoD_v2, (CUdeviceptr, const void*, size_t)) \
  ALIQUOT_WITH_PTDS_TWIN(X, cuMemcpyDtoH_v2, (void*, CUdeviceptr, size_t)) \
  ALIQUOT_WITH_PTDS_TWIN(X, cuMemsetD8_v2, (CUdeviceptr, unsigned char, size_t)) \
  ALIQUOT_WITH_PTDS_TWIN(X, cuMemsetD32_v2, (CUdeviceptr, unsigned, size_t)) \
  ALIQUOT_WITH_TWIN(X, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void*, size_t, CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuMemcpyDtoHAsync_v2, (void*, CUdeviceptr, size_t, CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuMemsetD32Async, (CUdeviceptr, unsigned, size_t, CUstream)) \
  ALIQUOT_WITH_TWIN(X, cuStreamWaitValue32, (CUstream, CUdeviceptr, cuuint32_t, unsigned)) \
  ALIQUOT_WITH_TWIN(X, cuStreamWaitValue32_v2, (CUstream, CUdeviceptr, cuuint32_t, unsigned)) \
  ALIQUOT_WITH_TWIN(X, cuStreamWriteValue32, (CUstream, CUdeviceptr, cuuint32_t, unsigned)) \
  ALIQUOT_WITH_TWIN(X, cuStreamWriteValue32_v2, (CUstream, CUdeviceptr, cuuint32_t, unsigned)) \
  /* Kernels */ \
  X(cuLibraryGetKernel, (CUkernel*, CUlibrary, const char*)) \
  X(cuKernelGetAttribute, (int*, CUfunction_attribute, CUkernel, CUdevice)) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int*, CUfunction, int, size_t)) \
  X(cuFuncSetBlockShape, (CUfunction, int, int, int)) \
  X(cuParamSetSize, (CUfunction, unsigned)) \
  X(cuParamSeti, (CUfunction, int, unsigned)) \
  X(cuParamSetv, (CUfunction, int, void*, unsigned)) \
  /* Streams and events */ \
  ALIQUOT_WITH_TWIN(X, cuStreamGetFlags, (CUstream, unsigned*)) \
  ALIQUOT_WITH_TWIN(X, cuStreamGetDevice, (CUstream, CUdevice*)) \
  ALIQUOT_WITH_TWIN(X, cuStreamWaitEvent, (CUstream, CUevent, unsigned)) \
  X(cuStreamGetCtx_ptsz, (CUstream, CUcontext*)) \
  X(cuStreamQuery_ptsz, (CUstream)) \
  X(cuStreamSynchronize_ptsz, (CUstream)) \
  X(cuStreamIsCapturing_ptsz, (CUstream, CUstreamCaptureStatus*)) \
  X(cuEventRecord_ptsz, (CUevent, CUstream)) \
  X(cuEventDestroy, (CUevent)) \
  X(cuEventSynchronize, (CUevent)) \
  X(cuEventElapsedTime_v2, (float*, CUevent, CUevent)) \
  /* Graphs */ \
  X(cuGraphCreate, (CUgraph*, unsigned)) \
  X(cuGraphClone, (CUgraph*, CUgraph)) \
  X(cuGraphDestroy, (CUgraph)) \
  X(cuGraphAddEmptyNode, (CUgraphNode*, CUgraph, const CUgraphNode*, size_t)) \
  X(cuGraphAddKernelNode, (CUgraphNode*, CUgraph, const CUgraphNode*, size_t, const CUDA_KERNEL_NODE_PARAMS_v1*)) \
  X(cuGraphAddKernelNode_v2, (CUgraphNode*, CUgraph, const CUgraphNode*, size_t, const CUDA_KERNEL_NODE_PARAMS_v2*)) \
  X(cuGraphAddChildGraphNode, (CUgraphNode*, CUgraph, const CUgraphNode*, size_t, CUgraph)) \
  X(cuGraphAddMemAllocNode, (CUgraphNode*, CUgraph, const CUgraphNode*, size_t, CUDA_MEM_ALLOC_NODE_PARAMS*)) \
  X(cuGraphAddMemFreeNode, (CUgraphNode*, CUgraph, const CUgraphNode*, size_t, CUdeviceptr)) \
  X(cuGraphMemFreeNodeGetParams, (CUgraphNode, CUdeviceptr*))

#define ALIQUOT_MORE_NVML_FUNCTIONS(X) \
  X(nvmlInit, ()) \
  X(nvmlInitWithFlags, (unsigned)) \
  X(nvmlSystemGetNVMLVersion, (char*, unsigned)) \
  X(nvmlSystemGetCudaDriverVersion, (int*)) \
  X(nvmlSystemGetCudaDriverVersion_v2, (int*)) \
  X(nvmlDeviceGetSerial, (nvmlDevice_t, char*, unsigned)) \
  X(nvmlDeviceGetCudaComputeCapability, (nvmlDevice_t, int*, int*))
// clang-format on

namespace aliquot::cuda::signature {
#define ALIQUOT_SIGNATURE(name, parameters) using name = CUresult parameters;
ALIQUOT_MORE_CUDA_FUNCTIONS(ALIQUOT_SIGNATURE)
#undef ALIQUOT_SIGNATURE
}  // namespace aliquot::cuda::signature

namespace aliquot::nvml::signature {
#define ALIQUOT_SIGNATURE(name, parameters) using name = nvmlReturn_t parameters;
ALIQUOT_MORE_NVML_FUNCTIONS(ALIQUOT_SIGNATURE)
#undef ALIQUOT_SIGNATURE
using nvmlErrorString = const char*(nvmlReturn_t);

// Only the simulated NVML has this: the most memory that was ever in use on a card.
using aliquotSimPeakMemory = nvmlReturn_t(unsigned index, unsigned long long* bytes);
}  // namespace aliquot::nvml::signature
