// The types and constants that the simulated driver and test programs need beyond src/driver's.
// tests/driver checks each size, offset and value against NVIDIA's headers.
#pragma once

#include "driver/cuda_types.h"
#include "driver/nvml_types.h"

namespace aliquot::cuda {

inline constexpr CUresult CUDA_ERROR_PEER_ACCESS_UNSUPPORTED{217};
inline constexpr CUresult CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED{704};
inline constexpr CUresult CUDA_ERROR_PEER_ACCESS_NOT_ENABLED{705};
inline constexpr CUresult CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE{720};
inline constexpr CUresult CUDA_ERROR_STREAM_CAPTURE_MERGE{902};
inline constexpr CUresult CUDA_ERROR_STREAM_CAPTURE_UNMATCHED{903};
inline constexpr CUresult CUDA_ERROR_STREAM_CAPTURE_UNJOINED{904};
inline constexpr CUresult CUDA_ERROR_STREAM_CAPTURE_ISOLATION{905};

inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK{1};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_WARP_SIZE{10};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS{31};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_PCI_BUS_ID{33};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING{41};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR{75};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR{76};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY{83};
inline constexpr CUdevice_attribute CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH{95};

inline constexpr CUfunction_attribute CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK{0};

inline constexpr CUgraphNodeType CU_GRAPH_NODE_TYPE_MEMCPY{1};
inline constexpr CUgraphNodeType CU_GRAPH_NODE_TYPE_MEMSET{2};
inline constexpr CUgraphNodeType CU_GRAPH_NODE_TYPE_EMPTY{5};
inline constexpr CUgraphNodeType CU_GRAPH_NODE_TYPE_BATCH_MEM_OP{12};

enum : unsigned {
  CU_STREAM_DEFAULT = 0,
  CU_MEM_ATTACH_HOST = 2,
  CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
  CU_GREEN_CTX_DEFAULT_STREAM = 1,
  CU_STREAM_WAIT_VALUE_GEQ = 0,
  CU_STREAM_WAIT_VALUE_EQ = 1,
  CU_STREAM_WAIT_VALUE_AND = 2,
  CU_STREAM_WAIT_VALUE_NOR = 3,
  CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH = 1,
  CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD = 2,
};

enum CUmemAccess_flags : unsigned {
  CU_MEM_ACCESS_FLAGS_PROT_NONE = 0,
  CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
};

enum CUmemAllocationGranularity_flags : unsigned {
  CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
  CU_MEM_ALLOC_GRANULARITY_RECOMMENDED = 1,
};

enum CUdevResourceType : unsigned { CU_DEV_RESOURCE_TYPE_SM = 1 };

enum CUdevice_P2PAttribute : unsigned { CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED = 2 };

enum CUpointer_attribute : unsigned {
  CU_POINTER_ATTRIBUTE_CONTEXT = 1,
  CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
  CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE = 17,
};

struct CUmemAccessDesc {
  CUmemLocation location;
  CUmemAccess_flags flags;
};

struct CUdevSmResource {
  unsigned smCount, minSmPartitionSize, smCoscheduledAlignment, flags;
};

struct CUdevResource {
  CUdevResourceType type;
  unsigned char opaque_before[92];
  CUdevSmResource sm;
  unsigned char opaque_after[24];
  CUdevResource* nextResource;
};

struct CUDA_KERNEL_NODE_PARAMS_v1 {
  CUfunction func;
  unsigned gridDimX, gridDimY, gridDimZ;
  unsigned blockDimX, blockDimY, blockDimZ;
  unsigned sharedMemBytes;
  void** kernelParams;
  void** extra;
};

struct CUDA_KERNEL_NODE_PARAMS_v2 {
  CUfunction func;
  unsigned gridDimX, gridDimY, gridDimZ;
  unsigned blockDimX, blockDimY, blockDimZ;
  unsigned sharedMemBytes;
  void** kernelParams;
  void** extra;
  CUkernel kern;
  CUcontext ctx;
};

}  // namespace aliquot::cuda

namespace aliquot::nvml {

enum : unsigned { NVML_UUID_TYPE_ASCII = 1, NVML_UUID_TYPE_BINARY = 2 };

struct nvmlUUID_t {
  unsigned version, type;
  char value[41];
};

}  // namespace aliquot::nvml
