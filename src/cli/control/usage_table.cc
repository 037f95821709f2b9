#include "cli/control/usage_table.h"

#include <fmt/core.h>

#include "cli/control/wording.h"
#include "cli/quantities.h"
#include "cli/tenants.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

using Cells = std::vector<std::string>;

std::string Align(const std::vector<Cells>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Cells& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) text += fmt::format("{:{}}  ", row[i], widths[i]);
    text += row.back() + '\n';
  }
  return text;
}

std::string CardTable(const Usage& usage) {
  std::vector<Cells> rows = {{"GPU", "NAME", "MEMORY", "GRANTED", "COMPUTE", "GRANTED"}};
  for (const CardUse& use : usage.cards) {
    rows.push_back(
        {std::to_string(use.card.index), use.card.name,
         fmt::format("{} / {}", SizeText(use.card.used_bytes), SizeText(use.card.total_bytes)),
         SizeText(use.memory_granted), fmt::format("{:.0f}%", use.compute),
         fmt::format("{}%", use.compute_granted)});
  }
  return Align(rows);
}

Cells SliceCells(const TenantUse& tenant, const SliceUse& slice) {
  const bool known = tenant.damage.empty();
  return {IndentedName(tenant),
          UserName(tenant.owner),
          slice.card_index ? std::to_string(*slice.card_index)
                           : std::string(slice.grant.uuid.ToText().view().substr(0, 12)),
          MemoryOfGrant(slice),
          ComputeOfGrant(slice),
          fmt::format("{:.0f}%", slice.use.waiting),
          known ? ToString(tenant.policy) : "-",
          known ? std::to_string(tenant.priority) : "-",
          tenant.StateName(),
          std::to_string(slice.processes.size()),
          IdentityTiers(slice)};
}

std::string TenantTable(const Usage& usage) {
  if (usage.tenants.empty()) return "No tenants.\n";
  std::vector<Cells> rows = {{"TENANT", "OWNER", "GPU", "MEMORY", "COMPUTE", "WAIT", "POLICY",
                              "PRIO", "STATE", "PROCS", "IDENTITY"}};
  for (const TenantUse& tenant : usage.tenants) {
    for (const SliceUse& slice : tenant.slices) rows.push_back(SliceCells(tenant, slice));
    if (tenant.slices.empty()) {
      rows.push_back({IndentedName(tenant), UserName(tenant.owner), "-", "-", "-", "-", "-", "-",
                      tenant.StateName(), "0", "-"});
    }
  }
  return Align(rows);
}

std::string StrangerTable(const Usage& usage) {
  std::vector<Cells> rows = {{"PID", "OWNER", "GPU", "MEMORY", "COMMAND"}};
  for (const CardUse& use : usage.cards) {
    for (const ListedProcess& process : use.card.processes) {
      rows.push_back(
          {std::to_string(process.pid), process.facts ? UserName(process.facts->user) : "-",
           std::to_string(use.card.index), process.bytes ? SizeText(*process.bytes) : "-",
           process.facts ? Printable(process.facts->command) : "-"});
    }
  }
  return rows.size() == 1 ? "" : "\nProcesses of no tenant:\n" + Align(rows);
}

std::string ParkingRemarks(const Usage& usage) {
  std::string text;
  for (const TenantUse& tenant : usage.tenants) {
    if (!tenant.parking || tenant.depth > 0) continue;
    const census::ParkingUse& parking = *tenant.parking;
    const std::string cause = parking.attended || !parking.obstacle.empty()
                                  ? Printable(parking.obstacle)
                                  : "it has no warden (`aliquot warden` is one)";
    const char* what = parking.parked ? "is parked" : "is swappable";
    text += fmt::format("{} {}", Printable(tenant.label), what);
    if (!cause.empty()) {
      text += fmt::format(", but cannot {}: {}", parking.parked ? "come back" : "be parked", cause);
    }
    text += '\n';
  }
  return text.empty() ? "" : '\n' + text;
}

}  // namespace

std::string UsageTables(const Usage& usage) {
  const std::string cards = usage.cards.empty() ? "" : CardTable(usage) + '\n';
  return cards + TenantTable(usage) + ParkingRemarks(usage) + StrangerTable(usage);
}

}  // namespace aliquot::cli::control
