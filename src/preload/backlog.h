// The batches that this process has queued on one card: how many a stream may have, and what to do
// when they make no progress.
//
// Each stream has its own allowance, so that a long kernel on one does not slow down the others.
// Pacer keeps it under its lock.
#pragma once

#include "pacing/run_ahead.h"
#include "pacing/stall_guard.h"
#include "preload/in_flight.h"
#include "preload/sibling_stalls.h"

namespace aliquot::preload {

class Backlog {
 public:
  Backlog(const InFlight& in_flight, const SiblingStalls& siblings)
      : in_flight_(in_flight), siblings_(siblings) {}

  void Used(Nanos card_time) { batcher_.Used(card_time); }
  void Plan(Nanos run_ahead) { batching_ = batcher_.Plan(run_ahead); }
  const pacing::Batching& batching() const { return batching_; }

  // The next launches may cost anything.
  void Doubt() { batcher_.Doubt(static_cast<int>(batches_.size())); }

  // Behind the last launch of a batch, by the thread that made it.
  void EndBatch(const Watch& watch, CUstream stream, int launches);

  // Forgets the batches that have finished. `held`: no new ones are being added.
  void Retire(Nanos now, bool held);

  bool empty() const { return batches_.empty(); }
  size_t size() const { return batches_.size(); }
  bool IsOneBatchOf(const Watch& watch) const { return size() == 1 && CountOf(&watch) == 1; }

  // The expected time of the batches that wait behind another on the stream of the oldest.
  Nanos Queued() const {
    return empty() ? 0 : (CountOf(batches_[0].watch) - 1) * batching_.duration;
  }

  bool IsFull(const Watch& watch) const;
  bool AnyFull() const;

  // What the sampler saw: whether anything is busy, and whether awaited() is.
  void Observed(bool busy, bool awaited_busy, Nanos now);

  // The stream whose work a held launch is waiting for, or null.
  const Watch* awaited() const { return awaited_; }

  // Asked while a launch is held. True: let it go, because work may be waiting for it. `busy` is
  // null if nothing is in flight.
  bool GivesWay(const Watch* busy, Nanos now, Nanos debt);
  bool GivesWayToSibling(const Watch& watch, Nanos now, Nanos owed) {
    return siblings_.LetsThrough(now, owed, IsFull(watch), empty());
  }
  bool sibling_stalled(Nanos now) const { return siblings_.Any(now); }

  // A launch went ahead in the ordinary way, and no other is waiting.
  void Unblocked();
  bool stalled() const { return guard_.stalled(); }

  // `gone` is a context or its owner.
  void Forget(const void* gone);

 private:
  struct Batch {
    OwnEvent event;
    const Watch* watch = nullptr;
    CUcontext context = nullptr;
    const void* owner = nullptr;
    int launches = 0;
  };

  int CountOf(const Watch* watch) const;
  void Progress(Nanos now);

  const InFlight& in_flight_;
  pacing::Batcher batcher_;
  pacing::Batching batching_;
  Bag<Batch> batches_;  // Oldest first.
  Bag<Batch> spare_;
  pacing::StallGuard guard_;
  SiblingStalls siblings_;
  const Watch* awaited_ = nullptr;
};

}  // namespace aliquot::preload
