#include "placement/booking.h"

namespace aliquot::placement {

Charges ChargesOf(const Booking& booking) {
  Charges running;
  Charges peak;
  for (const ContainerSlices& container : booking.containers) {
    const bool passing = container.role == Role::kInit;
    if (passing && booking.init_done) continue;
    for (const Slice& slice : container.slices) {
      if (slice.instance) continue;
      Load& load = running[slice.uuid] += Load{1, slice.memory, slice.cores};
      peak[slice.uuid] = Max(peak[slice.uuid], load);
    }
    if (!passing) continue;
    for (const Slice& slice : container.slices) {
      if (!slice.instance) running[slice.uuid] -= Load{1, slice.memory, slice.cores};
    }
  }
  Spans counted;
  for (const ContainerSlices& container : booking.containers) {
    for (const Slice& slice : container.slices) {
      if (slice.instance && counted.emplace(slice.uuid, slice.instance->span).second) {
        peak[slice.uuid] += Load{1, slice.memory, slice.cores};
      }
    }
  }
  return peak;
}

Load Total(const Charges& charges) {
  Load total;
  for (const auto& [uuid, load] : charges) total += load;
  return total;
}

Sizes LargestSwappable(const Booking& booking) {
  Sizes largest;
  if (!booking.swappable) return largest;
  for (const ContainerSlices& container : booking.containers) {
    if (container.role == Role::kInit && booking.init_done) continue;
    for (const Slice& slice : container.slices) {
      int64_t& most = largest[slice.uuid];
      most = std::max(most, slice.memory);
    }
  }
  return largest;
}

Spans SpansOf(const Booking& booking) {
  Spans spans;
  for (const ContainerSlices& container : booking.containers) {
    for (const Slice& slice : container.slices) {
      if (slice.instance) spans.emplace(slice.uuid, slice.instance->span);
    }
  }
  return spans;
}

}  // namespace aliquot::placement
