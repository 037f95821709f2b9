// What the driver reads of a pod on its node.
#pragma once

#include <map>
#include <set>

#include "kube/value.h"

namespace aliquot::agent::dra {

using Requests = std::set<std::string>;

struct ClaimPod {
  struct Container {
    std::string name;
    bool init = false;                     // An init container that is no sidecar.
    std::map<std::string, Requests> uses;  // By a ResourceClaim's name. "" stands for all.
    std::vector<std::string> mount_paths;

    // Those among that claim's `requests` whose devices it gets.
    Requests Uses(const std::string& claim, const Requests& requests) const;

    bool operator==(const Container&) const = default;
  };

  std::string name_space;
  std::string name;
  std::string uid;
  std::set<std::string> claims;       // The names of its ResourceClaims, used or not.
  std::vector<Container> containers;  // Init containers last.

  bool Has(const std::string& claim_namespace, const std::string& claim) const {
    return name_space == claim_namespace && claims.contains(claim);
  }

  bool operator==(const ClaimPod&) const = default;
};

// Throws kube::BadInput.
ClaimPod DecodeClaimPod(const kube::Value& object);

}  // namespace aliquot::agent::dra
