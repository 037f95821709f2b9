#include "census/totals.h"

#include "core/size.h"
#include "tenant/ledger.h"

namespace aliquot::census {
namespace {

double Seconds(Nanos time) { return static_cast<double>(std::max<Nanos>(time, 0)) / kSecond; }

}  // namespace

Totals Totals::Of(Nanos card_time, Nanos borrowed_time, Nanos waiting_time, uint64_t refusals) {
  return {Seconds(card_time), Seconds(borrowed_time), Seconds(waiting_time),
          std::min(refusals, kMaxSize)};
}

Totals& Totals::operator+=(const Totals& more) {
  card_seconds += more.card_seconds;
  borrowed_seconds += more.borrowed_seconds;
  waiting_seconds += more.waiting_seconds;
  refusals += more.refusals;
  return *this;
}

Totals Totals::Since(const Totals& earlier) const {
  return {std::max(card_seconds - earlier.card_seconds, 0.0),
          std::max(borrowed_seconds - earlier.borrowed_seconds, 0.0),
          std::max(waiting_seconds - earlier.waiting_seconds, 0.0),
          Excess(refusals, earlier.refusals)};
}

double Percent(double seconds, Nanos interval) {
  return interval <= 0 ? 0 : std::clamp(100 * seconds / Seconds(interval), 0.0, 100.0);
}

Path FindHome(const Path& runtime, const SeenTenant& seen) {
  const tenant::Folder folder(runtime, seen.name);
  if (seen.pod) return folder.home_of_pod();  // Only the agent can write on the way there.
  struct stat status {};
  Path grant;
  if (!IsRealFolder(tenant::Join(folder.path(), "private"), status) ||
      !folder.FindPrivateGrant(grant).ok()) {
    return {};
  }
  const Path home(grant.view().substr(0, grant.view().rfind('/')));
  return IsRealFolder(home, status) ? home : Path();
}

LedgerTotals ReadLedgerTotals(const Path& runtime, const SeenTenant& seen) {
  using State = LedgerTotals::State;
  const Path home = FindHome(runtime, seen);
  if (home.empty()) return {};
  std::array<tenant::LedgerCard, kMaxCards> cards;
  if (const Status read = tenant::Ledger::Peek(tenant::Join(home, "ledger"), cards); !read.ok()) {
    const bool absent = read.error_number() == ENOENT || read.error_number() == EACCES;
    return {absent ? State::kAbsent : State::kDamaged, {}};
  }
  LedgerTotals totals = {State::kRead, {}};
  for (const tenant::LedgerCard& card : cards) {
    if (card.key == 0) continue;
    totals.by_card[card.key] =
        Totals::Of(card.card_time, card.borrowed_time, card.waiting_time, card.refusals);
  }
  return totals;
}

}  // namespace aliquot::census
