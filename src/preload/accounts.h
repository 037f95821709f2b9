// The compute accounts of every tenant that the process belongs to, on one card.
//
// The outermost tenant deals with the neighbours. The ones inside it only add their own caps.
// Not thread-safe: Pacer keeps it under its lock.
#pragma once

#include "pacing/meter.h"
#include "preload/neighbourhood.h"
#include "preload/seat.h"

namespace aliquot::preload {

struct Ruling {
  pacing::Verdict verdict = pacing::Verdict::kOnShare;
  Nanos debt = 0;  // For how long a cap will go on saying wait. 0 if the reason is a neighbour.
  Nanos owed = 0;  // The same debt in card time.
  Nanos run_ahead = 0;
  pacing::Company company = pacing::Company::kAlone;
};

class Accounts {
 public:
  explicit Accounts(Seat& seat) : seat_(seat) {}

  // Reads the board.
  void Look(Nanos now, bool busy, Discovery discovery);
  int others_busy() const { return neighbourhood_.others_busy(); }
  int crowd() const { return neighbourhood_.crowd(); }

  // `ran_ahead`: the program queues long stretches of work, and had when the hold began.
  Ruling Decide(Nanos now, bool held, bool ran_ahead);

  void Charge(const pacing::Reading& reading, bool borrowed, Nanos now);
  void CountWaiting(Nanos time);

 private:
  pacing::Situation SituationAt(size_t level, Nanos now, bool held);
  void Reprice(Nanos now);
  size_t outermost() const { return seat_.tenancy().depth() - 1; }

  Seat& seat_;
  CurrentLimits limits_;
  Neighbourhood neighbourhood_;
  std::array<bool, kMaxNesting> in_debt_ = {};  // At the last ruling.
  bool opened_ = false;
  uint32_t priced_version_ = 0;
};

}  // namespace aliquot::preload
