#include "scheduler/report/quota_use.h"

namespace aliquot::report {
namespace {

using placement::Load;
using Holdings = std::map<std::string_view, std::map<placement::PodTraits, Load>>;

// Of the namespaces that have a quota.
Holdings HoldingsOf(const Snapshot& snapshot) {
  Holdings holdings;
  for (const auto& quota : snapshot.quotas) holdings[quota->name_space];
  for (const auto& pod : snapshot.pods) {
    const auto found = holdings.find(pod->booking.name_space);
    if (found == holdings.end() || pod->of_other_vendor) continue;
    for (const auto& [uuid, load] : placement::ChargesOf(pod->booking)) {
      found->second[pod->booking.traits] += load;
    }
  }
  return holdings;
}

}  // namespace

std::vector<QuotaUse> QuotaUsesOf(const Snapshot& snapshot, const placement::Vendor& vendor) {
  const Holdings holdings = HoldingsOf(snapshot);
  std::vector<QuotaUse> uses;
  for (const auto& quota : snapshot.quotas) {
    Load used;
    for (const auto& [traits, load] : holdings.at(quota->name_space)) {
      if (quota->Selects(traits)) used += load;
    }
    uses.push_back({quota->name_space, vendor.memory_resource, used.memory, quota->hard.memory});
    uses.push_back({quota->name_space, vendor.cores_resource, used.cores, quota->hard.cores});
  }
  std::erase_if(uses,
                [](const auto& use) { return use.limit == placement::Allowance::kUnlimited; });

  const auto subject = [](const QuotaUse& use) { return std::tie(use.name_space, use.resource); };
  std::ranges::sort(uses, {}, [&](const QuotaUse& use) {
    return std::tuple(subject(use), use.limit - use.used, use.limit);
  });
  uses.erase(std::ranges::unique(uses, {}, subject).begin(), uses.end());
  return uses;
}

}  // namespace aliquot::report
