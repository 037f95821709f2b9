#pragma once

#include <cstring>

#include "driver/api.h"

namespace aliquot::driver {

// NVML's own search by UUID fails if any card of the machine is faulty, so a failure that may be
// another card's is followed by a look at each card in turn.
inline nvml::nvmlReturn_t FindCard(const NvmlApi& api, const char* uuid,
                                   nvml::nvmlDevice_t& device) {
  using namespace nvml;
  const nvmlReturn_t result = api.nvmlDeviceGetHandleByUUID(uuid, &device);
  unsigned count = 0;
  if (result == NVML_SUCCESS || result == NVML_ERROR_NOT_FOUND ||
      api.nvmlDeviceGetCount_v2(&count) != NVML_SUCCESS) {
    return result;
  }
  for (unsigned index = 0; index < count; ++index) {
    char text[kUuidBufferSize] = {};
    if (api.nvmlDeviceGetHandleByIndex_v2(index, &device) == NVML_SUCCESS &&
        api.nvmlDeviceGetUUID(device, text, sizeof text) == NVML_SUCCESS &&
        strcmp(text, uuid) == 0) {
      return NVML_SUCCESS;
    }
  }
  return result;
}

}  // namespace aliquot::driver
