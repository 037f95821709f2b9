// The least that launches are charged while samples cannot see them.
//
// A sampler that wakes on the launching thread's CPU stops that thread, and a short queue has
// drained before it can ask. Then some launches are timed on the card, and the process pays at
// least their mean length for each launch.
#pragma once

#include "core/clock.h"

namespace aliquot::pacing {

class LaunchFloor {
 public:
  // A sample found nothing in flight, and may itself have been the cause.
  void SampleIntruded() { wants_timing_ = true; }

  bool wants_timing() const { return wants_timing_; }
  void Timed(Nanos length, Nanos now);

  // All that the process is charged, including what Shortfall returned.
  void Charged(Nanos card_time);

  // The card time to charge beyond the samples, after `launches` more that were made in `elapsed`.
  Nanos Shortfall(int launches, Nanos elapsed, Nanos now);

 private:
  bool IsInForce(Nanos now) const;

  bool wants_timing_ = false;
  int timings_ = 0;
  Nanos timed_at_ = 0;
  Nanos mean_length_ = 0;
  Nanos unpaid_ = 0;
};

}  // namespace aliquot::pacing
