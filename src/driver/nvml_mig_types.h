// NVML's types and constants for MIG. tests/driver checks them against nvml.h.
#pragma once

#include "driver/nvml_types.h"

namespace aliquot::nvml {

inline constexpr nvmlReturn_t kResetRequired{16};
inline constexpr nvmlReturn_t kInUse{19};
inline constexpr nvmlReturn_t kInsufficientResources{23};

// Profiles are asked about by a number below these, and otherwise known by the `id` in the answer.
inline constexpr unsigned kGpuProfileCount = 17;
inline constexpr unsigned kComputeProfileCount = 8;
inline constexpr unsigned kSharedEngines = 0;

using nvmlGpuInstance_t = struct nvmlGpuInstance_st*;
using nvmlComputeInstance_t = struct nvmlComputeInstance_st*;

struct nvmlGpuInstancePlacement_t {
  unsigned start, size;
};

struct nvmlGpuInstanceProfileInfo_v2_t {
  unsigned version, id, isP2pSupported, sliceCount, instanceCount, multiprocessorCount;
  unsigned copyEngineCount, decoderCount, encoderCount, jpegCount, ofaCount;
  unsigned long long memorySizeMB;
  char name[96];
};

struct nvmlGpuInstanceInfo_t {
  nvmlDevice_t device;
  unsigned id, profileId;
  nvmlGpuInstancePlacement_t placement;
};

struct nvmlComputeInstanceProfileInfo_t {
  unsigned id, sliceCount, instanceCount, multiprocessorCount;
  unsigned sharedCopyEngineCount, sharedDecoderCount, sharedEncoderCount, sharedJpegCount;
  unsigned sharedOfaCount;
};

}  // namespace aliquot::nvml
