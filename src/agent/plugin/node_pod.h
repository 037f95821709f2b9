// What the device plugin reads of a pod on its node.
#pragma once

#include "agent/kubelet/messages.h"
#include "kube/value.h"
#include "placement/config.h"
#include "placement/pod.h"

namespace aliquot::agent::plugin {

struct NodePod : placement::Pod {
  // A container for which the kubelet calls Allocate.
  struct Asking {
    size_t position = 0;  // In `containers`.
    std::string name;
    placement::StringMap variables;  // Those that its spec gives outright.
  };

  std::vector<Asking> asking;  // In the kubelet's order.
  bool terminating = false;

  std::string full_name() const { return name_space + "/" + name; }

  // The first that the kubelet has not served, or null.
  const Asking* NextToServe(const kubelet::Checkpoint& checkpoint) const;
};

// Throws kube::BadInput.
NodePod DecodeNodePod(const kube::Value& object, const placement::Vendor& vendor);

}  // namespace aliquot::agent::plugin
