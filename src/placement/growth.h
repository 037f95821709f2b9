// Whether a running pod can be given other amounts of the cards that it has.
#pragma once

#include "placement/cluster.h"

namespace aliquot::placement {

struct Shortage {
  std::string uuid;  // Empty if a quota is short.
  Reason reason;
};

// `wanted` is the pod's booking in `cluster` with other amounts. Only what grows is tested, so a
// pod can always shrink, even on a card or in a namespace that is over its limit.
std::optional<Shortage> TestGrowth(const Cluster& cluster, const Booking& wanted,
                                   SwapFactor factor);

}  // namespace aliquot::placement
