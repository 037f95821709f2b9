// What becomes of a pod. Each function throws a placement::Refusal or kube::BadInput to deny it.
#pragma once

#include "scheduler/admission/patch.h"

namespace aliquot::admission {

struct Decision {
  Patch patch;
  std::vector<std::string> warnings;  // kubectl shows them.
};

Decision DecideNewPod(const Subject& subject, const Options& options);

// For the ephemeral containers that `subject` has and the Pod `before` has not.
Decision DecideDebugContainers(const Subject& subject, const kube::Field& before,
                               const Options& options);

// For a Pod that makes no Subject because of `error`. One that wants no card passes, or a field
// that a later Kubernetes adds could stop every pod of the cluster.
Decision DecideUnreadable(const kube::Field& object, const kube::BadInput& error,
                          const Options& options);

}  // namespace aliquot::admission
