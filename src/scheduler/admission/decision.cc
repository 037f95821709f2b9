#include "scheduler/admission/decision.h"

#include <set>

#include "kube/annotations.h"
#include "scheduler/admission/claim.h"
#include "scheduler/admission/guard.h"
#include "scheduler/admission/other_vendors.h"
#include "scheduler/admission/sense.h"

namespace aliquot::admission {
namespace {

// With "none", NVIDIA's runtime would still add the driver, and so fail the container on a node
// whose driver is down.
constexpr const char* kNoCards = "void";

bool Names(const placement::Container& container, const std::string& resource) {
  return container.limits.contains(resource) || container.requests.contains(resource);
}

bool IsLeftAlone(const placement::Pod& pod, const Options& options) {
  return options.beside_hami && !Claims(pod, options);
}

void CheckNoAssignment(const kube::Field& object, const Options& options) {
  const kube::Field annotations = object["metadata"]["annotations"];
  const auto check = [&](std::string_view key) {
    if (!annotations[key].present()) return;
    throw placement::Refusal("metadata.annotations[" + std::string(key) + "]",
                             "only the scheduler writes this; remove it from the pod");
  };
  std::ranges::for_each(kube::kAssignmentKeys, check);
  for (const auto& other : options.vendors.protocols())
    std::ranges::for_each(other->AssignmentKeys(), check);
}

// No device plugin offers these, so without a count they bring no card.
bool IsAmount(const std::string& resource, const placement::Vendor& vendor) {
  return resource == vendor.memory_resource || resource == vendor.percentage_resource ||
         resource == vendor.cores_resource || resource == vendor.priority_resource;
}

// Any device plugin, ours or another such as that for static MIG, sets kVisibleDevices itself, and
// the pod's own value would win.
enum class PluginCards { kNone, kPerhaps, kSurely };

PluginCards CardsFromPlugin(const placement::Container& container,
                            const placement::Vendor& vendor) {
  PluginCards found = PluginCards::kNone;
  for (const auto& [name, amount] : container.limits) {
    const bool surely = name == vendor.count_resource || name.starts_with(vendor.annotation_prefix);
    const bool alike = surely || name.find("gpu") != std::string::npos;
    if (!alike || IsAmount(name, vendor) || AmountOf(container, name) <= 0) continue;
    found = std::max(found, surely ? PluginCards::kSurely : PluginCards::kPerhaps);
  }
  return found;
}

bool NamesOurResources(const Written& container, const Options& options) {
  const placement::Vendor& vendor = options.placement.vendor;
  for (const char* list : {"limits", "requests"}) {
    for (const auto& [name, amount] : container.field["resources"][list].Entries()) {
      if (name == vendor.count_resource || IsAmount(name, vendor)) return true;
      if (options.vendors.Owner(name) != nullptr) return true;
    }
  }
  return false;
}

bool MayHideCards(const placement::Pod& pod, const Options& options) {
  return options.overwrite_env &&
         std::ranges::count(options.infrastructure_namespaces, pod.name_space) == 0;
}

// A privileged container has every device whatever its variables say.
void HideCards(const Written& container, Patch& patch) {
  if (container.field["securityContext"]["privileged"].Boolean()) return;
  patch.SetVariables(container, {{kVisibleDevices, kNoCards}});
}

void AddDefaults(const placement::Container& container, const Written& written,
                 const placement::Ask& ask, const placement::Vendor& vendor, Patch& patch) {
  placement::StringMap limits;
  if (!Names(container, vendor.count_resource)) {
    limits[vendor.count_resource] = std::to_string(ask.cards);
  }
  if (!Names(container, vendor.cores_resource) && ask.cores == 100) {
    limits[vendor.cores_resource] = "100";
  }
  patch.AddLimits(written, limits);
}

void SetVariables(const placement::Container& container, const Written& written,
                  const placement::Ask& ask, bool may_loosen, const Options& options,
                  Decision& decision) {
  Patch::Variables variables;
  if (Names(container, options.placement.vendor.priority_resource)) {
    variables[kPriorityVariable] = std::to_string(ask.priority);
  }
  if (options.core_policy != Policy::kBorrow) {
    variables[kPolicyVariable] = ToString(options.core_policy);
  }
  if (!may_loosen) {
    // What envFrom holds is not known here and can change, but env wins over it.
    if (!written.field["envFrom"].Items().empty()) variables[kGrantVariable] = "";
    for (const kube::Field& variable : written.field["env"].Items()) {
      if (variable["name"].Text() == kVisibleDevices) variables[kVisibleDevices] = std::nullopt;
    }
    if (variables.contains(kVisibleDevices) && !written.Sets(kVisibleDevices, kNoCards)) {
      decision.warnings.push_back(written.Where(std::string("env ") + kVisibleDevices) +
                                  ": removed, since the scheduler chooses the cards");
    }
  }
  decision.patch.SetVariables(written, std::move(variables));
}

void Adopt(const Subject& subject, const Options& options, Decision& decision) {
  const placement::Pod& pod = subject.pod;
  const placement::Vendor& vendor = options.placement.vendor;
  const bool wishes_parking = placement::Lookup(pod.annotations, kube::kSwappableKey) == "true";
  if (const vendors::Protocol* other = options.vendors.Of(pod, vendor)) {
    if (wishes_parking) {
      decision.warnings.push_back(std::string(kube::kSwappableKey) +
                                  ": has no effect on the cards of " + other->entry().word);
    }
    return AdoptForOther(subject, *other, options, decision.patch);
  }
  const placement::Request request =
      placement::ReadRequest(pod, options.placement, placement::SkipLabel::kDisregard);
  decision.warnings = CheckSense(pod, request, vendor);
  std::ranges::move(NearMisses(pod, vendor), std::back_inserter(decision.warnings));
  if (!request.WantsCards()) return;
  CheckUnbound(pod);
  if (wishes_parking && !request.swappable) {
    decision.warnings.push_back(std::string(kube::kSwappableKey) +
                                ": has no effect in a namespace whose pods run without limits");
  }
  CheckLimitsHold(subject, request, options);
  if (options.quotas) CheckQuotas(request, options.quotas(pod.name_space), vendor);

  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const placement::Ask& ask = request.containers[i];
    if (ask.cards == 0) continue;
    AddDefaults(pod.containers[i], subject.containers[i], ask, vendor, decision.patch);
    SetVariables(pod.containers[i], subject.containers[i], ask, MayLoosen(request, options),
                 options, decision);
  }
  if (!options.scheduler_name.empty()) {
    decision.patch.SetSpec(subject, "schedulerName", options.scheduler_name);
  }
  if (!options.runtime_class.empty() && subject.object["spec"]["runtimeClassName"].Text().empty()) {
    decision.patch.SetSpec(subject, "runtimeClassName", options.runtime_class);
  }
}

}  // namespace

Decision DecideNewPod(const Subject& subject, const Options& options) {
  const placement::Pod& pod = subject.pod;
  Decision decision;
  CheckNoAssignment(subject.object, options);
  if (IsLeftAlone(pod, options)) return decision;
  const bool ours = Claims(pod, options);
  const placement::Vendor& vendor = options.placement.vendor;
  const auto has_count = [&](const auto& each) {
    return AmountOf(each, vendor.count_resource) > 0;
  };
  if (ours) {
    Adopt(subject, options, decision);
  } else if (std::ranges::any_of(pod.containers, has_count)) {
    decision.warnings.push_back("spec.schedulerName: Aliquot's nodes refuse a pod with " +
                                vendor.count_resource + " that another scheduler has placed");
  }
  if (std::ranges::count(options.infrastructure_namespaces, pod.name_space) == 0) {
    for (size_t i = 0; i < pod.containers.size(); ++i) {
      const Written& written = subject.containers[i];
      decision.patch.SetVariables(written, HidingOthers(pod.containers[i], written, options));
    }
  }
  if (!MayHideCards(pod, options)) return decision;
  for (size_t i = 0; i < pod.containers.size(); ++i) {
    const Written& written = subject.containers[i];
    const PluginCards cards = ours && placement::WantsCards(pod.containers[i], vendor)
                                  ? PluginCards::kSurely
                                  : CardsFromPlugin(pod.containers[i], vendor);
    if (cards == PluginCards::kNone) {
      HideCards(written, decision.patch);
    } else if (cards == PluginCards::kSurely && written.Sets(kVisibleDevices, kNoCards)) {
      // Hidden in an earlier review, before another webhook gave it cards.
      decision.patch.SetVariables(written, {{kVisibleDevices, std::nullopt}});
    }
  }
  return decision;
}

Decision DecideDebugContainers(const Subject& subject, const kube::Field& before,
                               const Options& options) {
  Decision decision;
  if (IsLeftAlone(subject.pod, options) || !MayHideCards(subject.pod, options)) return decision;
  std::set<std::string> running;  // These may not change.
  for (const Written& old : ContainersOf(before, "ephemeralContainers")) running.insert(old.name());
  for (const Written& container : ContainersOf(subject.object, "ephemeralContainers")) {
    if (!running.contains(container.name())) HideCards(container, decision.patch);
  }
  return decision;
}

Decision DecideUnreadable(const kube::Field& object, const kube::BadInput& error,
                          const Options& options) {
  std::vector<Written> containers = ContainersOf(object, "containers");
  if (containers.empty()) throw kube::BadInput(error);
  for (Written& each : ContainersOf(object, "initContainers"))
    containers.push_back(std::move(each));
  for (const Written& container : containers) {
    if (NamesOurResources(container, options)) throw kube::BadInput(error);
  }
  CheckNoAssignment(object, options);
  return {{}, {std::string("left unchanged, since Aliquot cannot read it: ") + error.what()}};
}

}  // namespace aliquot::admission
