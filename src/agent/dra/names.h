// What the driver is called in Kubernetes (docs/dra.md).
#pragma once

#include "agent/cards/snapshot.h"
#include "kube/api/path.h"
#include "placement/words.h"

namespace aliquot::agent::dra {

inline constexpr const char* kDriver = "gpu.aliquot.io";
inline constexpr const char* kMemory = "memory";
inline constexpr const char* kCores = "cores";
inline constexpr const char* kGate = "the feature gate DRAConsumableCapacity";

inline constexpr kube::api::Resource kClaims{"resource.k8s.io/v1", "resourceclaims"};
inline constexpr kube::api::Resource kSlices{"resource.k8s.io/v1", "resourceslices"};

// Not by its index, which can pass to another card while a claim has this one.
inline std::string DeviceName(const cards::Card& card) {
  return placement::Lowercase(card.offer.uuid);
}

}  // namespace aliquot::agent::dra
