#pragma once

#include "kube/api/client.h"
#include "scheduler/pod_path.h"

namespace aliquot::scheduler {

// The time in microseconds.
inline std::string UniqueStamp() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::to_string(since_epoch / std::chrono::microseconds(1));
}

// kube-scheduler tries a pod again when it changes. This is the change.
inline kube::Member WakeUp() { return {"aliquot.io/woken", kube::Value::String(UniqueStamp())}; }

// A null removes one. It throws a conflict if another pod has taken the name.
inline void AnnotatePod(kube::api::Client& client, const PodId& pod,
                        std::vector<kube::Member> annotations, kube::api::Call call) {
  using kube::Value;
  const Value metadata = Value::Map(
      {{"uid", Value::String(pod.uid)}, {"annotations", Value::Map(std::move(annotations))}});
  call.idempotent = true;
  client.MergePatch(PathOf(pod), Value::Map({{"metadata", metadata}}), call);
}

}  // namespace aliquot::scheduler
