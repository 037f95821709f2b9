// What becomes of a pod. Both functions throw a placement::Refusal or kube::BadInput to deny it.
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

}  // namespace aliquot::admission
