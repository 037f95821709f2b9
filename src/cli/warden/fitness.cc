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

std::string Fitness::ObstacleToWaking() try {
  const census::Census census = census::TakeCensusAround(machine_.runtime(), name_);
  const census::SeenTenant* seen = census.Find(name_);
  if (seen == nullptr) return "";
  if (const auto holdings = control::HoldingsOf(*seen); !Update(members_, holdings)) {
    control::Members members = control::FindMembers(holdings);
    members_ = std::move(members.found);
    misses_ = members.unreached != 0 ? misses_ + 1 : 0;
    if (misses_ >= kMissesOfAHiddenProcess) return "its warden cannot see all of its processes";
  }
  for (const control::Member& member : members_) {
    if (const auto facts = census::ReadProcess(member.pid); facts && facts->stopped) {
      return "process " + std::to_string(member.pid) + " is stopped";
    }
  }
  return "";
} catch (const Error& error) {
  return error.what();
}

std::string Fitness::ObstacleToParking() try {
  if (std::string obstacle = ObstacleToWaking(); !obstacle.empty()) return obstacle;
  control::RequireHostRoom(members_);
  return control::HasCheckpointCalls(machine_.cuda()) ? "" : control::kNoCheckpoints;
} catch (const Error& error) {
  return error.what();
}

bool Fitness::FitsBesideOthersLeaving() const try {
  uint64_t leaving = 0;
  for (const auto& [name, seen] : census::TakeCensus(machine_.runtime()).tenants) {
    if (name == name_ || !seen.standing ||
        seen.standing->whereabouts != parking::Whereabouts::kLeaving) {
      continue;
    }
    for (const census::SeenRecord& each : seen.records) leaving += each.record.TotalHeld();
  }
  if (leaving != 0) control::RequireHostRoom(members_, leaving);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace aliquot::cli::warden
