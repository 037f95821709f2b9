// How a card in MIG mode is split, and how it could be, as plain data.
#pragma once

#include "placement/booking.h"
#include "placement/inventory.h"

namespace aliquot::agent::cards {

struct MigProfile {
  std::string name;  // "3g.20gb".
  unsigned id = 0;
  int64_t compute_slices = 0;
  int64_t multiprocessors = 0;
  int64_t memory_mib = 0;
  int64_t most = 0;  // Instances on one card.
  std::vector<placement::Span> placements;
};

// A compute instance, which is what a container is given.
struct MigDevice {
  std::string uuid;     // "MIG-...".
  std::string profile;  // Its GPU instance's, or as in "1c.3g.20gb" if it has a part of that.
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;

  bool operator==(const MigDevice&) const = default;
};

struct GpuInstance {
  placement::Instance place;
  unsigned id = 0;
  int64_t memory_mib = 0;
  std::vector<MigDevice> devices;

  bool operator==(const GpuInstance&) const = default;
};

struct MigLayout {
  std::vector<MigProfile> profiles;
  std::vector<GpuInstance> instances;
};

// The resource under which the mixed strategy offers devices of a profile.
inline std::string MixedResourceOf(std::string profile) {
  std::ranges::replace(profile, '+', '.');
  return "nvidia.com/mig-" + profile;
}

}  // namespace aliquot::agent::cards
