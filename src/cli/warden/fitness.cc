#include "cli/warden/fitness.h"

#include "cli/control/checkpointer.h"
#include "cli/control/swap.h"
#include "cli/error.h"

namespace aliquot::cli::warden {
namespace {

// A process that is ending cannot be found either, for a moment.
constexpr int kMissesOfAHiddenProcess = 3;

// Gives the members their holdings of now. False if some are of other processes.
bool Update(std::vector<control::Member>& members, const std::vector<control::Holding>& holdings) {
  size_t matched = 0;
  for (control::Member& member : members) {
    for (control::Holding& old : member.holdings) {
      const auto now = std::ranges::find_if(
          holdings, [&](const control::Holding& each) { return each.record.SameAs(old.record); });
      if (now == holdings.end()) return false;
      old = *now;
      ++matched;
    }
  }
  return matched == holdings.size();
}

}  // namespace

std::string Fitness::Obstacle(Machine& machine, const std::string& name) try {
  const census::Census census = census::TakeCensusAround(machine.runtime(), name);
  const census::SeenTenant* seen = census.Find(name);
  if (seen == nullptr) return "";
  if (const auto holdings = control::HoldingsOf(*seen); !Update(members_, holdings)) {
    control::Members members = control::FindMembers(holdings);
    members_ = std::move(members.found);
    misses_ = members.unreached != 0 ? misses_ + 1 : 0;
    if (misses_ >= kMissesOfAHiddenProcess) return "its warden cannot see all of its processes";
  }
  control::RequireHostRoom(members_);
  return control::HasCheckpointCalls(machine.cuda()) ? "" : control::kNoCheckpoints;
} catch (const Error& error) {
  return error.what();
}

}  // namespace aliquot::cli::warden
