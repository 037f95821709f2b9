// What a tenant or a process has used of one card so far.
#pragma once

#include <map>

#include "census/census.h"

namespace aliquot::census {

struct Totals {
  double card_seconds = 0;
  double borrowed_seconds = 0;
  double waiting_seconds = 0;
  uint64_t refusals = 0;

  // From a tenant's file, which may hold any numbers.
  static Totals Of(Nanos card_time, Nanos borrowed_time, Nanos waiting_time, uint64_t refusals);

  Totals& operator+=(const Totals& more);

  // Never less than nothing.
  Totals Since(const Totals& earlier) const;
};

// The part of `interval` that `seconds` is, from 0 to 100.
double Percent(double seconds, Nanos interval);

// Unlike the records, a ledger remembers the processes that have ended.
struct LedgerTotals {
  enum class State {
    kRead,
    kAbsent,  // Not in the tenant's folder, or not for this user to see.
    kDamaged,
  };

  State state = State::kAbsent;
  std::map<uint64_t, Totals> by_card;  // By Uuid::Key(). Only the cards that it has used.
};

// The folder of the private grant. Empty if there is none, or if a symlink leads to it.
Path FindHome(const Path& runtime, const SeenTenant& seen);

LedgerTotals ReadLedgerTotals(const Path& runtime, const SeenTenant& seen);

}  // namespace aliquot::census
