// Which processes belong to which pods. The kubelet names each pod's cgroup after its UID. These
// need the host's PID namespace.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/clock.h"

namespace aliquot::agent::plugin {

// Those of the pods, by UID, that still have a process.
std::set<std::string> PodsWithProcesses(const std::set<std::string>& uids);

// Whether a process that NVML lists is in a pod with a booking, by its cgroup or its board. Each
// probe asks about all processes in a row, so only those that are new since the last cost a look.
class IsProcessOfPod {
 public:
  // Gives the UIDs of the pods with a booking or a claim, or none while they are unknown.
  using Pods = std::function<std::optional<std::set<std::string>>()>;

  IsProcessOfPod(Pods pods, std::string runtime);

  bool operator()(unsigned pid);

 private:
  using UidByPid = std::map<unsigned, std::string>;

  std::string FindPod(unsigned pid, const std::set<std::string>& booked);

  const Pods pods_;
  const std::string runtime_;

  Nanos probe_ends_ = 0;
  std::optional<std::set<std::string>> booked_;
  std::optional<UidByPid> on_boards_;
  UidByPid found_;
  UidByPid found_before_;
};

}  // namespace aliquot::agent::plugin
