// Turns samples of "is there work in flight?" into time on the card, and says when to look next.
//
// While launches flow, work comes and goes between samples, and often in step with the limiter
// itself. Samples then arrive as a Poisson process, and each stands for the time up to the next.
// That is right on average whatever the program does, as no rhythm can line up with it. Where few
// of them differ they say less each, and so come further apart.
//
// While launches are held, work can only drain. The one edge is found by frequent samples, and the
// Poisson clock stands still until launches flow again.
#pragma once

#include "core/clock.h"

namespace aliquot::pacing {

struct Reading {
  Nanos card_time = 0;  // Busy time, divided by the number of busy processes.
  Nanos idle_time = 0;  // With no work in flight, and no launch held either.
};

// Who depends on learning soon that the process has finished.
enum class Company { kAlone, kActiveNeighbour, kWaitingNeighbour };

class Meter {
 public:
  explicit Meter(uint64_t seed) : random_(seed | 1U) {}

  // Each of these returns the time since the last of them. `others` counts the other busy
  // processes on the card.
  Reading Sample(Nanos now, bool busy, int others);
  Reading Hold(Nanos now, bool busy, int others, Nanos queued = 0);  // Work that is yet to start.
  Reading Release(Nanos now, int others);
  Reading LetThrough(Nanos now, int others);  // A launch goes although launches are held.

  // While launches flow: what the last sample stands for so far. Charging that between samples
  // changes no total, and keeps a long interval from becoming a long debt.
  Reading Accrue(Nanos now) { return Advance(now, weight_); }

  // Leaves out the time since the last of them, in which nothing was sampled.
  void Skip(Nanos now) { last_ = now; }

  // A launch has returned, and nothing else is in flight. After a hold that call is slow, and the
  // sampler is not yet up to see the card idle during it. So it is left out.
  void LaunchedOnIdle(Nanos now);

  // `crowd` also counts those that had work a moment ago.
  Nanos NextInterval(Company company, int others, int crowd);

  bool charging() const { return weight_ > 0; }
  bool held() const { return held_; }
  bool ran_ahead() const { return ran_ahead_; }  // Whether the last Hold had queued work.

 private:
  Reading Advance(Nanos now, double weight);
  void Count(bool differs);
  double Uniform();
  double Exponential();

  uint64_t random_;
  Nanos last_ = 0;
  Nanos held_since_ = 0;
  double weight_ = 0;     // The process's part of the card at the last sample.
  Nanos slowing_ = 0;     // Added to the mean interval.
  Nanos hurried_ = 0;     // The mean interval that a waiting neighbour can afford.
  int samples_ = 0;       // In this round,
  int changes_ = 0;       // how many of them differed from the one before,
  Nanos flowed_ = 0;      // and for how long launches flowed.
  Nanos busy_until_ = 0;  // While held: the work is not expected to end before this.
  bool held_in_round_ = false;
  bool ran_ahead_ = false;
  bool carefree_ = false;
  bool held_ = false;
  bool just_released_ = false;
  bool busy_before_hold_ = false;
};

}  // namespace aliquot::pacing
