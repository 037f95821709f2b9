// What a scheduler assigned to a container, and on which terms it gets that. No I/O.
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/plugin/candidates.h"
#include "agent/plugin/options.h"
#include "agent/store/record.h"

namespace aliquot::agent::plugin {

// An assignment that will not be honoured. The message is for the pod's owner.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Null if there is none.
const store::Record* FindRecord(const std::vector<store::Record>& records, const NodePod& pod,
                                const std::string& container);

kube::AmountsByCard AmountsOf(const std::vector<placement::Slice>& slices);

// What the pod's annotations say. Throws kube::BadInput.
placement::Booking BookingOf(const NodePod& pod, const placement::Vendor& vendor);

// The same, but a container that is being resized has its previous amounts until its record has the
// new ones. So a growth that will be refused never costs a pod its admission.
placement::Booking GrantableOf(const NodePod& pod, const std::vector<store::Record>& records,
                               const placement::Vendor& vendor);

// The container's part of that. Throws Refusal if that is nothing usable.
std::vector<placement::Slice> AssignedSlices(const Candidate& candidate,
                                             const std::vector<store::Record>& records,
                                             const placement::Vendor& vendor);

// Whether they are MIG instances or devices, which need no library. Throws Refusal if only some
// are.
bool AreIsolated(const std::vector<placement::Slice>& slices, const cards::Snapshot& cards);

// `library` is the installed file, or empty for none.
store::Record MakeRecord(const Candidate& candidate, std::vector<placement::Slice> slices,
                         const Options& options, const std::string& library);

}  // namespace aliquot::agent::plugin
