#include "cli/control/restorer.h"

#include <fmt/core.h>

#include "cli/control/progress.h"
#include "cli/error.h"
#include "cli/quantities.h"
#include "core/crash_point.h"
#include "core/size.h"
#include "tenant/folder.h"

namespace aliquot::cli::control {
namespace {

constexpr useconds_t kSettlePollMicroseconds = 5000;

// A process shows what it is about to take before it looks for reservations, so one that has missed
// ours is seen here. A record without a time of arrival is of a library that does not show that.
bool MayBeAllocating(const Path& runtime, const std::vector<Member>& members) {
  std::map<uint64_t, Uuid> cards;
  for (const Member& member : members) {
    for (const Holding& holding : member.holdings) cards[holding.card.Key()] = holding.card;
  }
  bool found = false;
  tenant::ForEachTenant(runtime, [&](std::string_view name) {
    for (const auto& [key, card] : cards) {
      tenant::ForEachRecord(tenant::Folder(runtime, name).board(), &card,
                            [&](auto, auto&, const tenant::Record& record) {
                              found |= record.taking != 0 || record.arrived_at == 0;
                            });
    }
  });
  return found;
}

}  // namespace

void Restorer::Reserve(const Member& member) {
  if (reservations_.contains(member.pid)) return;
  std::list<tenant::Reservation> placed;
  for (const Holding& holding : member.holdings) {
    Check(placed.emplace_back().Place(machine_.runtime(), holding.card, RoomToRestore(holding),
                                      holder_));
  }
  reservations_[member.pid] = std::move(placed);
}

void Restorer::KeepUnused(const Uuid& card, uint64_t bytes) {
  if (bytes == 0) return;
  Check(unused_.emplace_back().Place(machine_.runtime(), card, bytes, holder_));
  unused_bytes_[card.Key()] += bytes;
}

void Restorer::Release() {
  reservations_.clear();
  unused_.clear();
  unused_bytes_.clear();
}

void Restorer::RequireFree(const std::vector<Member>& members) const {
  struct Need {
    Uuid card;
    uint64_t bytes = 0;
    uint64_t reserved = 0;
  };
  std::map<uint64_t, Need> needs;
  for (const Member& member : members) {
    for (const Holding& holding : member.holdings) {
      Need& need = needs[holding.card.Key()];
      need.card = holding.card;
      need.bytes += RoomToRestore(holding);
      if (reservations_.contains(member.pid)) need.reserved += RoomToRestore(holding);
    }
  }
  for (auto& [key, need] : needs) {
    if (unused_bytes_.contains(key)) need.reserved += unused_bytes_.at(key);
    // Reservations first: room that leaves one has by then been taken from the card.
    const uint64_t for_others =
        Excess(tenant::ReservedOn(machine_.runtime(), need.card).bytes, need.reserved);
    const std::vector<Card> cards = machine_.Cards();
    const auto card = std::ranges::find(cards, need.card, &Card::uuid);
    if (card == cards.end()) {
      throw Error(fmt::format("NVML does not show the card {}", need.card.ToText().view()));
    }
    if (need.bytes <= Excess(card->free_bytes, for_others)) continue;
    throw Error(fmt::format(
        "it needs {} on GPU {}, which has {} free{} (`aliquot ps` shows who holds the rest)",
        SizeText(need.bytes), card->index, SizeText(card->free_bytes),
        for_others == 0 ? "" : ", with " + SizeText(for_others) + " reserved for another tenant"));
  }
}

void Restorer::SecureRoom(const std::vector<Member>& members) {
  if (members.empty()) return;
  // A reservation that cannot succeed would only make the neighbours' allocations fail.
  RequireFree(members);
  for (const Member& member : members) Reserve(member);
  CrashPoint("room-reserved");
  const Nanos settled = Now() + tenant::kReservationSettleTime;
  while (Now() < settled && MayBeAllocating(machine_.runtime(), members))
    usleep(kSettlePollMicroseconds);
  RequireFree(members);
}

void Restorer::Restore(const Checkpointer& checkpointer, const std::vector<Member>& members) {
  for (auto member = members.begin(); member != members.end(); ++member) {
    // A process of no tenant pays no heed to reservations, and each restore takes a while.
    RequireFree({member, members.end()});
    const Progress progress(fmt::format("[{}/{}] bringing back {} of process {}",
                                        member - members.begin() + 1, members.size(),
                                        SizeText(member->bytes()), member->pid));
    checkpointer.Restore(*member);
    reservations_.erase(member->pid);
  }
}

}  // namespace aliquot::cli::control
