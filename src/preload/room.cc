#include "preload/room.h"

#include "core/futex.h"
#include "core/size.h"
#include "preload/process.h"

namespace aliquot::preload {
namespace {

using parking::Verdict;
using tenant::OwnRecord;

constexpr Nanos kPollInterval = 10 * kMillisecond;

// Long enough for a warden to be restarted, and for a line of large tenants to have their turns.
constexpr Nanos kPatienceWithoutWarden = 30 * kSecond;
constexpr Nanos kPatience = 1800 * kSecond;

// A call may need more than was reserved for it, and for some nothing is. Each attempt that fails
// although its room was there asks for the next of these on top.
constexpr std::array kExtras = {uint64_t{0}, 64 * kMiB, 256 * kMiB, kGiB};

struct Want {
  Card* card;
  uint64_t bytes;
  size_t attempts;
  Nanos since;  // 0 until it is on the board.
};

[[gnu::tls_model("initial-exec")]] thread_local Want want;

void Publish(uint64_t bytes, Nanos now) {
  OwnRecord& record = want.card->seat.record();
  if (want.since == 0) want.since = now;
  shortfall.waited_since = want.since;
  OwnRecord::Store(record->served, uint64_t{0});
  OwnRecord::Store(record->wanted, bytes);
  OwnRecord::Store(record->wanted_since, want.since);
  OwnRecord::Store(record->wanted_until, now + tenant::kLease);
}

// Unlike usleep, this is no point of cancellation.
void Nap() { FutexWait(std::atomic<uint32_t>(), 0, kPollInterval); }

bool Wait(Process& process, uint64_t bytes) {
  const Nanos start = Now();
  parking::Ringer ringer;
  Nanos attended_at = start;
  bool doubted = false;
  for (Nanos now = start; want.since == 0 || now - want.since < kPatience; now = Now()) {
    process.tenancy.Refresh(now);
    if (process.tenancy.parked()) return true;  // The gate brings it back first.
    Publish(bytes, now);
    const auto ruling = want.card->budget.commons.Ask(bytes, want.since, ringer.At(now));
    if (!ruling || ruling->verdict == Verdict::kGo) {
      ++want.attempts;
      return true;
    }
    // The files are not all read at one instant, so a refusal takes two looks.
    if (doubted && ruling->verdict == Verdict::kHopeless) return false;
    doubted = ruling->verdict == Verdict::kHopeless;
    if (ruling->verdict != Verdict::kWaitForWarden) attended_at = now;
    if (now - attended_at > kPatienceWithoutWarden) return false;
    Nap();
  }
  return false;
}

}  // namespace

void NoteFailure(bool first) {
  Process* process = Process::IfOpen();
  if (first) want = {};
  if (process == nullptr || want.since != 0) return;
  want.card = nullptr;
  process->ForEachCardInUse([&](Card& card) {
    if (&card.budget == shortfall.budget) want.card = &card;
  });
  if (want.card == nullptr) want.card = process->CurrentCard();
}

bool WaitForRoom() {
  Process* process = Process::IfOpen();
  const Shortfall last = shortfall;
  if (process == nullptr || want.card == nullptr || last.cause == Shortfall::Cause::kLimit) {
    return false;
  }
  const bool of_driver = last.cause == Shortfall::Cause::kUnknown;
  const bool first = std::exchange(want.bytes, std::max(last.bytes, 2 * kMiB)) == 0;
  if (first && !want.card->budget.commons.HasSwappableTenants()) return false;
  shortfall = {};
  // The size on record may be that of an earlier call. Trying again gives this one's.
  if (first && of_driver) return true;
  if (!of_driver && std::exchange(want.attempts, 0) != 0) Nap();
  if (want.attempts < kExtras.size() && Wait(*process, want.bytes + kExtras[want.attempts])) {
    // The want keeps its place in line until the call returns, but nobody else is to leave for it.
    OwnRecord::Store(want.card->seat.record()->served, uint64_t{1});
    return true;
  }
  shortfall = last;
  return false;
}

void StopWanting() {
  const Shortfall last = std::exchange(shortfall, {});
  if (want.card == nullptr) return;
  if (want.since != 0) {
    OwnRecord& record = want.card->seat.record();
    OwnRecord::Store(record->wanted_until, Nanos{0});
    OwnRecord::Add(record->arrived_at, Now() - want.since);  // Waiting uses up no residency.
  }
  if (last.cause == Shortfall::Cause::kOthers) {
    want.card->budget.CountRefusal("memory that is kept for others", last.bytes);
  }
  want = {};
}

}  // namespace aliquot::preload
