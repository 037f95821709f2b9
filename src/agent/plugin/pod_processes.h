// Which processes belong to which pods. The kubelet names each pod's cgroup after its UID. These
// need the host's PID namespace.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "agent/plugin/node_pods.h"

namespace aliquot::agent::plugin {

// Those of the pods, by UID, that still have a process.
std::set<std::string> PodsWithProcesses(const std::set<std::string>& uids);

// Whether a process that NVML lists is in a pod with a booking, or on the board of a pod's
// container. A probe asks about hundreds in a row, which share one look at the pods and boards.
class IsProcessOfPod {
 public:
  IsProcessOfPod(const NodePods& pods, std::string runtime);

  bool operator()(unsigned pid);

 private:
  const NodePods& pods_;
  const std::string runtime_;
  Nanos good_until_ = 0;
  std::optional<std::set<std::string>> booked_;
  std::optional<std::set<unsigned>> on_boards_;  // Read only if a cgroup does not tell.
};

}  // namespace aliquot::agent::plugin
