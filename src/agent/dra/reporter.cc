#include "agent/dra/reporter.h"

#include "agent/cards/changes.h"
#include "agent/dra/division.h"
#include "agent/log.h"

namespace aliquot::agent::dra {

Reporter::Reporter(kube::api::Client& client, const std::string& node_name)
    : node_name_(node_name),
      events_(client, {.component = "aliquot-agent", .host = node_name, .log = Log}) {}

void Reporter::OfCards(const cards::Snapshot& cards, const Reasons& withheld) {
  for (const cards::Change& change : cards::ChangesBetween(cards_, cards)) {
    RecordForNode(change.warning, change.reason, change.message);
  }
  for (const auto& [uuid, reason] : withheld) {
    if (withheld_[uuid] == reason) continue;
    Log(std::string("not offering ").append(uuid).append(", which ").append(reason));
  }
  cards_ = cards;
  withheld_ = withheld;
}

void Reporter::OfPods(const std::vector<ClaimPod>& pods, const std::vector<store::Claim>& claims) {
  const std::set<std::string> told = std::exchange(misfits_, {});
  for (const ClaimPod& pod : pods) {
    for (const ClaimPod::Container& container : pod.containers) {
      const std::string misfit = Misfit(pod, container, claims);
      if (misfit.empty() || told.contains(*misfits_.insert(pod.uid + misfit).first)) continue;
      Log(pod.name_space + "/" + pod.name + "/" + misfit);
      events_.Record({"Pod", pod.name_space, pod.name, pod.uid, true, "GrantDiffers", misfit});
    }
  }
}

void Reporter::OfSlice(const std::string& problem) {
  if (std::exchange(slice_problem_, problem) != problem && !problem.empty()) {
    RecordForNode(true, "ResourceSliceFailed", problem);
  }
}

// `kubectl describe node` looks for the node's name in place of its UID.
void Reporter::RecordForNode(bool warning, const char* reason, const std::string& message) {
  events_.Record({"Node", "", node_name_, node_name_, warning, reason, message});
}

}  // namespace aliquot::agent::dra
