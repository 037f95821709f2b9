// Turns what the scheduler allocated into records, if the node has the room. No I/O.
#pragma once

#include "agent/dra/allocation.h"
#include "agent/dra/division.h"
#include "agent/dra/offer.h"

namespace aliquot::agent::dra {

// The functions throw std::runtime_error, with the reason for the pod's owner.

// One slice for each card that the group's requests have, with their amounts added up. `object` is
// the ResourceClaim.
store::Record RecordOf(const store::Claim& claim, const kube::Value& object, const Group& group,
                       const cards::Snapshot& cards, const plugin::Options& options,
                       const std::string& library);

// `others` are the claims that are prepared.
void CheckRoom(const store::Claim& claim, const std::vector<store::Claim>& others,
               const cards::Snapshot& cards, const Reasons& withheld);

}  // namespace aliquot::agent::dra
