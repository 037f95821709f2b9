// The annotation that keeps room for a waiting pod while its victims end (docs/preemption.md).
#pragma once

#include "placement/booking.h"
#include "placement/config.h"

namespace aliquot::kube {

inline constexpr const char* kReservationKey = "aliquot.io/preemption";
inline constexpr int kReservationVersion = 1;

struct Reservation {
  std::string node;
  std::vector<placement::ContainerSlices> containers;
};

// Passes over unknown keys. Throws BadInput, also for another version.
Reservation DecodeReservation(std::string_view text, const placement::Pod& pod,
                              const placement::Vendor& vendor);

// `id` tells it from an earlier one of the same room.
std::string EncodeReservation(const Reservation& reservation, const std::string& id);

}  // namespace aliquot::kube
