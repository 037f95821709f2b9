// The devices that the kubelet counts. Each card is offered as one replica for each container that
// it may hold. Which replicas a container gets does not decide its cards. No I/O.
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/kubelet/messages.h"
#include "placement/booking.h"

namespace aliquot::agent::plugin {

// Named UUID-NUMBER, or UUID for a static MIG device. There are fewer than the cards' slots if the
// kubelet could not take so many.
std::vector<kubelet::Device> ListReplicas(const cards::Snapshot& cards, bool numa_hints);

// What the kubelet must include, then a replica of each assigned card, as far as there are any.
kubelet::DeviceIds PreferReplicas(const kubelet::Choice& choice,
                                  const std::vector<placement::Slice>& assigned);

}  // namespace aliquot::agent::plugin
