#include "placement/constraints.h"

#include <algorithm>

#include "placement/quantity.h"

namespace aliquot::placement {
namespace {

const std::string* Label(const NodeTraits& node, const std::string& key) {
  const auto found = node.labels.find(key);
  return found == node.labels.end() ? nullptr : &found->second;
}

bool Holds(const AffinityTerm& term, const NodeTraits& node) {
  for (const Requirement& label : term.labels) {
    if (!label.Accepts(Label(node, label.key))) return false;
  }
  for (const Requirement& name : term.names) {
    if (!name.Accepts(&node.name)) return false;
  }
  return !term.labels.empty() || !term.names.empty();
}

bool Tolerates(const NodeConstraints& pod, const Taint& taint) {
  return std::ranges::any_of(pod.tolerations, [&](const Toleration& each) {
    return (each.key.empty() || each.key == taint.key) &&
           (!each.value || *each.value == taint.value) &&
           (each.effect.empty() || each.effect == taint.effect);
  });
}

}  // namespace

bool Requirement::Accepts(const std::string* value) const {
  const bool listed = value != nullptr && std::ranges::find(values, *value) != values.end();
  if (op == Operator::kIn) return listed;
  if (op == Operator::kNotIn) return !listed;
  if (op == Operator::kExists) return value != nullptr;
  if (op == Operator::kDoesNotExist) return value == nullptr;
  if (value == nullptr || values.size() != 1) return false;
  const std::optional<int64_t> number = ParseInteger(*value);
  const std::optional<int64_t> bound = ParseInteger(values.front());
  return number && bound && (op == Operator::kGreaterThan ? *number > *bound : *number < *bound);
}

bool LabelSelector::Selects(const StringMap& labels) const {
  return std::ranges::all_of(requirements, [&](const Requirement& requirement) {
    const auto found = labels.find(requirement.key);
    return requirement.Accepts(found == labels.end() ? nullptr : &found->second);
  });
}

const char* Obstacle(const NodeConstraints& pod, const NodeTraits& node) {
  const bool scheduled = pod.node_name.empty();
  if (!scheduled && pod.node_name != node.name) return "nodeName does not match";
  if (scheduled && node.unschedulable &&
      !Tolerates(pod, {"node.kubernetes.io/unschedulable", "", "NoSchedule"})) {
    return "node unschedulable";
  }
  for (const auto& [key, wanted] : pod.selector) {
    const std::string* value = Label(node, key);
    if (value == nullptr || *value != wanted) return "nodeSelector does not match";
  }
  const auto holds = [&](const AffinityTerm& term) { return Holds(term, node); };
  if (!pod.affinity.empty() && std::ranges::none_of(pod.affinity, holds)) {
    return "node affinity does not match";
  }
  for (const Taint& taint : node.taints) {
    const bool repels = taint.effect == "NoExecute" || (scheduled && taint.effect == "NoSchedule");
    if (repels && !Tolerates(pod, taint)) return "taint not tolerated";
  }
  return nullptr;
}

}  // namespace aliquot::placement
