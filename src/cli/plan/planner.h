// Places the pods of a set of manifests, one after another.
#pragma once

#include "cli/plan/manifests.h"
#include "placement/cluster.h"

namespace aliquot::cli::plan {

struct PlannedPod {
  const placement::Pod* pod = nullptr;  // Within the Manifests.
  std::string name;
  bool wants_cards = true;
  bool kept = false;  // It came with its booking.
  std::string node = {};
  std::string reason = {};  // Why it has no cards.

  std::string Id() const { return pod->name_space + "/" + name; }
};

struct Plan {
  std::vector<PlannedPod> pods;
  // By the vendor's word. Bookings are keyed by PlannedPod::Id.
  std::map<std::string, placement::Cluster> clusters;

  // Several only for a pod that HAMi gave cards of several kinds.
  std::vector<const placement::Booking*> BookingsOf(const PlannedPod& pod) const;
};

// Pods that carry a booking go first, then those that name their node, then the rest in order.
Plan MakePlan(const Manifests& manifests, const placement::Config& config);

}  // namespace aliquot::cli::plan
