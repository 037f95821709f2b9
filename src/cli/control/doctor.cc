#include "cli/control/checks.h"
#include "cli/control/commands.h"
#include "cli/control/json.h"
#include "cli/control/options.h"
#include "tenant/folder.h"

namespace aliquot::cli::control {
namespace {

void CheckMachine(Machine& machine, Findings& findings) {
  std::vector<Card> cards = CheckDriver(machine, findings);
  if (!CheckRuntimeDirectory(machine, findings)) cards.clear();
  CheckLibrary(machine, cards, findings);
}

// A tenant wins over a file of the same name, which "./NAME" still reaches.
bool NamesFile(const Path& runtime, const std::string& target) {
  if (!IsValidTenantName(target)) return true;
  return access(tenant::Folder(runtime, target).path().c_str(), F_OK) != 0 &&
         access(target.c_str(), F_OK) == 0;
}

int Doctor(Machine& machine, const Command::Value& target, bool json) {
  Findings findings;
  if (!target) {
    CheckMachine(machine, findings);
  } else if (NamesFile(machine.runtime(), *target)) {
    CheckLedgerFile(Path(*target), findings);
  } else {
    CheckTenant(machine.runtime(), *target, findings);
  }
  Print(json ? ToJson(findings) : findings.ToText());
  return findings.healthy() ? 0 : 1;
}

}  // namespace

void AddDoctor(CommandLine& line) {
  Command& doctor = line.Add("doctor", "Check this machine, a tenant or a ledger file");
  const auto& target =
      doctor.Tenant("TARGET", "A tenant or a ledger file to check instead of the machine", false);
  const auto& output = AddOutputOption(doctor);
  doctor.OnRun([&](Machine& machine) {
    return IsProbe() ? RunProbe(machine) : Doctor(machine, target, WantsJson(output));
  });
}

}  // namespace aliquot::cli::control
