#include "preload/accounts.h"

#include "pacing/run_ahead.h"

namespace aliquot::preload {

using tenant::OwnRecord;

pacing::Situation Accounts::SituationAt(size_t level, Nanos now, bool held) {
  const std::span<const Limits> limits = limits_.Of(seat_);
  const tenant::LedgerCard& shared = seat_.shared(level);
  // Bounded, because any process of the tenant can scribble on its ledger.
  const auto sane = [](Nanos time) { return std::clamp<Nanos>(time, -kSecond, Nanos{1} << 56U); };
  pacing::Situation situation = {
      limits[level].terms, {sane(shared.paid_until), sane(shared.borrow_clock)}, held, {}, now};
  if (level == outermost()) {
    situation.neighbours = neighbourhood_.neighbours();
    for (const Limits& inner : limits.first(level)) {
      // The default stands for "as the outer tenant".
      if (inner.terms.priority == kDefaultPriority) continue;
      situation.terms.priority = std::max(situation.terms.priority, inner.terms.priority);
    }
  }
  return situation;
}

// Of all the tenant's processes, the first to see a new share does this.
void Accounts::Reprice(Nanos now) {
  for (size_t level = 0; level <= outermost(); ++level) {
    const pacing::Situation situation = SituationAt(level, now, false);
    const int share = situation.terms.share;
    const int old_share = std::clamp(seat_.shared(level).priced_share.exchange(share), 0, 100);
    if (old_share == share) continue;
    seat_.shared(level).paid_until =
        pacing::Reprice(situation.account.paid_until, old_share, share, now);
  }
}

void Accounts::Look(Nanos now, bool busy, Discovery discovery) {
  if (!std::exchange(opened_, true)) neighbourhood_.Open(seat_.tenancy().runtime(), seat_.self());
  const uint32_t version = seat_.tenancy().version();
  if (std::exchange(priced_version_, version) != version) Reprice(now);
  const pacing::Situation own = SituationAt(outermost(), now, false);
  neighbourhood_.Look(now, own.terms, own.account, busy, discovery);
}

Ruling Accounts::Decide(Nanos now, bool held, bool ran_ahead) {
  Ruling ruling;
  ruling.run_ahead = pacing::kUnbounded;
  if (seat_.HasOtherCards()) ruling.company = pacing::Company::kActiveNeighbour;
  for (size_t level = 0; level <= outermost(); ++level) {
    pacing::Situation situation = SituationAt(level, now, held);
    situation.saves_up = held && ran_ahead && in_debt_[level];
    const pacing::Verdict verdict = pacing::Decide(situation);
    if (ruling.verdict != pacing::Verdict::kWait) ruling.verdict = verdict;
    const Nanos debt = pacing::TimeInDebt(situation);
    in_debt_[level] = debt > 0;
    if (debt > ruling.debt) {
      ruling.debt = debt;
      ruling.owed = debt / 100 * situation.terms.share;
    }
    ruling.run_ahead = std::min(ruling.run_ahead, pacing::AllowedRunAhead(situation));
    if (level != outermost()) continue;
    for (const pacing::Neighbour& neighbour : situation.neighbours) {
      if (neighbour.active)
        ruling.company = std::max(ruling.company, pacing::Company::kActiveNeighbour);
      if (neighbour.waiting) ruling.company = pacing::Company::kWaitingNeighbour;
    }
    OwnRecord::Store(seat_.record()->paid_until, situation.account.paid_until);
    OwnRecord::Store(seat_.record()->borrow_clock, situation.account.borrow_clock);
    OwnRecord::Store(seat_.record()->priority, situation.terms.priority);
  }
  return ruling;
}

void Accounts::Charge(const pacing::Reading& reading, bool borrowed, Nanos now) {
  for (size_t level = 0; level <= outermost(); ++level) {
    tenant::LedgerCard& shared = seat_.shared(level);
    // The tenant's other processes charge the same accounts.
    const auto update = [&](std::atomic<Nanos>& field, auto change) {
      Nanos seen = field.load();
      while (!field.compare_exchange_weak(seen, change(SituationAt(level, now, false)))) {
      }
    };
    const pacing::Situation before = SituationAt(level, now, false);
    const bool beyond_share =
        level == outermost() ? borrowed : before.terms.MayBorrow() && before.credit() < 0;
    update(shared.paid_until, [&](const pacing::Situation& situation) {
      return pacing::Pay(situation, beyond_share ? 0 : reading.card_time, reading.idle_time);
    });
    update(shared.borrow_clock, [&](const pacing::Situation& situation) {
      return pacing::Borrow(situation, beyond_share ? reading.card_time : 0);
    });
    if (reading.card_time == 0) continue;
    shared.card_time += reading.card_time;
    if (beyond_share) shared.borrowed_time += reading.card_time;
  }
  OwnRecord::Add(seat_.record()->card_time, reading.card_time);
  if (borrowed) OwnRecord::Add(seat_.record()->borrowed_time, reading.card_time);
}

void Accounts::CountWaiting(Nanos time) {
  for (size_t level = 0; level <= outermost(); ++level) seat_.shared(level).waiting_time += time;
  OwnRecord::Add(seat_.record()->waiting_time, time);
}

}  // namespace aliquot::preload
