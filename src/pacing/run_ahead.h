// How far a program may launch ahead of the card.
//
// A launch cannot be taken back, so whatever is queued when a tenant must stop still runs. The
// queue is kept as short as the situation needs and no shorter, because a program that cannot run
// ahead leaves the card idle whenever its own thread is busy.
#pragma once

#include <algorithm>

#include "pacing/rules.h"

namespace aliquot::pacing {

inline constexpr Nanos kUnbounded = INT64_MAX;
inline constexpr int kMostBatches = 16;
inline constexpr int kLargestBatch = 256;

// The card time that may be in flight.
Nanos AllowedRunAhead(const Situation& situation);

// An event follows each batch of launches, and only so many batches are in flight.
struct Batching {
  int launches = 1;
  int in_flight = 1;   // 0: any number, and no events.
  Nanos duration = 0;  // Expected, of one batch.
};

// Learns what a launch costs, and turns a run-ahead into batches.
class Batcher {
 public:
  void Used(Nanos card_time);

  // Launches count when they are known to have run. Counting queued ones would make each look
  // cheaper, and so let still more be queued.
  void BatchFinished(int launches) {
    launches_ += launches;
    finished_ = std::min(finished_ + 1, kMostBatches);
  }

  // Plans as cautiously as at the start, until batches after the `outstanding` ones have finished.
  void Doubt(int outstanding) { finished_ = -outstanding; }

  // For launches that no event follows.
  void LaunchedUnmarked(int launches) { launches_ += launches; }

  Batching Plan(Nanos run_ahead) const;

 private:
  // Both fade as card time passes.
  double launches_ = 0;
  double card_time_ = 0;
  int finished_ = 0;
};

// Whether the program queues long stretches of work before it waits for any. Only then can it save
// up for a run unnoticed: a server with short requests would see most pass at once, and some stall.
class Bursts {
 public:
  // A launch comes to the gate, and finds so many batches unfinished.
  void Arrived(size_t unfinished);

  // That launch was held, so the queue has drained through no wish of the program's.
  void Held() { held_ = true; }

  void BatchEnded(Nanos duration);
  bool are_long() const;

 private:
  Nanos current_ = 0;
  Nanos last_ = 0;
  int batches_ = 0;
  bool held_ = false;
};

}  // namespace aliquot::pacing
