#include <fmt/core.h>

#include "cli/control/checks.h"
#include "cli/control/controller.h"
#include "cli/control/ledger_reading.h"
#include "cli/control/wording.h"
#include "cli/error.h"
#include "cli/quantities.h"
#include "cli/tenants.h"

namespace aliquot::cli::control {
namespace {

constexpr const char* kRestart = "end the tenant's processes and start them again";

// A running tenant changes its files one after the other, so a disagreement counts only if it is
// there at every look.
constexpr int kLooks = 10;
constexpr useconds_t kMicrosecondsBetweenLooks = 20'000;

std::optional<LedgerReading> CheckLedger(const Path& file, const char* remedy, Findings& findings) {
  LedgerReading reading;
  try {
    reading = ReadLedger(file);
  } catch (const Error& error) {
    findings.Fail("ledger", error.what(), remedy);
    return std::nullopt;
  }
  LedgerReading::Column total;
  for (const auto& [key, column] : reading.cards) {
    total.live_bytes += column.live_bytes;
    total.dead_bytes += column.dead_bytes;
  }
  findings.Pass("ledger", reading.key == 0
                              ? "empty: no process has used it yet"
                              : fmt::format("{} held by {}", SizeText(total.live_bytes),
                                            Processes(reading.live_slots)));
  findings.Pass("dead-slots",
                reading.dead_slots == 0
                    ? "none"
                    : fmt::format("{} ended holding {}, which is returned as soon as it is needed",
                                  Processes(reading.dead_slots), SizeText(total.dead_bytes)));
  return reading;
}

void CheckTotals(const Grant& grant, const std::map<uint64_t, uint64_t>& held, Findings& findings) {
  for (const CardGrant& card : grant.cards()) {
    const auto found = held.find(card.uuid.Key());
    const uint64_t bytes = found != held.end() ? found->second : 0;
    const std::string detail =
        fmt::format("{} of {} on {}", SizeText(bytes),
                    card.memory_bytes != 0 ? SizeText(card.memory_bytes) : "no limit",
                    card.uuid.ToText().view());
    if (card.memory_bytes == 0 || bytes <= card.memory_bytes) {
      findings.Pass("total", detail);
    } else {
      findings.Warn("total", detail + ": new allocations are refused",
                    "have it free memory, or raise its grant with `aliquot set`");
    }
  }
}

std::map<uint64_t, uint64_t> HeldByRecords(const SeenTenant& seen) {
  std::map<uint64_t, uint64_t> held;
  for (const SeenRecord& each : seen.records) {
    if (each.record.TotalHeld() != 0) held[each.record.card.Key()] += each.record.TotalHeld();
  }
  return held;
}

std::map<uint64_t, uint64_t> HeldByLedger(const LedgerReading& reading) {
  std::map<uint64_t, uint64_t> held;
  for (const auto& [key, column] : reading.cards) {
    if (column.live_bytes != 0) held[key] = column.live_bytes;
  }
  return held;
}

std::string Sum(const std::map<uint64_t, uint64_t>& held) {
  uint64_t total = 0;
  for (const auto& [key, bytes] : held) total += bytes;
  return SizeText(total);
}

void CheckRecords(const Census& census, const SeenTenant& seen, const LedgerReading* reading,
                  bool allocating, Findings& findings) {
  const SeenTenant& outermost = *census.Chain(seen).back();
  if (outermost.unreadable_records != 0) {
    return findings.Fail("records",
                         fmt::format("the records of {} on the board of {} are damaged",
                                     Processes(outermost.unreadable_records), outermost.name),
                         kRestart);
  }
  if (reading == nullptr) return findings.Pass("records", "all can be read");
  const bool replaced =
      &outermost == &seen && std::ranges::any_of(seen.records, [&](const SeenRecord& each) {
        return each.record.tenant_key != reading->key;
      });
  const auto by_records = HeldByRecords(seen);
  const auto by_ledger = HeldByLedger(*reading);
  if (replaced) {
    findings.Fail("records", "a process uses another ledger than the one that the grant names",
                  kRestart);
  } else if (by_records != by_ledger && allocating) {
    // The ledger counts an allocation from before the driver's call, and a record from after it.
    findings.Pass("records", "all can be read; not added up, as the tenant is allocating");
  } else if (by_records != by_ledger) {
    findings.Fail("records",
                  fmt::format("the records add up to {}, and the ledger to {}", Sum(by_records),
                              Sum(by_ledger)),
                  std::string("if the tenant was not busy allocating just now, ") + kRestart);
  } else {
    findings.Pass("records", "they agree with the ledger");
  }
}

// Returns the ledger's path if the private grant can be read, and corrects `grant` by it.
std::optional<Path> CheckGrants(const tenant::Folder& folder, const SeenTenant& seen, Grant& grant,
                                Findings& findings) {
  const std::string rewrite =
      fmt::format("`aliquot set {} --priority N` writes it afresh from the private one", seen.name);
  if (!seen.damage.empty()) findings.Fail("grant", seen.damage, rewrite);
  if (seen.grant.from_environment) {
    findings.Warn("grant", "it comes from HAMi's variables, so its ledger is not in its folder",
                  "to check that too, give doctor the ledger file (docs/environment.md)");
    return std::nullopt;
  }
  if (geteuid() != 0 && geteuid() != seen.owner) {
    findings.Warn("grant", "only the public files were checked",
                  fmt::format("run this as {} or root for the rest", UserName(seen.owner)));
    return std::nullopt;
  }
  Path file;
  Grant obeyed;
  GrantPaths paths;
  Status status = folder.FindPrivateGrant(file);
  if (status.ok()) status = tenant::ReadGrant(file, obeyed, &paths);
  if (!status.ok()) {
    findings.Fail("grant", status.message(), kRestart);
    return std::nullopt;
  }
  if (FormatGrant(obeyed, nullptr) == FormatGrant(seen.grant, nullptr)) {
    findings.Pass("grant", "the public copy is the same as the one that the tenant obeys");
  } else if (seen.damage.empty()) {
    findings.Fail("grant", "the public copy differs from the one that the tenant obeys", rewrite);
  }
  grant = obeyed;
  return paths.ledger;
}

// `admissions` is the ledger's count at the look before, and then at this one.
Findings LookAtTenant(const Path& runtime, const std::string& name,
                      std::optional<uint64_t>& admissions) {
  const Census census = TakeCensusAround(runtime, name);
  const SeenTenant& seen = RequireTenant(census, runtime, name);
  const tenant::Folder folder(runtime, name);
  Findings findings;
  const std::string title =
      fmt::format("{} of {} is {}", name, UserName(seen.owner),
                  seen.damage.empty() ? ToString(seen.grant.state) : "damaged");
  if (seen.grant.state == RunState::kRunning) {
    findings.Pass("tenant", title);
  } else {
    findings.Warn("tenant", title + ", so its launches and allocations wait",
                  fmt::format("`aliquot resume {}`", name));
  }
  const AsOwner as_owner(folder.path());
  Grant grant = seen.grant;
  const std::optional<Path> ledger = CheckGrants(folder, seen, grant, findings);
  const auto reading = ledger ? CheckLedger(*ledger, kRestart, findings) : std::nullopt;
  CheckTotals(grant, reading ? HeldByLedger(*reading) : HeldByRecords(seen), findings);
  const bool allocating = reading && admissions && *admissions != reading->admissions;
  if (reading) admissions = reading->admissions;
  CheckRecords(census, seen, reading ? &*reading : nullptr, allocating, findings);
  return findings;
}

}  // namespace

void CheckTenant(const Path& runtime, const std::string& name, Findings& findings) try {
  std::optional<uint64_t> admissions;
  Findings found = LookAtTenant(runtime, name, admissions);
  for (int look = 1; look < kLooks && !found.healthy(); ++look) {
    usleep(kMicrosecondsBetweenLooks);
    found = LookAtTenant(runtime, name, admissions);
  }
  findings.Append(found);
} catch (const Error& error) {
  findings.Fail("tenant", error.what(),
                "`aliquot ps` lists the tenants; ALIQUOT_RUNTIME_DIR must be the same as theirs");
}

void CheckLedgerFile(const Path& file, Findings& findings) {
  CheckLedger(file,
              "check the path; if it is a tenant's ledger, end its processes and remove the file",
              findings);
}

}  // namespace aliquot::cli::control
