// The way out of a wait when the work that needs our launch is another process's, or on another
// card, as between the ranks of a collective. A rank that spins for its peer is charged for that
// time, so without this each would in turn be held for longer than the last.
//
// Not thread-safe: Pacer keeps it under its lock.
#pragma once

#include <utility>

#include "pacing/stall_guard.h"
#include "tenant/board.h"
#include "tenant/ledger_format.h"

namespace aliquot::preload {

class SiblingStalls {
 public:
  SiblingStalls(tenant::LedgerHeader& shared, uint64_t own_id, uint64_t card)
      : shared_(shared), own_id_(own_id), card_(card) {}

  // Our own work is in flight, and nothing of it has finished since the last call of either.
  void StillBusy(Nanos now) {
    if (busy_since_ == 0) busy_since_ = now;
    // There is room for one stall, and the one that lasts gets it in the end.
    if (now - busy_since_ < kWorthTelling || Any(now)) return;
    shared_.stalled_by = own_id_;
    shared_.stalled_card = card_;
    shared_.stalled_until = now + tenant::kLease;
    told_ = true;
  }

  void Progress() {
    busy_since_ = 0;
    if (!std::exchange(told_, false) || shared_.stalled_by != own_id_) return;
    shared_.stalled_until = 0;
    shared_.stalls_ended.fetch_add(1);
    ++seen_ended_;
  }

  // Whether a sibling's work makes no progress.
  bool Any(Nanos now) const {
    return tenant::InForce(shared_.stalled_until, now) && shared_.stalled_by != own_id_;
  }

  // Asked while a launch is held. `owed` is the debt in card time, and `full` whether the launch's
  // stream has all the work that it may queue, and `idle` whether we have none. True: let this one
  // go.
  bool LetsThrough(Nanos now, Nanos owed, bool full, bool idle) {
    // A peer's wait ends with our work, but is told to have ended only at its next sample. Were we
    // to follow that, the peer would then follow us, and neither would ever stop.
    if (idle && !was_idle_) idle_since_ = now;
    was_idle_ = idle;
    // Another card's work adds nothing to this card's debt, so that wait ends by itself.
    if (Any(now) && shared_.stalled_card != card_) {
      const bool confirmed = shared_.stalled_until - tenant::kLease > idle_since_;
      const bool follows = confirmed && owed > 0 && owed < kOverdraft && !full;
      if (follows) was_idle_ = false;
      return follows;
    }
    const uint32_t ended = shared_.stalls_ended;
    if (std::exchange(seen_ended_, ended) != ended ||
        !tenant::InForce(shared_.stalled_until, now)) {
      guard_.Progress(now);
    }
    // More patience for more debt would feed the spiral: the wait itself is what adds to the debt.
    return Any(now) && guard_.LetsThrough(now, 0);
  }

  void Unblocked() {
    guard_.Unblocked();
    was_idle_ = false;
  }

 private:
  static constexpr Nanos kWorthTelling = 3 * kMillisecond;

  // Each card has its own account, so one rank is often out of credit while another is not. Up to
  // this debt it follows at once. The debt is paid later, so over time the share still holds.
  static constexpr Nanos kOverdraft = 100 * kMillisecond;

  tenant::LedgerHeader& shared_;
  uint64_t own_id_;
  uint64_t card_;
  pacing::StallGuard guard_;
  Nanos busy_since_ = 0;
  uint32_t seen_ended_ = 0;
  Nanos idle_since_ = 0;
  bool was_idle_ = false;
  bool told_ = false;
};

}  // namespace aliquot::preload
