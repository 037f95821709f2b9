// Choosing the pods to evict from a node so that another fits its cards (docs/preemption.md).
//
// The Fitter alone says whether a set of victims is enough, so every rule of placement holds here
// too. Victims are sought on each set of cards that the pod could use, and the search is complete
// unless a set has very many ways to be cleared. Then it gives the best that it has met.
#pragma once

#include "placement/fit.h"

namespace aliquot::placement {

// A pod that is booked on the node.
struct Occupant {
  enum class Standing : uint8_t {
    kEvictable,  // If its priority is low enough.
    kLeaving,    // Its room will be free anyway.
    kSpared,
  };

  Footprint footprint;
  int64_t priority = 0;
  Standing standing = Standing::kEvictable;
  std::optional<size_t> budget = {};  // The disruption budget that its eviction draws on.
};

// What a set of victims costs. Less is better, and the members count in this order.
struct Toll {
  int64_t highest_priority = std::numeric_limits<int64_t>::min();
  int64_t victims = 0;
  int64_t priorities = 0;  // Their sum.
  int64_t memory = 0;

  Toll With(const Occupant& victim) const;
  auto operator<=>(const Toll&) const = default;
};

struct Clearance {
  std::vector<size_t> victims;  // Positions among the occupants. None could be left out.
  Toll toll;
  std::vector<ContainerSlices> containers;  // What the pod gets once they and the leaving are gone.
};

// Serves one pod for any number of nodes, with a limit on its work over all of them.
class VictimFinder {
 public:
  // `request` must outlive it. `allowance` is what the quotas leave now: no pod is evicted for its
  // share of one. `budgets` has how many evictions each disruption budget allows.
  VictimFinder(const Request& request, int64_t priority, const Allowance& allowance,
               std::vector<int64_t> budgets = {});

  // The cheapest victims on the node, if they cost less than any that it has found before. Of
  // occupants that are alike, the later ones go first.
  std::optional<Clearance> Improve(const NodeState& node, std::span<const Occupant> occupants);

 private:
  class Search;

  const int64_t priority_;
  int64_t cards_wanted_ = 0;
  Fitter fitter_;
  std::vector<int64_t> budgets_;
  std::optional<Toll> best_;
  int64_t steps_left_;
};

}  // namespace aliquot::placement
