#include <fmt/core.h>

#include "cli/control/grant_room.h"
#include "cli/control/reach.h"
#include "cli/control/restorer.h"
#include "cli/control/room_wish.h"
#include "cli/control/swap.h"
#include "cli/error.h"
#include "core/size.h"

namespace aliquot::cli::control {
namespace {

// More than a context takes of its card beyond NVML's figure for the process.
constexpr uint64_t kUnlistedBytes = 16 * kMiB;

// Whether the member is in a nested tenant that was swapped on its own account.
bool StaysSwapped(const Census& census, const std::string& name, const Member& member) {
  const SeenTenant* inner = census.Find(member.holdings.front().tenant);
  if (inner == nullptr) return false;
  for (const SeenTenant* link : census.Chain(*inner)) {
    if (link->name == name) return false;
    if (link->grant.state == RunState::kSwapped) return true;
  }
  return false;
}

uint64_t BytesOn(const Uuid& card, const std::vector<Member>& members) {
  uint64_t bytes = 0;
  for (const Member& member : members) {
    for (const Holding& holding : member.holdings)
      bytes += holding.card == card ? holding.bytes : 0;
  }
  return bytes;
}

// A swapped tenant's memory grant is free for others to take. A swappable one's is never booked.
void RequireGrantRoom(Machine& machine, const Grant& grant, const std::vector<Member>& members,
                      const std::vector<Member>& away) {
  if (grant.swappable) return;
  const std::vector<CardRoom> rooms = RoomsFor(machine, grant, {});
  for (const CardGrant& card : grant.cards()) {
    // What a killed command left on the card already counts as taken.
    const uint64_t present = BytesOn(card.uuid, members) - BytesOn(card.uuid, away) +
                             (members.size() - away.size()) * kUnlistedBytes;
    RequireRoom(rooms, {card.uuid, Excess(card.memory_bytes, grant.within.empty() ? present : 0)});
  }
}

// The part that the restorer does not reserve anyway.
void KeepUnusedGrant(const Grant& grant, const std::vector<Member>& members, Restorer& restorer) {
  if (grant.swappable || !grant.within.empty()) return;
  for (const CardGrant& card : grant.cards()) {
    restorer.KeepUnused(card.uuid, Excess(card.memory_bytes, BytesOn(card.uuid, members)));
  }
}

}  // namespace

SwappedIn SwapIn(Machine& machine, Controller& controller, const DeferredInterruptions& signals,
                 IfShort if_short) try {
  RequireWholeView(machine, controller);
  const Census census = controller.Look();
  std::vector<Member> members = FindAllMembers(controller, controller.ReadNote());
  std::erase_if(members, [&](const Member& member) {
    return StaysSwapped(census, controller.name(), member);
  });

  SwappedIn result;
  std::optional<Checkpointer> checkpointer;
  if (!members.empty()) checkpointer.emplace(machine);
  const std::vector<Member> away = checkpointer ? checkpointer->Away(members) : members;
  for (const Member& member : away) result.bytes += member.bytes();

  if (if_short == IfShort::kHaveOthersParked && controller.grant().within.empty()) {
    RequireGrantRoom(machine, controller.grant(), members, away);
    AwaitRoom(machine, controller, away, signals);
  }
  Restorer restorer(machine, controller.grant());
  {
    const AdmissionLock lock(machine.runtime());
    RequireGrantRoom(machine, controller.grant(), members, away);
    KeepUnusedGrant(controller.grant(), members, restorer);
    restorer.SecureRoom(away);
  }
  signals.ThrowIfInterrupted();
  if (checkpointer) restorer.Restore(*checkpointer, away);
  for (const Member& member : members) {
    const Phase phase = checkpointer->PhaseOf(member);
    if (phase == Phase::kLocked) checkpointer->Unlock(member);
    if (phase == Phase::kFailed) result.lost.push_back(member.pid);
  }
  // Paused, it claims its grant again. Running, it would find its own reservations in its way.
  controller.ChangeState(RunState::kPaused);
  restorer.Release();
  controller.ChangeState(RunState::kRunning);
  return result;
} catch (const std::exception& cause) {
  throw MoveError(fmt::format("cannot resume {0}: {1}\n{0} stays paused, and can be resumed later.",
                              controller.label(), cause.what()),
                  cause);
}

}  // namespace aliquot::cli::control
