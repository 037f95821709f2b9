#include "agent/cards/node_report.h"

#include "kube/annotations.h"
#include "kube/field.h"
#include "kube/resize.h"

namespace aliquot::agent::cards {
namespace {

using kube::Value;
using Phase = kube::AgentState::Phase;

// The GPU Operator stops its own users of the driver by these labels, whose values then hold
// "paused-for-driver-upgrade" or "paused-for-mig-change".
constexpr const char* kOperatorLabels[] = {"nvidia.com/gpu.deploy.device-plugin",
                                           "nvidia.com/gpu.deploy.operator-validator"};

}  // namespace

Annotations ReportOf(const Snapshot& snapshot, kube::AgentState state) {
  if (!snapshot.ready() && state.phase != Phase::kDraining) {
    state.phase = Phase::kWaiting;
    state.reason = "waiting for " + snapshot.waiting_for;
  }
  std::vector<placement::Card> offers;
  for (const Card& card : snapshot.cards) {
    offers.push_back(card.offer);
    if (card.unmanaged_mib > 0) state.unmanaged_mib[card.offer.uuid] = card.unmanaged_mib;
  }
  Annotations report = {{kube::kAgentKey, kube::EncodeAgentState(state)}};
  if (snapshot.ready() || !offers.empty()) {
    report[kube::kRegisterKey] = kube::EncodeCards(offers);
    report[kube::kLinksKey] = snapshot.links.empty() ? "" : kube::EncodeLinks(snapshot.links);
  }
  return report;
}

Annotations AnnotationsOf(const Value& node) {
  const kube::Field all = kube::Field(node)["metadata"]["annotations"];
  Annotations ours;
  for (const char* key :
       {kube::kAgentKey, kube::kRegisterKey, kube::kLinksKey, kube::kResizeAnswersKey}) {
    ours[key] = all[key].Text();
  }
  return ours;
}

Annotations Missing(const Annotations& report, const Annotations& held) {
  Annotations missing;
  std::ranges::set_difference(report, held, std::inserter(missing, missing.end()));
  return missing;
}

Value PatchFor(const Annotations& annotations) {
  std::vector<kube::Member> members;
  for (const auto& [key, text] : annotations) {
    members.push_back({key, text.empty() ? Value() : Value::String(text)});
  }
  return Value::Map({{"metadata", Value::Map({{"annotations", Value::Map(std::move(members))}})}});
}

std::string LetGoReason(const Value& node) {
  const kube::Field labels = kube::Field(node)["metadata"]["labels"];
  const auto reason = [&](const std::string& label) {
    return "the work on the driver to end: the node has the label " + label + "=" +
           labels[label].Text();
  };
  if (labels[kReleaseDriverLabel].Text() == "true") return reason(kReleaseDriverLabel);
  for (const char* label : kOperatorLabels) {
    if (labels[label].Text().find("paused-for-") != std::string::npos) return reason(label);
  }
  return "";
}

}  // namespace aliquot::agent::cards
