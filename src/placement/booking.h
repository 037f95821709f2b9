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
  std::string kind = {};   // For a Rule that lets only some kinds of pod share a card.
  bool swappable = false;  // Its containers may be parked. It has no MIG instance.
};

// By a card's UUID.
using Charges = std::map<std::string, Load, std::less<>>;

// The most that the pod can still need of each card at one time. Sidecars and regular containers
// add up. Until init is done, each init container counts with the sidecars started before it.
// Each MIG instance counts once, and for the pod's life, since a pod that restarts needs it again.
Charges ChargesOf(const Booking& booking);

// The sum over the cards, which is what quotas count.
Load Total(const Charges& charges);

// By a card's UUID, the most memory that one container can still need. Empty unless it is
// swappable.
using Sizes = std::map<std::string, int64_t, std::less<>>;
Sizes LargestSwappable(const Booking& booking);

// The pod's MIG instances, each once, by their card's UUID.
using Spans = std::set<std::pair<std::string, Span>>;
Spans SpansOf(const Booking& booking);

}  // namespace aliquot::placement
