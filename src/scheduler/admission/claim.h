#pragma once

#include "placement/pod.h"
#include "scheduler/admission/options.h"

namespace aliquot::admission {

// Whether the pod is ours to place, if it wants cards.
bool Claims(const placement::Pod& pod, const Options& options);

}  // namespace aliquot::admission
