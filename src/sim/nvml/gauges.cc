// How hard a card works, and how well it is.
#include "sim/nvml/library.h"

namespace aliquot::nvml {

using namespace sim;

namespace {

nvmlReturn_t ReadVideo(nvmlDevice_t device, unsigned CardConditions::*engine, unsigned* percent,
                       unsigned* period) {
  return WithQuery(Query::kVideo, device, {percent, period}, [&](Library& library, unsigned card) {
    *percent = library.conditions.cards[card].*engine;
    *period = kUsagePeriod / kMicrosecond;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t FollowLoad(nvmlDevice_t device, unsigned idle, unsigned busy, unsigned* value) {
  return WithCard(device, {value}, [&](Library& library, unsigned card) {
    *value = idle + (busy - idle) * library.machine->LastUsage(card).percent / 100;
    return NVML_SUCCESS;
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  return WithCard(device, {rates}, [&](Library& library, unsigned card) {
    *rates = {library.machine->LastUsage(card).percent, 0};
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned* percent,
                                             unsigned* period) {
  return ReadVideo(device, &CardConditions::encoder_percent, percent, period);
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned* percent,
                                             unsigned* period) {
  return ReadVideo(device, &CardConditions::decoder_percent, percent, period);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned* celsius) {
  if (sensor != NVML_TEMPERATURE_GPU) return NVML_ERROR_INVALID_ARGUMENT;
  return FollowLoad(device, 30, 70, celsius);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return FollowLoad(device, 75'000, 700'000, milliwatts);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* corrected,
                                       unsigned* uncorrected, unsigned* pending, unsigned* failed) {
  return WithCard(device, {corrected, uncorrected, pending, failed},
                  [&](Library& library, unsigned card) {
                    if (library.machine->IsSplit(card)) return NVML_ERROR_NOT_SUPPORTED;
                    *corrected = *uncorrected = *pending = 0;
                    *failed = library.conditions.cards[card].remap_failed ? 1 : 0;
                    return NVML_SUCCESS;
                  });
}

}  // namespace aliquot::nvml
