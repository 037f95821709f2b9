// NVML's MIG calls on one card. Nothing here decides anything.
#pragma once

#include "agent/cards/mig.h"
#include "agent/cards/nvml.h"

namespace aliquot::agent::cards {

// For the driver's thread. Members throw std::runtime_error, naming the step that failed.
class MigCard {
 public:
  MigCard(const Nvml& nvml, const std::string& uuid);

  MigLayout Read() const;

  // Makes a GPU instance, unless that very one exists, and a compute instance that fills it, unless
  // it has one.
  MigDevice Create(const placement::Instance& place) const;

  // False, with nothing changed, if a process uses it.
  bool Destroy(unsigned gpu_instance) const;

  bool HasProcesses() const;

  // The driver may reset the card for this, after which NVML must be opened anew.
  void SetMode(bool mig) const;

 private:
  std::vector<MigProfile> Profiles() const;
  std::vector<MigDevice> Devices() const;
  std::vector<nvml::nvmlComputeInstanceProfileInfo_t> ComputeProfiles(
      nvml::nvmlGpuInstance_t instance) const;
  bool HasProcessesIn(unsigned gpu_instance) const;

  const driver::NvmlApi& api_;
  const driver::MigApi& mig_;
  nvml::nvmlDevice_t device_ = nullptr;
};

}  // namespace aliquot::agent::cards
