// Divides a claim into tenants. No I/O.
//
// A container has one grant, and the kubelet prepares a claim once for all its containers. So the
// requests that a container names become one tenant, which others may share but not overlap.
#pragma once

#include <functional>

#include "agent/dra/claim_pod.h"
#include "agent/store/claim.h"

namespace aliquot::agent::dra {

struct Group {
  Requests requests;
  const ClaimPod* pod = nullptr;                   // One that has the claim.
  const ClaimPod::Container* container = nullptr;  // The first that uses them, if any does.
};

// Our requests in another claim of the same namespace.
using RequestsOfClaim = std::function<Requests(const std::string& name)>;

// The groups point into `pods`. Throws std::runtime_error, naming the container and the remedy.
std::vector<Group> Divide(const store::Claim& claim, const std::vector<ClaimPod>& pods,
                          const RequestsOfClaim& requests_of);

// Has the record name the group's pod and container.
void Label(store::Record& record, const Group& group, const std::string& claim_name);

// Has each tenant whose pod is not among `pods` name one that is, if one uses it.
store::Claim Relabelled(store::Claim claim, const std::vector<ClaimPod>& pods);

// For a pod that joined claims which were prepared already, and so was never checked: how this
// container gets other than it asks for, or nothing.
std::string Misfit(const ClaimPod& pod, const ClaimPod::Container& container,
                   const std::vector<store::Claim>& claims);

}  // namespace aliquot::agent::dra
