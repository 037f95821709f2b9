// The ways in which a pod's owner could loosen a limit, or reach a card that was not granted.
#pragma once

#include "scheduler/admission/options.h"

namespace aliquot::admission {

// Throws a placement::Refusal that names the field, or kube::BadInput, if the Pod `object` takes
// one of them. A label lets a pod skip the webhook, so the extender checks each GPU pod again.
void CheckConfinement(const kube::Field& object, const Options& options);

}  // namespace aliquot::admission
