// Whether the node's cards have room for what a scheduler has booked. No I/O.
#pragma once

#include "agent/plugin/assignment.h"

namespace aliquot::agent::plugin {

// By a card's UUID, the memory of swappable tenants that cannot be parked now.
using PinnedMiB = std::map<std::string, int64_t>;

// Counts the pods that the kubelet has admitted, by their records where they have any. What it is
// made from must outlive it.
struct Room {
  const Sighting& sighting;
  const std::vector<store::Record>& records;
  const cards::Snapshot& cards;
  const placement::Vendor& vendor;
  PinnedMiB pinned;

  // Throws Refusal unless the cards of all the pod's containers are healthy, and can take it.
  void CheckNew(const NodePod& pod, bool swappable) const;

  // Throws Refusal unless each card of which the pod would need more, with the container at
  // `slices`, is healthy and has that much.
  void CheckResized(const NodePod& pod, const NodePod::Asking& container,
                    const std::vector<placement::Slice>& slices) const;
};

}  // namespace aliquot::agent::plugin
