// Reads a card's gauges and processes.
#pragma once

#include "agent/cards/usage.h"
#include "driver/api.h"

namespace aliquot::agent::cards {

// The memory of each process that computes or draws on the card, by PID.
std::map<unsigned, uint64_t> ProcessBytes(const driver::NvmlApi& api, nvml::nvmlDevice_t device);

CardUsage ReadUsage(const driver::NvmlApi& api, nvml::nvmlDevice_t device);

}  // namespace aliquot::agent::cards
