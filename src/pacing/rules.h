// Who may launch now, as pure functions of time and the board (docs/compute.md).
#pragma once

#include <span>

#include "core/clock.h"
#include "core/grant.h"

namespace aliquot::pacing {

// Credit is kept as time: a tenant that has paid until 100 ms ago may use 100 ms times its share.
inline constexpr Nanos kIdleCredit = 100 * kMillisecond;   // The most that idling earns.
inline constexpr Nanos kIdleCardTime = 30 * kMillisecond;  // And the most in card time.
inline constexpr Nanos kOverdue = 150 * kMillisecond;     // From here on a tenant yields to nobody.
inline constexpr Nanos kMostCredit = 300 * kMillisecond;  // The most that being delayed earns.

// In card time. Only work that is stuck runs up so much, and its job should not be held for hours.
inline constexpr Nanos kMostDebt = 30 * kSecond;

// What all the tenants without a share get between them, whoever else wants the card.
inline constexpr double kFloor = 0.02;

struct Terms {
  int share = 0;  // Percent, or 0 for none.
  Policy policy = Policy::kForce;
  int priority = kDefaultPriority;

  bool IsCapped() const { return policy == Policy::kForce && share > 0; }
  bool MayBorrow() const { return policy != Policy::kDisable && !IsCapped(); }
};

struct Account {
  Nanos paid_until = 0;    // In the past: credit. In the future: debt.
  Nanos borrow_clock = 0;  // Borrowed time divided by the share. The least goes first.
};

// Another tenant of the card.
struct Neighbour {
  Terms terms;
  Account account;
  int busy = 0;          // How many of its processes have work in flight.
  bool waiting = false;  // It holds a launch back for the others' sake.
  bool active = false;   // It has used the card lately.

  bool Wants() const { return busy > 0 || waiting; }
};

struct Situation {
  Terms terms;
  Account account;
  bool held = false;  // The last verdict was to wait.
  std::span<const Neighbour> neighbours;
  Nanos now = 0;
  bool saves_up = false;  // Its cap holds it, and it had launched far ahead of the card.

  Nanos credit() const { return now - account.paid_until; }
};

enum class Verdict { kWait, kOnShare, kBorrowed };

Verdict Decide(const Situation& situation);

// How long a cap will go on saying wait, if it does.
Nanos TimeInDebt(const Situation& situation);

// The part of the card's time that the tenant is owed: its share, or its part of the floor.
double Rate(const Situation& situation);

// Account::paid_until after `card_time` more was used on the share, and `idle_time` not wanted.
Nanos Pay(const Situation& situation, Nanos card_time, Nanos idle_time);

// Account::paid_until after a change of share: the same card time is owed, and paid at the new
// rate.
Nanos Reprice(Nanos paid_until, int old_share, int new_share, Nanos now);

// Account::borrow_clock after `card_time` more was borrowed.
Nanos Borrow(const Situation& situation, Nanos card_time);

// Our own reckoning of a neighbour's account. It is lenient enough never to matter for an honest
// neighbour, and keeps one that lies on the board from being given more than its grant.
class Audit {
 public:
  // `claimed` as it should be believed, given that it has just had `card_time` kept free for it.
  Account Check(const Neighbour& claimed, Nanos card_time, const Account& own, Nanos now);

 private:
  Account reckoned_;
};

}  // namespace aliquot::pacing
