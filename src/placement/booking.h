// What a placed pod was given, and what that costs each card.
#pragma once

#include <set>

#include "placement/pod.h"

namespace aliquot::placement {

// A MIG instance, which the node's agent makes when the pod arrives.
struct Instance {
  std::string profile;
  Span span;

  bool operator==(const Instance&) const = default;
};

// One container's part of one card.
struct Slice {
  std::string uuid;
  std::string vendor;
  int64_t memory = 0;
  int64_t cores = 0;
  std::optional<Instance> instance = {};  // Containers that never run together may have the same.

  bool operator==(const Slice&) const = default;
};

struct ContainerSlices {
  Role role = Role::kRegular;
  std::vector<Slice> slices;

  bool operator==(const ContainerSlices&) const = default;
};

struct Booking {
  std::string uid;
  std::string name_space;
  PodTraits traits;
  std::string node;
  std::vector<ContainerSlices> containers;  // One for each of the pod's, in the same order.
  bool init_done = false;
  std::string kind = {};  // For a Rule that lets only some kinds of pod share a card.
};

// By a card's UUID.
using Charges = std::map<std::string, Load, std::less<>>;

// The most that the pod can still need of each card at one time. Sidecars and regular containers
// add up. Until init is done, each init container counts with the sidecars started before it.
// Each MIG instance counts once, and for the pod's life, since a pod that restarts needs it again.
Charges ChargesOf(const Booking& booking);

// The pod's MIG instances, each once, by their card's UUID.
using Spans = std::set<std::pair<std::string, Span>>;
Spans SpansOf(const Booking& booking);

}  // namespace aliquot::placement
