// The settings of the scheduler that runs in the cluster, so that we judge as it does.
#pragma once

#include "kube/api/client.h"
#include "scheduler/admission/options.h"
#include "scheduler/core/roster.h"

namespace aliquot::kubectl {

struct Installation {
  admission::Options options;  // Its scheduler_names are those of stored pods that it places.
  scheduler::NodeRules rules;
  std::vector<std::string> notes;  // What was not found, and is left at its default.

  const placement::Config& config() const { return options.placement; }
};

// Reads the flags of the chart's newest scheduler pod, and the ConfigMap that it mounts. Throws
// kube::api::Error if the server fails, but not if it refuses.
Installation FindInstallation(kube::api::Client& client, const kube::api::Call& call);

}  // namespace aliquot::kubectl
