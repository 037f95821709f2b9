#include <thread>

#include "cli/control/commands.h"
#include "cli/control/json.h"
#include "cli/control/meter.h"
#include "cli/control/options.h"
#include "cli/control/usage_table.h"
#include "cli/control/wording.h"
#include "cli/error.h"
#include "program/printable.h"

namespace aliquot::cli::control {
namespace {

// Several times the credit that a capped tenant can save up, so that its bursts even out.
constexpr Nanos kDefaultInterval = 500 * kMillisecond;

int Ps(Machine& machine, bool json, Nanos interval) {
  // To show no tenants would be a wrong answer.
  if (access(tenant::Join(machine.runtime(), ".").c_str(), R_OK | X_OK) != 0 && errno != ENOENT) {
    throw Error::FromErrno(std::string("cannot read ") + machine.runtime().c_str());
  }
  Meter meter(machine);
  if (meter.saw_processes()) std::this_thread::sleep_for(std::chrono::nanoseconds(interval));
  const Usage usage = meter.Read();
  Print(json ? ToJson(usage) : UsageTables(usage));
  if (!usage.card_problem.empty()) Say(usage.card_problem);
  for (const TenantUse& tenant : usage.tenants) {
    if (!tenant.damage.empty() && !json) Say(Printable(tenant.label + ": " + tenant.damage));
  }
  return 0;
}

}  // namespace

void AddPs(CommandLine& line) {
  Command& ps = line.Add("ps", "List the cards, their tenants and their other processes");
  const auto& output = AddOutputOption(ps);
  const auto& interval =
      ps.Option("--interval", "SECONDS", "How long to measure compute use (default 0.5)");
  ps.OnRun([&](Machine& machine) {
    return Ps(machine, WantsJson(output), ParseSeconds("--interval", interval, kDefaultInterval));
  });
}

}  // namespace aliquot::cli::control
