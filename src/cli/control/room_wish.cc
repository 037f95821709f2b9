#include "cli/control/room_wish.h"

#include "cli/error.h"

namespace aliquot::cli::control {
namespace {

constexpr useconds_t kWishPollMicroseconds = 10'000;

}  // namespace

void NoteNeeds(const std::vector<Member>& away, parking::Standing& standing) {
  standing.needs = {};
  for (const Member& member : away) {
    for (const Holding& holding : member.holdings) {
      const auto need = std::ranges::find_if(standing.needs, [&](const parking::Need& each) {
        return each.card == holding.card.Key() || each.card == 0;
      });
      if (need == standing.needs.end()) continue;
      need->card = holding.card.Key();
      need->bytes += holding.bytes;
      need->margin += RoomToRestore(holding) - holding.bytes;
    }
  }
}

parking::Scene* SceneReader::Read(const Uuid& card, parking::Bells bells) {
  const auto found = std::ranges::find(cards_, card, &Card::uuid);
  if (found == cards_.end()) return nullptr;
  const parking::Stage stage = {machine_.runtime(), card, machine_.nvml(), found->handle};
  return parking::ReadScene(stage, bells, *scene_) ? scene_.get() : nullptr;
}

parking::Ruling SceneReader::RuleOnReturn(const Grant& grant, const parking::Standing& standing) {
  const parking::Bells bells = ringer_.At(Now());
  parking::Ruling worst = {.verdict = parking::Verdict::kGo};
  for (const CardGrant& card : grant.cards()) {
    const auto need = std::ranges::find(standing.needs, card.uuid.Key(), &parking::Need::card);
    if (need == standing.needs.end()) continue;
    parking::Scene* scene = Read(card.uuid, bells);
    parking::Party* own = scene ? scene->Find(parking::KeyOfTenant(grant.name.view())) : nullptr;
    if (own == nullptr) continue;
    own->wanted = need->bytes;
    own->margin = need->margin;
    own->wanted_since = standing.wanted_since;
    const parking::Ruling ruling = Decide(*scene, *own);
    worst.verdict = std::max(worst.verdict, ruling.verdict);
    worst.borrows |= ruling.borrows;
  }
  return worst;
}

void AwaitRoom(Machine& machine, const Controller& controller, const std::vector<Member>& away,
               const DeferredInterruptions& signals) {
  parking::Standing standing;
  standing.whereabouts = parking::Whereabouts::kParked;
  standing.wanted_since = Now();
  NoteNeeds(away, standing);
  SceneReader scenes(machine);
  const tenant::Folder folder(machine.runtime(), controller.name());
  const AsOwner as_owner(folder.path());
  parking::OwnStanding published;
  if (!published.Publish(folder, standing, parking::Speaker::kResume).ok()) return;
  for (bool told = false;
       scenes.RuleOnReturn(controller.grant(), standing).verdict == parking::Verdict::kWait;
       usleep(kWishPollMicroseconds)) {
    if (!std::exchange(told, true)) Say("waiting for swappable tenants to be parked");
    standing.wanted_until = Now() + tenant::kLease;
    published.Update(standing);
    signals.ThrowIfInterrupted();
  }
}

}  // namespace aliquot::cli::control
