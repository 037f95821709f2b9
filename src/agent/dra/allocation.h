// What the scheduler wrote into a ResourceClaim for this driver. No I/O.
#pragma once

#include "agent/plugin/options.h"
#include "agent/store/claim.h"

namespace aliquot::agent::dra {

// What a claim's owner may choose beside the amounts.
struct Terms {
  Policy policy = Policy::kBorrow;
  int priority = kDefaultPriority;

  bool operator==(const Terms&) const = default;
};

// The functions take the whole object, and throw std::runtime_error.

// The names of its requests that have a device of this driver.
std::set<std::string> OurRequests(const kube::Value& claim);

// Not empty. All are in the pool of this node.
std::vector<store::Share> SharesOf(const kube::Value& claim, const std::string& node_name);

// From the opaque parameters of its class and its own, and the node's settings.
Terms TermsOf(const kube::Value& claim, const std::string& request, const plugin::Options& options);

}  // namespace aliquot::agent::dra
