#include "preload/commons.h"

#include "core/size.h"

namespace aliquot::preload {
namespace {

using parking::Bells;
using parking::Party;
using parking::Scene;

constexpr Nanos kLookStandsFor = 100 * kMillisecond;
constexpr uint64_t kLargestAllowance = 64 * kMiB;
constexpr uint64_t kSparePerAllowance = 16;

}  // namespace

// Calls use(scene, own party), if the card has a swappable tenant.
template <typename Use>
void Commons::WithScene(Bells bells, Use use) {
  const int error = errno;
  auto* scene = New<Scene>();
  const parking::Stage stage = {seat_.tenancy().runtime(), seat_.uuid(), Nvml(),
                                seat_.nvml_device()};
  if (scene != nullptr && parking::ReadScene(stage, bells, *scene)) {
    Party stranger;
    Party* own = scene->Find(seat_.party_key());
    use(*scene, own != nullptr ? *own : stranger);
  }
  Delete(scene);
  errno = error;
}

bool Commons::HasSwappableTenants() {
  bool found = false;
  WithScene(Bells::kLeave, [&](const Scene&, const Party&) { found = true; });
  return found;
}

std::optional<parking::Ruling> Commons::Ask(uint64_t bytes, Nanos since, Bells bells) {
  std::optional<parking::Ruling> ruling;
  WithScene(bells, [&](const Scene& scene, Party& own) {
    own.wanted = bytes;
    own.wanted_since = since;
    ruling = parking::Decide(scene, own);
  });
  return ruling;
}

bool Commons::Permits(uint64_t bytes, Shown shown, Nanos since) {
  const Nanos now = Now();
  const Lock lock(mutex_);
  if (bytes < allowance_ && now - allowed_at_ < kLookStandsFor) {
    allowance_ -= bytes;
    return true;
  }
  parking::Ruling ruling = {.verdict = parking::Verdict::kGo};
  WithScene(Bells::kLeave, [&](Scene& scene, Party& own) {
    uint64_t& counted = shown == Shown::kAsHeld ? own.held : own.taking;
    counted = Excess(counted, bytes);
    if (shown == Shown::kAsHeld) scene.free += bytes;
    own.wanted = bytes;
    own.wanted_since = since != 0 ? since : now;
    ruling = parking::Decide(scene, own);
  });
  allowance_ = std::min(ruling.spare / kSparePerAllowance, kLargestAllowance);
  allowed_at_ = now;
  return ruling.verdict == parking::Verdict::kGo;
}

uint64_t Commons::Parkable() {
  const Nanos now = Now();
  const Lock lock(mutex_);
  if (now - counted_at_ < kLookStandsFor) return parkable_;
  parkable_ = 0;
  counted_at_ = now;
  WithScene(Bells::kLeave, [&](const Scene& scene, const Party& own) {
    parkable_ = parking::Parkable(scene, own.key);
  });
  return parkable_;
}

}  // namespace aliquot::preload
