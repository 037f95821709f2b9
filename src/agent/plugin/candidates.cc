#include "agent/plugin/candidates.h"

#include <algorithm>

namespace aliquot::agent::plugin {

std::vector<Candidate> FindCandidates(const Sighting& sighting) {
  std::vector<Candidate> candidates;
  for (const NodePod& pod : sighting.pods) {
    if (pod.asking.empty()) continue;
    const bool unfinished = std::ranges::any_of(sighting.listed, [&](const auto& listed) {
      return listed.name == pod.name && listed.name_space == pod.name_space &&
             !listed.served.contains(pod.asking.back().name);
    });
    const NodePod::Asking* next = pod.NextToServe(sighting.checkpoint);
    if (unfinished && next != nullptr) candidates.push_back({&pod, next});
  }
  return candidates;
}

void PassOverStarted(std::vector<Candidate>& candidates) {
  const auto started = [](const Candidate& each) { return each.container->started; };
  if (!std::ranges::all_of(candidates, started)) std::erase_if(candidates, started);
}

}  // namespace aliquot::agent::plugin
