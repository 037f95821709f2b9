#include "placement/quota.h"

namespace aliquot::placement {
namespace {

bool InScope(const Requirement& scope, const PodTraits& pod) {
  if (scope.key == "Terminating") return pod.has_deadline;
  if (scope.key == "NotTerminating") return !pod.has_deadline;
  if (scope.key == "BestEffort") return pod.best_effort;
  if (scope.key == "NotBestEffort") return !pod.best_effort;
  if (scope.key == "CrossNamespacePodAffinity") return pod.cross_namespace_affinity;
  // The remaining scopes select other things than pods.
  return scope.key == "PriorityClass" &&
         scope.Accepts(pod.priority_class.empty() ? nullptr : &pod.priority_class);
}

void Tighten(int64_t& left, int64_t hard, int64_t used) {
  if (hard != Allowance::kUnlimited) left = std::min(left, std::max<int64_t>(hard - used, 0));
}

}  // namespace

bool Quota::Selects(const PodTraits& pod) const {
  return std::ranges::all_of(scopes, [&](const Requirement& scope) { return InScope(scope, pod); });
}

void QuotaBook::Set(Quota quota) {
  Quota& kept = quotas_[quota.name];
  kept = std::move(quota);
}

void QuotaBook::Charge(const PodTraits& pod, const Load& load) {
  const Load total = held_[pod] += load;
  if (total == Load{}) held_.erase(pod);
}

Allowance QuotaBook::Left(const PodTraits& pod) const {
  Allowance left;
  for (const auto& [name, quota] : quotas_) {
    if (!quota.Selects(pod)) continue;
    Load used;
    for (const auto& [traits, load] : held_) {
      if (quota.Selects(traits)) used += load;
    }
    Tighten(left.memory, quota.hard.memory, used.memory);
    Tighten(left.cores, quota.hard.cores, used.cores);
  }
  return left;
}

}  // namespace aliquot::placement
