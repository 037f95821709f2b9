#include "scheduler/admission/claim.h"

namespace aliquot::admission {
namespace {

using placement::Requirement;

// Whether the pod can run only on nodes with this label.
bool Requires(const placement::NodeConstraints& pod, const std::string& key,
              const std::string& value) {
  if (const auto found = pod.selector.find(key); found != pod.selector.end()) {
    return found->second == value;
  }
  const auto pins = [&](const Requirement& each) {
    return each.key == key && each.op == Requirement::Operator::kIn &&
           each.values == std::vector{value};
  };
  return !pod.affinity.empty() && std::ranges::all_of(pod.affinity, [&](const auto& term) {
    return std::ranges::any_of(term.labels, pins);
  });
}

bool SelectsOurPool(const placement::Pod& pod, const placement::StringMap& pool) {
  return !pool.empty() && std::ranges::all_of(pool, [&](const auto& label) {
    return Requires(pod.constraints, label.first, label.second);
  });
}

}  // namespace

bool Claims(const placement::Pod& pod, const Options& options) {
  const std::string& name = pod.scheduler_name;
  const std::vector<std::string>& ours = options.placement.scheduler_names;
  const bool no_choice =
      name.empty() || (name == "default-scheduler" && options.overwrite_default_scheduler);
  if (!no_choice && (name == options.scheduler_name || std::ranges::count(ours, name) > 0)) {
    return true;
  }
  if (!options.beside_hami) return no_choice;

  // HAMi's webhook may have run first.
  return (no_choice || name == "hami-scheduler") &&
         SelectsOurPool(pod, options.claim_node_selector);
}

}  // namespace aliquot::admission
