// Asks for a pod to be resized, and waits for the outcome (docs/resizing.md).
#pragma once

#include "kube/api/client.h"
#include "kubectl/arguments.h"

namespace aliquot::kubectl {

// Returns what to print, and tells stderr what it is waiting for. Throws std::runtime_error with
// the reason of a refusal, and when the time is up.
std::string RunSet(kube::api::Client& client, const kube::api::Call& call,
                   const Arguments& arguments);

}  // namespace aliquot::kubectl
