#include "agent/cards/meter.h"

#include <algorithm>
#include <vector>

#include "core/clock.h"
#include "driver/card_memory.h"

namespace aliquot::agent::cards {
namespace {

using namespace nvml;
using driver::NvmlApi;

// The driver samples processes between one and six times a second.
constexpr Nanos kVideoWindow = 1500 * kMillisecond;

// `list` fills items and sets their count, or says how many there are. Empty if it fails.
template <typename Item, typename List>
std::vector<Item> Collect(const List& list) {
  constexpr int kAttempts = 4;
  std::vector<Item> items(64);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    auto count = static_cast<unsigned>(items.size());
    const nvmlReturn_t result = list(&count, items.data());
    if (result == NVML_SUCCESS) {
      items.resize(std::min<size_t>(count, items.size()));
      return items;
    }
    if (result != NVML_ERROR_INSUFFICIENT_SIZE) break;
    items.resize(2 * std::max<size_t>(count, items.size()));
  }
  return {};
}

void ReadMemory(const NvmlApi& api, nvmlDevice_t device, CardUsage& usage) {
  if (const auto memory = driver::ReadCardMemory(api, device)) {
    usage.used_bytes = memory->used;
    usage.reserved_bytes = memory->reserved;
  }
}

void ReadGauges(const NvmlApi& api, nvmlDevice_t device, CardUsage& usage) {
  if (nvmlUtilization_t rates = {};
      api.nvmlDeviceGetUtilizationRates(device, &rates) == NVML_SUCCESS) {
    usage.busy_percent = rates.gpu;
    usage.memory_busy_percent = rates.memory;
  }
  unsigned value = 0;
  unsigned period = 0;
  const auto value_if = [&](nvmlReturn_t result) {
    return result == NVML_SUCCESS ? std::optional(value) : std::nullopt;
  };
  usage.encoder_percent = value_if(api.nvmlDeviceGetEncoderUtilization(device, &value, &period));
  usage.decoder_percent = value_if(api.nvmlDeviceGetDecoderUtilization(device, &value, &period));
  usage.celsius = value_if(api.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &value));
  usage.milliwatts = value_if(api.nvmlDeviceGetPowerUsage(device, &value));
}

void ReadVideoOfProcesses(const NvmlApi& api, nvmlDevice_t device, CardUsage& usage) {
  using Sample = nvmlProcessUtilizationSample_t;
  const auto since = static_cast<uint64_t>((Now(CLOCK_REALTIME) - kVideoWindow) / kMicrosecond);
  const std::vector<Sample> samples = Collect<Sample>([&](unsigned* count, Sample* items) {
    return api.nvmlDeviceGetProcessUtilization(device, items, count, since);
  });
  for (auto& [pid, process] : usage.processes) {
    unsigned count = 0;
    for (const Sample& sample : samples) {
      if (sample.pid != pid) continue;
      ++count;
      process.encoder_percent += std::min(sample.encUtil, 100U);
      process.decoder_percent += std::min(sample.decUtil, 100U);
    }
    process.encoder_percent /= std::max(count, 1U);
    process.decoder_percent /= std::max(count, 1U);
  }
}

}  // namespace

std::map<unsigned, uint64_t> ProcessBytes(const NvmlApi& api, nvmlDevice_t device) {
  using Process = nvmlProcessInfo_v2_t;
  const auto newest = [](auto* newer, auto* older) { return driver::Has(newer) ? newer : older; };
  std::map<unsigned, uint64_t> bytes;
  for (auto* list : {newest(api.nvmlDeviceGetComputeRunningProcesses_v3,
                            api.nvmlDeviceGetComputeRunningProcesses_v2),
                     newest(api.nvmlDeviceGetGraphicsRunningProcesses_v3,
                            api.nvmlDeviceGetGraphicsRunningProcesses_v2)}) {
    const auto fill = [&](unsigned* count, Process* items) { return list(device, count, items); };
    // A process that does both is in both lists, with all of its memory.
    for (const Process& process : Collect<Process>(fill)) {
      bytes[process.pid] = process.usedGpuMemory == kValueNotAvailable ? 0 : process.usedGpuMemory;
    }
  }
  return bytes;
}

CardUsage ReadUsage(const NvmlApi& api, nvmlDevice_t device) {
  CardUsage usage;
  ReadMemory(api, device, usage);
  ReadGauges(api, device, usage);
  for (const auto& [pid, bytes] : ProcessBytes(api, device)) usage.processes[pid] = {bytes};
  if (usage.encoder_percent.value_or(0) + usage.decoder_percent.value_or(0) > 0) {
    ReadVideoOfProcesses(api, device, usage);
  }
  return usage;
}

}  // namespace aliquot::agent::cards
