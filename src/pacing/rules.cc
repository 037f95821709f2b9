#include "pacing/rules.h"

#include <algorithm>

namespace aliquot::pacing {
namespace {

// A tenant that became overdue runs until it has spent this much of its credit.
constexpr Nanos kCatchUp = 25 * kMillisecond;

// Time is taken back from borrowers first, and only this much later from a tenant on its share.
constexpr Nanos kLaterOverdue = kOverdue + 75 * kMillisecond;

// A tenant that is being held anyway asks for its turn when it has this much credit, so that the
// card does not change hands too often. With the second amount it no longer waits for its turn.
constexpr Nanos kLeastTurn = 4 * kMillisecond;
constexpr Nanos kTurnPatience = 50 * kMillisecond;

// Each hold costs a tenant some 100 us in which it is charged and the card starves. So one that
// queues work anyway waits for this much card time, or this long, before it goes on.
constexpr Nanos kLeastRun = 5 * kMillisecond;
constexpr Nanos kLongestSaving = 12 * kMillisecond;

// A capped tenant that is busy with less debt than this is finishing what its share paid for.
constexpr Nanos kFinishingDebt = 250 * kMillisecond;

// In card time: how far a borrower may get ahead of another, and how far it may stay behind.
constexpr Nanos kBorrowLead = 4 * kMillisecond;
constexpr Nanos kBorrowLag = 50 * kMillisecond;

constexpr double kAuditedPart = 0.9;
constexpr Nanos kAuditSlack = 200 * kMillisecond;
constexpr Nanos kAuditLag = kSecond;

double Weight(const Terms& terms) { return terms.share > 0 ? terms.share / 100.0 : kFloor; }

Nanos Cost(Nanos card_time, double rate) {
  return static_cast<Nanos>(static_cast<double>(card_time) / rate);
}

Nanos Credit(const Neighbour& neighbour, Nanos now) { return now - neighbour.account.paid_until; }

bool IsOverdue(Nanos credit, bool held, Nanos from = kOverdue) {
  return credit >= (held ? from : from - kCatchUp);
}

// Whether the neighbour is using the card, or waiting to, on a share of its own.
bool IsOwed(const Neighbour& neighbour, Nanos now) {
  if (neighbour.terms.share == 0 || !neighbour.Wants()) return false;
  if (neighbour.busy == 0) return Credit(neighbour, now) >= kLeastTurn;
  return Credit(neighbour, now) >= (neighbour.terms.IsCapped() ? -kFinishingDebt : 0);
}

bool GoesFirst(const Neighbour& neighbour, const Situation& self) {
  if (neighbour.terms.priority >= self.terms.priority || !neighbour.Wants()) return false;
  const bool owed = IsOwed(neighbour, self.now);
  if (!owed && neighbour.terms.IsCapped()) return false;
  return !IsOverdue(self.credit(), self.held,
                    owed && neighbour.busy > 0 ? kLaterOverdue : kOverdue);
}

// Two busy processes lose time to the driver's context switches, and the driver does not split the
// rest evenly between short and long bursts. Taking turns avoids both and costs no throughput,
// because credit grows meanwhile.
bool HasTurnBefore(const Neighbour& neighbour, const Situation& self) {
  if (neighbour.terms.priority > self.terms.priority) return false;
  if (neighbour.terms.policy == Policy::kDisable || neighbour.terms.share == 100) return false;
  return neighbour.busy > 0 ||
         (IsOwed(neighbour, self.now) && Credit(neighbour, self.now) > self.credit());
}

// Tenants without a share are left to the driver's time-slicing, which is already even.
bool BorrowsBeside(const Neighbour& neighbour, const Situation& self) {
  return neighbour.terms.MayBorrow() && neighbour.Wants() &&
         neighbour.terms.priority == self.terms.priority &&
         (neighbour.terms.share > 0 || self.terms.share > 0);
}

bool ForbidsBorrowing(const Neighbour& neighbour, const Situation& self) {
  if (IsOwed(neighbour, self.now) &&
      (neighbour.terms.priority <= self.terms.priority ||
       IsOverdue(Credit(neighbour, self.now), neighbour.busy == 0))) {
    return true;
  }
  const Nanos lead = self.held ? 0 : Cost(kBorrowLead, Weight(self.terms));
  // One that only waits will take the card when it next looks, and until then it is free.
  return BorrowsBeside(neighbour, self) && neighbour.busy > 0 &&
         neighbour.account.borrow_clock + lead < self.account.borrow_clock;
}

bool Any(const Situation& self, bool (*holds)(const Neighbour&, const Situation&)) {
  return std::ranges::any_of(self.neighbours, [&](const Neighbour& n) { return holds(n, self); });
}

}  // namespace

Verdict Decide(const Situation& situation) {
  if (situation.terms.policy == Policy::kDisable) return Verdict::kOnShare;
  const Nanos credit = situation.credit();
  if (TimeInDebt(situation) > 0 || Any(situation, GoesFirst)) return Verdict::kWait;
  if (credit >= 0 && !(situation.held && credit < kTurnPatience && Any(situation, HasTurnBefore))) {
    return Verdict::kOnShare;
  }
  if (situation.terms.IsCapped() || Any(situation, ForbidsBorrowing)) return Verdict::kWait;
  return Verdict::kBorrowed;
}

Nanos TimeInDebt(const Situation& situation) {
  if (!situation.terms.IsCapped()) return 0;
  const Nanos saving = std::min(kLongestSaving, Cost(kLeastRun, Weight(situation.terms)));
  const bool saves = situation.saves_up && situation.terms.share < 100;
  return std::max<Nanos>((saves ? saving : 0) - situation.credit(), 0);
}

double Rate(const Situation& situation) {
  if (situation.terms.share > 0) return Weight(situation.terms);
  const auto others = std::ranges::count_if(
      situation.neighbours, [](const Neighbour& n) { return n.terms.share == 0 && n.Wants(); });
  return kFloor / static_cast<double>(others + 1);
}

Nanos Pay(const Situation& situation, Nanos card_time, Nanos idle_time) {
  Nanos credit = std::min(situation.credit(), kMostCredit);
  // Idling takes back what it earned and as much again: a tenant with time to spare has caught up.
  const Nanos saved = std::min(kIdleCredit, Cost(kIdleCardTime, Rate(situation)));
  if (credit > saved) credit = std::max(saved, credit - 2 * std::min(idle_time, kMostCredit));
  credit -= Cost(card_time, Rate(situation));
  // A tenant whose launches are never held owes nothing for that.
  const Nanos most_debt = situation.terms.policy == Policy::kDisable
                              ? kIdleCredit
                              : Cost(kMostDebt, Weight(situation.terms));
  return situation.now - std::max(credit, -most_debt);
}

Nanos Reprice(Nanos paid_until, int old_share, int new_share, Nanos now) {
  if (paid_until <= now || old_share == 0) return paid_until;
  return new_share == 0 ? now : now + (paid_until - now) / new_share * old_share;
}

Nanos Borrow(const Situation& situation, Nanos card_time) {
  const double weight = Weight(situation.terms);
  Nanos least = INT64_MAX;
  for (const Neighbour& neighbour : situation.neighbours) {
    if (BorrowsBeside(neighbour, situation)) {
      least = std::min(least, neighbour.account.borrow_clock);
    }
  }
  Nanos clock = situation.account.borrow_clock;
  if (least != INT64_MAX) clock = std::max(clock, least - Cost(kBorrowLag, weight));
  return clock + Cost(card_time, weight);
}

Account Audit::Check(const Neighbour& claimed, Nanos card_time, const Account& own, Nanos now) {
  const double weight = Weight(claimed.terms);
  reckoned_.paid_until = std::max(reckoned_.paid_until, now - kMostCredit);
  reckoned_.borrow_clock =
      std::max(reckoned_.borrow_clock, own.borrow_clock - Cost(kAuditLag, weight));

  Neighbour believed = claimed;
  believed.account = {std::max(claimed.account.paid_until, reckoned_.paid_until - kAuditSlack),
                      std::max(claimed.account.borrow_clock, reckoned_.borrow_clock)};
  const bool on_share = IsOwed(believed, now) || reckoned_.paid_until < now;
  Nanos& charged = on_share ? reckoned_.paid_until : reckoned_.borrow_clock;
  charged += Cost(card_time, weight / kAuditedPart);
  return believed.account;
}

}  // namespace aliquot::pacing
