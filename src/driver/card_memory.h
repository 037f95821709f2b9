#pragma once

#include <cstdint>
#include <optional>

#include "driver/api.h"

namespace aliquot::driver {

// A card's memory in bytes. Old drivers do not tell what they reserve, and count it as used.
struct CardMemory {
  uint64_t usable = 0;  // Without what is reserved.
  uint64_t free = 0;
  uint64_t used = 0;
  std::optional<uint64_t> reserved;
};

inline std::optional<CardMemory> ReadCardMemory(const NvmlApi& api, nvml::nvmlDevice_t card) {
  nvml::nvmlMemory_v2_t detailed{};
  detailed.version = nvml::StructVersion<nvml::nvmlMemory_v2_t>(2);
  if (api.nvmlDeviceGetMemoryInfo_v2(card, &detailed) == nvml::NVML_SUCCESS) {
    return CardMemory{.usable = detailed.total - detailed.reserved,
                      .free = detailed.free,
                      .used = detailed.used,
                      .reserved = detailed.reserved};
  }
  nvml::nvmlMemory_t plain{};
  if (api.nvmlDeviceGetMemoryInfo(card, &plain) != nvml::NVML_SUCCESS) return std::nullopt;
  return CardMemory{.usable = plain.total, .free = plain.free, .used = plain.used, .reserved = {}};
}

}  // namespace aliquot::driver
