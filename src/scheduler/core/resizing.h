// The scheduler's two steps in resizing a running pod: booking a request, and settling it once the
// agent has answered. Each follows from what the pod and its node say, so any leader can take it.
#pragma once

#include "placement/cluster.h"
#include "scheduler/core/roster.h"

namespace aliquot::scheduler {

// One write to a pod, which may land only on the version that it was made for.
struct ResizeStep {
  PodId pod;
  std::string version;
  kube::ResizeStatus status;
  std::optional<placement::Booking> booking = {};  // None if it stays as it is.
};

// For a pod with an open resize, booked in `cluster` as it says. None while the agent has to
// answer, or to take back an earlier answer.
std::optional<ResizeStep> NextResizeStep(const PodView& pod, const placement::Cluster& cluster,
                                         const Roster& roster, placement::SwapFactor factor);

}  // namespace aliquot::scheduler
