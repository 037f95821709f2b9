// Which container the kubelet is asking about. Its calls name only devices, and those are not even
// unique. But it admits one pod at a time, lists a pod before it admits it, goes through the
// containers in order, and notes each one in its checkpoint before it asks about the next.
#pragma once

#include "agent/plugin/node_pod.h"

namespace aliquot::agent::plugin {

// Read in this order, during the kubelet's call.
struct Sighting {
  std::vector<kubelet::ListedPod> listed;
  std::vector<NodePod> pods;  // Those that have not ended.
  kubelet::Checkpoint checkpoint;
};

// Points into a Sighting.
struct Candidate {
  const NodePod* pod = nullptr;
  const NodePod::Asking* container = nullptr;

  std::string full_name() const { return pod->full_name() + "/" + container->name; }
};

// There is none if the pod was deleted by force. There are several until a pod that the kubelet
// has just rejected shows as failed.
std::vector<Candidate> FindCandidates(const Sighting& sighting);

// A kubelet that has lost its checkpoint does not ask again about a container that has started,
// which so stays a candidate. A status can be out of date, so this is only for ties that have
// lasted.
void PassOverStarted(std::vector<Candidate>& candidates);

}  // namespace aliquot::agent::plugin
