#include "pacing/run_ahead.h"

#include <algorithm>
#include <utility>

namespace aliquot::pacing {
namespace {

constexpr Nanos kBatch = kMillisecond;
constexpr Nanos kBesideHigherPriority = 450 * kMicrosecond;
constexpr Nanos kShortest = 2 * kBatch;
constexpr Nanos kBesideIdleNeighbour = 20 * kMillisecond;
constexpr Nanos kLongest = 200 * kMillisecond;

// How long a capped tenant may have to wait for having run ahead.
constexpr Nanos kStall = 8 * kMillisecond;

// Fewer than the driver queues, or recording our own event could be the call that blocks.
constexpr int kMostLaunches = 768;

constexpr Nanos kLongBurst = 6 * kMillisecond;

constexpr double kMemory = 30 * kMillisecond;

// How long the tenant can keep the card before it is `debt` behind.
Nanos TimeUntil(Nanos debt, const Situation& situation) {
  const int share = situation.terms.share;
  if (share == 100) return kLongest;
  const Nanos credit = std::clamp<Nanos>(situation.credit(), 0, kMostCredit);
  return std::clamp((credit + debt) * share / (100 - share), kShortest, kLongest);
}

}  // namespace

Nanos AllowedRunAhead(const Situation& situation) {
  const Terms& terms = situation.terms;
  if (terms.policy == Policy::kDisable) return kUnbounded;
  Nanos allowed = terms.IsCapped() && terms.share < 100 ? TimeUntil(kStall, situation) : kUnbounded;
  for (const Neighbour& neighbour : situation.neighbours) {
    if (neighbour.terms.priority < terms.priority) return kBesideHigherPriority;
    if (terms.IsCapped() || (terms.share == 0 && neighbour.terms.share == 0)) continue;
    const bool soon = neighbour.active && neighbour.terms.priority == terms.priority;
    allowed = std::min(allowed, std::max(TimeUntil(0, situation), soon ? 0 : kBesideIdleNeighbour));
  }
  return allowed;
}

void Batcher::Used(Nanos card_time) {
  const double kept = kMemory / (kMemory + static_cast<double>(card_time));
  card_time_ = (card_time_ + static_cast<double>(card_time)) * kept;
  launches_ *= kept;
}

Batching Batcher::Plan(Nanos run_ahead) const {
  if (run_ahead == kUnbounded) return {kLargestBatch, 0, 0};
  const double cost = std::clamp(card_time_ / std::max(launches_, 1e-3), 1.0, 1e11);
  const Nanos wanted = std::clamp(run_ahead / kMostBatches, std::min(kBatch, run_ahead), kLongest);
  // Until some batches have finished, each launch might be a very long one.
  const int finished = std::max(finished_, 0);
  const int trusted = std::min(kLargestBatch, 1 << finished);
  Batching batching;
  batching.launches = static_cast<int>(
      std::clamp(static_cast<double>(wanted) / cost, 1.0, static_cast<double>(trusted)));
  batching.duration = static_cast<Nanos>(cost * batching.launches);
  if (run_ahead >= kShortest) {
    const Nanos fitting = run_ahead / std::max<Nanos>(batching.duration, 1);
    batching.in_flight = static_cast<int>(std::clamp<Nanos>(
        fitting, 2, std::min({2 + finished, kMostBatches, kMostLaunches / batching.launches})));
  }
  return batching;
}

void Bursts::Arrived(size_t unfinished) {
  // One may be the batch that the launch before this has just ended.
  if (unfinished > (std::exchange(held_, false) ? 0U : 1U)) return;
  if (batches_ > 1) last_ = current_;
  current_ = batches_ = 0;
}

void Bursts::BatchEnded(Nanos duration) {
  current_ = std::min(current_ + duration, kLongBurst);
  batches_ = std::min(batches_ + 1, kMostBatches);
}

bool Bursts::are_long() const { return std::max(current_, last_) >= kLongBurst; }

}  // namespace aliquot::pacing
