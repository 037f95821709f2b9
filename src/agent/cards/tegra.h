// The GPU inside a Tegra chip. NVML is missing there or answers little, so CUDA is asked.
#pragma once

#include "agent/cards/survey.h"

namespace aliquot::agent::cards {

bool IsTegra(const DriverPlaces& places);

// CUDA, initialised. That cannot be undone, so the library stays loaded. It makes no context.
class Tegra {
 public:
  // Throws DriverMissing.
  explicit Tegra(const DriverPlaces& places);

  // Throws DriverMissing.
  Survey TakeSurvey() const;

 private:
  driver::CudaApi api_;
};

}  // namespace aliquot::agent::cards
