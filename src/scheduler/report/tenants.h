#pragma once

#include "scheduler/report/mirror.h"

namespace aliquot::report {

// One container's slice of a card.
struct Tenant {
  const BookedPod* pod;
  size_t container;
  const placement::Slice* slice;
};

struct CardLoad {
  const placement::Card* card;
  placement::Load booked = {};       // As placement counts it: init containers at their peak.
  int64_t swappable = 0;             // The MiB of that which swappable pods have.
  std::vector<Tenant> tenants = {};  // By namespace, pod and container.
};

struct NodeLoad {
  const Node* node;
  std::vector<CardLoad> cards = {};
};

// The slices that the pod still holds, which leaves out those of init containers that are done.
std::vector<Tenant> TenantsOf(const BookedPod& pod);

// Every node by name, with what is booked on its cards. It points into `snapshot`.
std::vector<NodeLoad> LoadsOf(const Snapshot& snapshot);

}  // namespace aliquot::report
