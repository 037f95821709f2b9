// Which cards the driver offers, and the ResourceSlice that says so (docs/dra.md).
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/plugin/options.h"
#include "agent/plugin/record.h"

namespace aliquot::agent::dra {

// By UUID, words that complete "the card".
using Reasons = std::map<std::string, std::string>;

// The cards that no new claim may have. `records` are the device plugin's.
Reasons CardsToWithhold(const cards::Snapshot& cards, const std::vector<plugin::Record>& records,
                        const plugin::Options& options);

// The `devices` of a ResourceSlice.
kube::Value DevicesOf(const cards::Snapshot& cards, const Reasons& withheld);

}  // namespace aliquot::agent::dra
