// Which cards the driver offers, and the ResourceSlice that says so (docs/dra.md).
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/plugin/node.h"
#include "agent/store/claim.h"

namespace aliquot::agent::dra {

// By UUID, words that complete "the card".
using Reasons = std::map<std::string, std::string>;

// The cards that no new claim may have. `records` are the device plugin's.
Reasons CardsToWithhold(const cards::Snapshot& cards, const std::vector<store::Record>& records,
                        const plugin::Node& node);

// The `devices` of a ResourceSlice, with the card that `claims` leave the most room first. The
// scheduler takes the first that fits, so claims spread. And that of Kubernetes 1.34 places a claim
// on any card only if it would fit on the first.
kube::Value DevicesOf(const cards::Snapshot& cards, const Reasons& withheld,
                      const std::vector<store::Claim>& claims);

}  // namespace aliquot::agent::dra
