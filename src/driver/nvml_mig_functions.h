// The NVML functions that administer MIG, in the form of nvml_functions.h. Only the agent calls
// them, so they have a table of their own.
#pragma once

#include "driver/api.h"
#include "driver/nvml_mig_types.h"

// clang-format off
#define ALIQUOT_NVML_MIG_FUNCTIONS(X) \
  X(nvmlDeviceSetMigMode, (nvmlDevice_t, unsigned, nvmlReturn_t*)) \
  X(nvmlDeviceGetGpuInstanceProfileInfoV, (nvmlDevice_t, unsigned, nvmlGpuInstanceProfileInfo_v2_t*)) \
  X(nvmlDeviceGetGpuInstancePossiblePlacements_v2, (nvmlDevice_t, unsigned, nvmlGpuInstancePlacement_t*, unsigned*)) \
  X(nvmlDeviceCreateGpuInstanceWithPlacement, (nvmlDevice_t, unsigned, const nvmlGpuInstancePlacement_t*, nvmlGpuInstance_t*)) \
  X(nvmlDeviceGetGpuInstances, (nvmlDevice_t, unsigned, nvmlGpuInstance_t*, unsigned*)) \
  X(nvmlDeviceGetGpuInstanceById, (nvmlDevice_t, unsigned, nvmlGpuInstance_t*)) \
  X(nvmlGpuInstanceGetInfo, (nvmlGpuInstance_t, nvmlGpuInstanceInfo_t*)) \
  X(nvmlGpuInstanceDestroy, (nvmlGpuInstance_t)) \
  X(nvmlGpuInstanceGetComputeInstanceProfileInfo, (nvmlGpuInstance_t, unsigned, unsigned, nvmlComputeInstanceProfileInfo_t*)) \
  X(nvmlGpuInstanceCreateComputeInstance, (nvmlGpuInstance_t, unsigned, nvmlComputeInstance_t*)) \
  X(nvmlGpuInstanceGetComputeInstances, (nvmlGpuInstance_t, unsigned, nvmlComputeInstance_t*, unsigned*)) \
  X(nvmlComputeInstanceDestroy, (nvmlComputeInstance_t)) \
  X(nvmlDeviceGetMaxMigDeviceCount, (nvmlDevice_t, unsigned*)) \
  X(nvmlDeviceGetMigDeviceHandleByIndex, (nvmlDevice_t, unsigned, nvmlDevice_t*)) \
  X(nvmlDeviceGetGpuInstanceId, (nvmlDevice_t, unsigned*)) \
  X(nvmlDeviceGetComputeInstanceId, (nvmlDevice_t, unsigned*))
// clang-format on

namespace aliquot::nvml::signature {
#define ALIQUOT_SIGNATURE(name, parameters) using name = nvmlReturn_t parameters;
ALIQUOT_NVML_MIG_FUNCTIONS(ALIQUOT_SIGNATURE)
#undef ALIQUOT_SIGNATURE
}  // namespace aliquot::nvml::signature

namespace aliquot::driver {

// As NvmlApi.
struct MigApi {
#define ALIQUOT_MEMBER(name, parameters) \
  nvml::signature::name* name = &Missing<nvml::signature::name>::Call;
  ALIQUOT_NVML_MIG_FUNCTIONS(ALIQUOT_MEMBER)
#undef ALIQUOT_MEMBER

  void Resolve(void* library, SymbolResolver resolver);
};

}  // namespace aliquot::driver
