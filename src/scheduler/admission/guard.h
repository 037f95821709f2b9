// The ways in which a pod's owner could loosen a limit, or reach a card that was not granted.
#pragma once

#include "scheduler/admission/subject.h"

namespace aliquot::admission {

inline constexpr const char* kVisibleDevices = "NVIDIA_VISIBLE_DEVICES";
inline constexpr const char* kGrantVariable = "ALIQUOT_GRANT";
inline constexpr const char* kPolicyVariable = "GPU_CORE_UTILIZATION_POLICY";
inline constexpr const char* kPriorityVariable = "CUDA_TASK_PRIORITY";

// A tenant that runs without its limits cannot be parked, or kept to its turn on the card.
inline bool MayLoosen(const placement::Request& request, const Options& options) {
  return options.allow_disable_control && !request.swappable;
}

// Throws a placement::Refusal for each way but kVisibleDevices, which the webhook removes.
void CheckLimitsHold(const Subject& subject, const placement::Request& request,
                     const Options& options);

// Throws a placement::Refusal that names the field, or kube::BadInput, if the Pod `object` takes
// one of them. A pod may have skipped the webhook, so the extender checks each GPU pod again.
void CheckConfinement(const kube::Field& object, const Options& options);

}  // namespace aliquot::admission
