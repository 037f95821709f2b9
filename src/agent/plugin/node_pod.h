// What the device plugin reads of a pod on its node.
#pragma once

#include "agent/kubelet/messages.h"
#include "kube/resize.h"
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
    bool started = false;            // It runs or has ended, as the kubelet last reported.
  };

  std::vector<Asking> asking;  // In the kubelet's order.
  bool terminating = false;
  std::optional<kube::ResizeStatus> resize = {};  // Only while it awaits the agent's answer.

  std::string full_name() const { return name_space + "/" + name; }

  // The first that the kubelet has not served, or null.
  const Asking* NextToServe(const kubelet::Checkpoint& checkpoint) const;
};

// None unless the pod's status says that a resize is booked. One that cannot be read has no id that
// could be answered, and counts as none.
std::optional<kube::ResizeStatus> BookedResizeOf(const kube::Value& pod);

// Throws kube::BadInput.
NodePod DecodeNodePod(const kube::Value& object, const placement::Vendor& vendor);

}  // namespace aliquot::agent::plugin
