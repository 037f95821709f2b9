// Which processes belong to which pods. The kubelet names each pod's cgroup after its UID. These
// need the host's PID namespace.
#pragma once

#include <set>
#include <string>

namespace aliquot::agent::plugin {

// Those of the pods, by UID, that still have a process.
std::set<std::string> PodsWithProcesses(const std::set<std::string>& uids);

// Whether a process that NVML lists is in one of the pods, or on the board of a pod's container.
bool IsProcessOfPod(unsigned pid, const std::set<std::string>& uids, const std::string& runtime);

}  // namespace aliquot::agent::plugin
