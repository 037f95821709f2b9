#include "agent/monitor/tally.h"

namespace aliquot::agent::monitor {
namespace {

// Far more than adding up seconds in another order can change a sum.
constexpr double kRoundingSeconds = 1e-3;

}  // namespace

void Tally::Begin(Nanos now, Nanos mark_after) {
  std::erase_if(accounts_, [&](const auto& entry) { return entry.second.counted_at != now_; });
  if (std::exchange(now_, now) == 0) older_mark_ = newer_mark_ = now;
  if (now - newer_mark_ >= mark_after) older_mark_ = std::exchange(newer_mark_, now);
}

History Tally::Count(const std::string& tenant, const census::SliceUse& slice,
                     const census::Totals* ledger) {
  Account& account = accounts_[{tenant, slice.grant.uuid.Key()}];
  // An older release of the library counts only in its records.
  if (ledger != nullptr &&
      ledger->card_seconds + kRoundingSeconds >= slice.use.totals.card_seconds) {
    // Less than before means a new tenant of the same name.
    if (ledger->card_seconds + kRoundingSeconds < account.latest.card_seconds) account = {};
    account.latest = *ledger;
  } else {
    account.latest += slice.use.gained;
  }
  if (now_ == newer_mark_) {
    account.at_older_mark = std::exchange(account.at_newer_mark, account.latest);
  }
  if (now_ == older_mark_) account.at_older_mark = account.latest;
  account.last_active = std::max(account.last_active, std::min(slice.use.last_active, now_));
  account.counted_at = now_;

  const census::Totals recent = account.latest.Since(account.at_older_mark);
  return {account.latest, census::Percent(recent.card_seconds, window()),
          census::Percent(recent.waiting_seconds, window()), account.last_active};
}

}  // namespace aliquot::agent::monitor
