#pragma once

#include "kube/api/path.h"
#include "scheduler/core/views.h"

namespace aliquot::scheduler {

inline kube::api::Path PathOf(const PodId& pod) {
  return kube::api::Path(kube::api::kPods, pod.name_space) / pod.name;
}

}  // namespace aliquot::scheduler
