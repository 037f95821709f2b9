#include "census/pinned.h"

#include "core/size.h"
#include "parking/scene.h"

namespace aliquot::census {

std::string ParkingObstacle(const SeenTenant& tenant) {
  if (!tenant.grant.swappable) return "";
  if (tenant.grant.state == RunState::kPaused && !tenant.grant.parked) return "it is paused";
  for (const SeenRecord& seen : tenant.records) {
    if (const char* obstacle = parking::ObstacleIn(seen.record)) return obstacle;
  }
  return std::string(tenant.standing ? tenant.standing->ObstacleAt(Now()) : "");
}

std::map<std::string, uint64_t> PinnedBytes(const Path& runtime) {
  std::map<std::string, uint64_t> pinned;
  tenant::ForEachTenant(runtime, [&](std::string_view name) {
    Grant grant;
    if (!tenant::ReadGrant(tenant::Folder(runtime, name).public_grant(), grant, nullptr).ok() ||
        !grant.swappable || grant.state == RunState::kSwapped) {
      return;
    }
    const Census census = TakeCensusAround(runtime, name);
    const SeenTenant* seen = census.Find(name);
    if (seen == nullptr || ParkingObstacle(*seen).empty()) return;
    for (const CardGrant& card : grant.cards()) {
      uint64_t held = 0;
      for (const SeenRecord& each : seen->records) {
        if (each.record.card == card.uuid)
          held = std::min(held + each.record.TotalHeld(), kMaxSize);
      }
      if (card.memory_bytes != 0) held = std::min(held, card.memory_bytes);
      if (held != 0) pinned[card.uuid.ToText().c_str()] += held;
    }
  });
  return pinned;
}

}  // namespace aliquot::census
