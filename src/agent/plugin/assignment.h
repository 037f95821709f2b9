// Whether a container may have what a scheduler assigned to it, and on which terms. No I/O.
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/plugin/candidates.h"
#include "agent/plugin/options.h"
#include "agent/plugin/record.h"

namespace aliquot::agent::plugin {

// An assignment that will not be honoured. The message is for the pod's owner.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What the pod's annotations say. Throws kube::BadInput.
placement::Booking BookingOf(const NodePod& pod, const placement::Vendor& vendor);

// What the pod's annotation gives the container. Throws Refusal if that is nothing usable.
std::vector<placement::Slice> AssignedSlices(const Candidate& candidate,
                                             const placement::Vendor& vendor);

// Throws Refusal unless the cards of all the pod's containers are healthy, and have room for it
// beside the pods that the kubelet has admitted. `records` correct those pods' annotations.
void CheckRoom(const NodePod& pod, const Sighting& sighting, const std::vector<Record>& records,
               const cards::Snapshot& cards, const placement::Vendor& vendor);

// Whether they are MIG instances or devices, which need no library. Throws Refusal if only some
// are.
bool AreIsolated(const std::vector<placement::Slice>& slices, const cards::Snapshot& cards);

// `library` is the installed file, or empty for none.
Record MakeRecord(const Candidate& candidate, std::vector<placement::Slice> slices,
                  const Options& options, const std::string& library);

}  // namespace aliquot::agent::plugin
