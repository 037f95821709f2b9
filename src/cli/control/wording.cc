#include "cli/control/wording.h"

#include <fmt/format.h>

#include <set>

#include "core/size.h"
#include "program/printable.h"

namespace aliquot::cli::control {

std::string Processes(size_t count) {
  return fmt::format("{} process{}", count, count == 1 ? "" : "es");
}

std::string MemoryOfGrant(const SliceUse& slice) {
  const uint64_t limit = slice.grant.memory_bytes;
  return fmt::format("{} / {}", FormatSize(slice.use.memory()).view(),
                     limit == 0 ? "-" : FormatSize(limit).view());
}

std::string ComputeOfGrant(const SliceUse& slice) {
  const int share = slice.grant.compute;
  return fmt::format("{:.0f}% / {}", slice.use.compute,
                     share == 0 ? "-" : fmt::format("{}%", share));
}

std::string IdentityTiers(const SliceUse& slice) {
  std::set<std::string_view> tiers;
  for (const ProcessUse& process : slice.processes) tiers.insert(identity::ToString(process.tier));
  return tiers.empty() ? "-" : fmt::format("{}", fmt::join(tiers, ","));
}

std::string IndentedName(const TenantUse& tenant) {
  return std::string(2 * tenant.depth, ' ') + Printable(tenant.label);
}

}  // namespace aliquot::cli::control
