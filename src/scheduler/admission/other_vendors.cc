#include "scheduler/admission/other_vendors.h"

#include "scheduler/admission/sense.h"

namespace aliquot::admission {

void AdoptForOther(const Subject& subject, const vendors::Protocol& other, const Options& options,
                   Patch& patch) {
  const placement::Pod& pod = subject.pod;
  const auto [request, changes] =
      other.ReadPod(pod, options.placement, placement::SkipLabel::kDisregard);
  CheckUnbound(pod);
  if (options.other_quotas)
    CheckQuotas(request, options.other_quotas(pod.name_space, &other), other.vendor());

  placement::StringMap annotations;
  for (size_t i = 0; i < changes.size(); ++i) {
    const Written& container = subject.containers[i];
    const vendors::Changes& change = changes[i];
    // Without limits, the API server refuses it in its own words.
    if (pod.containers[i].limits.empty()) continue;
    for (const auto& [name, amount] : change.limits) patch.SetAmount(container, name, amount);
    patch.SetVariables(container, {change.variables.begin(), change.variables.end()});
    annotations.insert(change.annotations.begin(), change.annotations.end());
  }
  patch.SetAnnotations(subject, annotations);
  if (!options.scheduler_name.empty())
    patch.SetSpec(subject, "schedulerName", options.scheduler_name);
  const std::string& runtime_class = other.entry().runtime_class;
  if (!runtime_class.empty() && subject.object["spec"]["runtimeClassName"].Text().empty()) {
    patch.SetSpec(subject, "runtimeClassName", runtime_class);
  }
}

Patch::Variables HidingOthers(const placement::Container& container, const Written& written,
                              const Options& options) {
  Patch::Variables variables;
  if (container.privileged) return variables;
  for (const auto& other : options.vendors.protocols())
    variables[other->entry().hiding_variable] = "";
  // A vendor's chips share the variable.
  for (const auto& other : options.vendors.protocols()) {
    const std::string& name = other->entry().hiding_variable;
    if (other->NamedBy(container) == nullptr) continue;
    variables.erase(name);
    if (written.Sets(name, "")) variables[name] = std::nullopt;
  }
  variables.erase("");
  return variables;
}

}  // namespace aliquot::admission
