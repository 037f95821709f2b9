// Requests that can be read, but that would wait for ever or do not mean what they seem to.
#pragma once

#include "placement/request.h"

namespace aliquot::admission {

// Throws a placement::Refusal if no cluster could run the pod. Returns warnings for its owner.
std::vector<std::string> CheckSense(const placement::Pod& pod, const placement::Request& request,
                                    const placement::Vendor& vendor);

// Warnings of annotations, and of the first resource, that are nearly but not quite ours.
std::vector<std::string> NearMisses(const placement::Pod& pod, const placement::Vendor& vendor);

// Throws a placement::Refusal if the pod alone is over a quota. One that would fit once others
// have ended is admitted, and waits.
void CheckQuotas(const placement::Request& request, const std::vector<placement::Quota>& quotas,
                 const placement::Vendor& vendor);

// The container's limit or request for a resource, or 0.
int64_t AmountOf(const placement::Container& container, std::string_view resource);

// Throws a placement::Refusal if the pod names its node.
void CheckUnbound(const placement::Pod& pod);

}  // namespace aliquot::admission
