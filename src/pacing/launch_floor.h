// The least that launches are charged while samples cannot see them.
//
// A sampler that wakes on the launching thread's CPU stops that thread, and a short queue has
// drained before it can ask. Then some launches are timed, and the process pays at least their mean
// for each launch. So that this is never more than it used, they are chosen by count and not by
// time, and each counts only until the next launch.
#pragma once

#include "core/clock.h"

namespace aliquot::pacing {

class LaunchFloor {
 public:
  // For each sample while launches flow. One intrudes if it finds nothing in flight, and may itself
  // have been the cause.
  void Sampled(bool intruded, Nanos now);
  bool IsInForce(Nanos now) const { return now < in_force_until_; }

  // For how long one launch kept the card busy before the next was made.
  void Timed(Nanos length);

  // All that the process is charged, including what Shortfall returned.
  void Charged(Nanos card_time);

  // The card time to charge beyond the samples, after `launches` more that were made in `elapsed`,
  // not counting holds.
  Nanos Shortfall(int launches, Nanos elapsed);

 private:
  int suspicion_ = 0;
  Nanos in_force_until_ = 0;
  Nanos mean_length_ = 0;
  Nanos unpaid_ = 0;
};

}  // namespace aliquot::pacing
