// The gate: what a launching thread does. pacer_sampler.cc has the sampler thread's part.
#include "preload/pacer.h"

#include <sched.h>

#include "core/futex.h"
#include "preload/capture.h"

namespace aliquot::preload {
namespace {

using pacing::Verdict;
using tenant::OwnRecord;

constexpr Nanos kGo = 0;

// A sleep takes longer than this, so shorter waits spin.
constexpr Nanos kShortestSleep = 60 * kMicrosecond;
constexpr Nanos kSpin = 8 * kMicrosecond;
constexpr Nanos kLastLook = 40 * kMicrosecond;
constexpr Nanos kLongestSpin = 2 * kMillisecond;

// How often a held launch looks again: often at first, so that the card changes hands quickly.
constexpr Nanos kShortestNap = 100 * kMicrosecond;
constexpr Nanos kLongestNap = 4 * kMillisecond;
constexpr Nanos kLongestNapBesideRanks = kMillisecond;
constexpr Nanos kLongestNapInDebt = 50 * kMillisecond;

// If a wait lasts this much longer than its debt, something that we cannot see keeps adding to it.
constexpr Nanos kLongestUnexplainedWait = 30 * kSecond;

constexpr int kMostCompleting = 7;

uint64_t RandomNumber() { return Hash(tenant::RandomName().view()); }

}  // namespace

Pacer::Pacer(Seat& seat, Budget& budget)
    : seat_(seat),
      budget_(budget),
      tenancy_(seat.tenancy()),
      accounts_(seat),
      in_flight_(query_),
      backlog_(in_flight_, {seat.tenancy().ledger(seat.tenancy().depth() - 1).header(),
                            RandomNumber(), seat.uuid().Key()}),
      timer_(in_flight_),
      meter_(RandomNumber()) {}

bool Pacer::Admit(const Watch& watch, CUstream stream) {
  if (IsCapturing(stream)) return false;
  const Lock lock(mutex_, SpinningFirst());
  Wait wait = {watch, Now()};
  StartSampler();
  if (parked_ && waiters_ == 0) Charge({0, wait.began - parked_at_}, wait.began);
  const bool may_be_timed = !timer_.IsNextLaunch(wait.began) && left_in_batch_ <= 0;
  ++waiters_;
  for (Nanos now = wait.began; !stopping_;) {
    const Nanos nap = Consider(wait, now);
    if (nap == kGo) {
      if (may_be_timed && FloorApplies(now)) Time(wait, stream);
      break;
    }
    // Waiting for one's own work to finish is what any program does, and is not counted.
    const bool is_held = meter_.held();
    Nap(now, nap);
    const Nanos before = std::exchange(now, Now());
    wait.has_slept = true;
    if (!is_held) continue;
    wait.was_held = true;
    held_in_batch_ += (now - before) / waiters_;
    accounts_.CountWaiting((now - before) / waiters_);
    bursts_.Held();
  }
  if (--waiters_ == 0) OwnRecord::Store(seat_.record()->waiting_until, Nanos{0});
  return true;
}

void Pacer::Nap(Nanos now, Nanos length) {
  const uint32_t seen = wake_waiters_.load();
  mutex_.unlock();
  if (seat_.tenancy().paused()) {
    seat_.tenancy().SleepThroughPause();
  } else if (length >= kShortestSleep) {
    FutexWait(wake_waiters_, seen, length);
  } else {
    while (sched_yield() == 0 && Now() < now + length) {
    }
  }
  mutex_.lock();
}

// Returns kGo, or how long to wait before asking again.
Nanos Pacer::Consider(Wait& wait, Nanos now) {
  open_.store(false, std::memory_order_relaxed);
  seat_.tenancy().Refresh(now);
  if (seat_.tenancy().paused()) {
    OwnRecord::Store(seat_.record()->waiting_until, Nanos{0});
    wait.deadline = kNever;
    return kLongestNap;
  }
  accounts_.Look(now, busy_ != nullptr, parked_ ? Discovery::kWhenDue : Discovery::kWhenOverdue);
  if (!parked_ && !meter_.held() && !batch_was_cut_) Charge(meter_.Accrue(now), now);
  backlog_.Retire(now, meter_.held());
  if (std::exchange(wait.is_new, false)) bursts_.Arrived(backlog_.size());
  const Ruling ruling = Decide(now);
  backlog_.Plan(ruling.run_ahead);
  if (ruling.debt > 0 && !meter_.held()) now = WatchLastBatch(wait.watch, now);

  Nanos nap = HoldOrRelease(ruling, now, now - wait.began);
  if (nap == kGo && backlog_.IsFull(wait.watch)) nap = WaitForBatch(now, now - wait.began);
  if (nap == kGo) {
    if (waiters_ == 1) backlog_.Unblocked();
  } else if (!(ruling.debt > 0 && CompletesRound(wait.watch)) && !GivesWay(wait, ruling, now)) {
    // A rank on another card may begin to spin for this launch at any moment.
    if (seat_.HasOtherCards()) return std::min(nap, kLongestNapBesideRanks);
    return busy_ != nullptr || backlog_.sibling_stalled(now) ? std::min(nap, kLongestNap) : nap;
  }
  Open(now);
  return kGo;
}

// If so, it has an event behind it.
bool Pacer::LastLaunchEndedBatch() const {
  return backlog_.batching().in_flight > 0 && unmarked_ == 0 && left_in_batch_ >= batch_size_;
}

// A program that launches as the card works is only microseconds ahead of it. Left to the sampler,
// that rest would be charged as half an interval in every hold. A launch to another stream may be
// meant to overlap it, and does not watch. Returns the time afterwards.
Nanos Pacer::WatchLastBatch(const Watch& watch, Nanos now) {
  const Nanos until = now + kLastLook;
  while (LastLaunchEndedBatch() && backlog_.IsOneBatchOf(watch) && now < until) {
    now = Now();
    backlog_.Retire(now, false);
  }
  return now;
}

// Whether a launch that should wait goes all the same, because work may be waiting for it.
bool Pacer::GivesWay(Wait& wait, const Ruling& ruling, Nanos now) {
  if (wait.deadline == kNever) wait.deadline = now + ruling.debt + kLongestUnexplainedWait;
  if (now > wait.deadline ||
      (meter_.held() && backlog_.GivesWayToSibling(wait.watch, now, ruling.owed)))
    return true;
  return backlog_.GivesWay(meter_.held() ? busy_ : &wait.watch, now, ruling.debt);
}

// A program that launches to several streams in turn means those kernels to overlap. A hold that
// began in the middle of a round would make them run, and be paid for, one after another.
bool Pacer::CompletesRound(const Watch& watch) {
  const bool beside_higher_priority = backlog_.batching().in_flight == 1;
  if (busy_ == nullptr || beside_higher_priority) return false;
  if (completing_ == kMostCompleting || !in_flight_.IsOneBehind(watch)) return false;
  ++completing_;
  return true;
}

Nanos Pacer::HoldOrRelease(const Ruling& ruling, Nanos now, Nanos waited) {
  const bool must_wait = ruling.verdict == Verdict::kWait;
  // A tenant that waits only for its own credit asks nothing of the others.
  const bool asks = must_wait && ruling.debt <= 0;
  OwnRecord::Store(seat_.record()->waiting_until, asks ? now + tenant::kLease : 0);
  if (asks) OwnRecord::Store(seat_.record()->last_active, now);

  if (must_wait && !meter_.held()) {
    const bool all_finished = LastLaunchEndedBatch() && backlog_.empty();
    Charge(meter_.Hold(now, busy_ != nullptr && !all_finished, accounts_.others_busy(),
                       backlog_.Queued()),
           now);
    if (!parked_) WakeSampler(now);
  } else if (!must_wait && meter_.held()) {
    Charge(meter_.Release(now, accounts_.others_busy()), now);
    completing_ = 0;
    WakeSampler(now);
  }
  if (!must_wait) {
    ruling_ = ruling;
    return kGo;
  }
  if (ruling.debt > 0) return std::clamp(ruling.debt, kShortestSleep, kLongestNapInDebt);
  return std::min(kShortestNap + waited / 32, kLongestNap);
}

Nanos Pacer::WaitForBatch(Nanos now, Nanos waited) const {
  const pacing::Batching& batching = backlog_.batching();
  const Nanos ordinary =
      std::clamp(std::max(batching.duration, waited) / 4, kShortestNap, kLongestNap);
  if (batching.in_flight > 1 || backlog_.stalled()) return ordinary;
  // With nothing queued behind the batch, every microsecond of oversleeping is lost to the card.
  const Nanos until_nearly_done = batch_ended_ + batching.duration * 3 / 4 - kShortestSleep - now;
  if (until_nearly_done >= kShortestSleep) return std::min(until_nearly_done, kLongestNap);
  return -until_nearly_done < kLongestSpin + batching.duration / 4 ? kSpin : ordinary;
}

void Pacer::Open(Nanos now) {
  if (meter_.held()) Charge(meter_.LetThrough(now, accounts_.others_busy()), now);
  SetBatchSize(backlog_.stalled() ? 1 : backlog_.batching().launches);
  // Before the launch, so that no neighbour takes the card for free in between.
  PublishBusy(true, now);
  if (parked_) WakeSampler(now);
  const bool open = !meter_.held() && !backlog_.AnyFull() && !AnyCapture();
  open_.store(open, std::memory_order_relaxed);
  if (open && waiters_ > 1) FutexSignal(wake_waiters_);
}

bool Pacer::FloorApplies(Nanos now) const {
  return floor_.IsInForce(now) && backlog_.batching().in_flight > 0 && accounts_.others_busy() == 0;
}

// For the first launch after a full batch. It becomes a batch of its own, so it reports itself, and
// the batches after it do not keep step with a rhythm of the program's.
void Pacer::Time(const Wait& wait, CUstream stream) {
  if (const auto length = timer_.Take()) floor_.Timed(*length);
  if (wait.was_held && backlog_.size() <= 1) return WarmUp();
  // Samples do see a queue that is long, or that was waited for. A cut batch would let it run dry.
  if (backlog_.size() > 1 || wait.has_slept) return floor_.Timed(0);
  if (!timer_.Start(wait.watch, stream)) return floor_.Timed(0);
  SetBatchSize(1);
}

// A launch with cold caches is no fair example, and in a tenant that is held every batch may begin
// with one. So part of a batch goes first, and the launch after that is timed.
void Pacer::WarmUp() {
  const int most = backlog_.batching().launches / 2;
  if (batch_was_cut_ || most == 0) return;
  const Nanos by_chance = batch_ended_ / kMicrosecond;
  SetBatchSize(1 + static_cast<int>(by_chance % most));
}

// Starts a batch, or shortens the one that is under way.
void Pacer::SetBatchSize(int launches) {
  const int left = left_in_batch_.load(std::memory_order_relaxed);
  unmarked_ += batch_size_ - std::max(left, 0);
  batch_size_ = left > 0 ? std::min(left, launches) : launches;
  left_in_batch_.store(batch_size_, std::memory_order_relaxed);
}

void Pacer::Report(Watch& watch, CUstream stream) {
  if (stopping_) return;
  const Lock lock(mutex_, SpinningFirst());
  timer_.Stop(watch, stream);
  const Nanos now = Now();
  launching_cpu_ = sched_getcpu();
  if (!in_flight_.any_pending()) meter_.LaunchedOnIdle(now);
  in_flight_.Launched(watch, stream);
  if (busy_ == nullptr) busy_ = &watch;
  PublishBusy(true, now);
  if (parked_) WakeSampler(now);
  if (left_in_batch_.load(std::memory_order_relaxed) > 0) return;

  open_.store(false, std::memory_order_relaxed);
  const int launches = std::exchange(unmarked_, 0) + std::exchange(batch_size_, 0);
  const Nanos elapsed = now - std::exchange(batch_ended_, now);
  const Nanos flowed = std::max<Nanos>(elapsed - std::exchange(held_in_batch_, 0), 0);
  const Nanos shortfall = FloorApplies(now) ? floor_.Shortfall(launches, flowed) : 0;
  batch_was_cut_ = launches < backlog_.batching().launches;
  if (shortfall > 0 && !batch_was_cut_) Charge({shortfall, 0}, now);
  bursts_.BatchEnded(backlog_.batching().duration);
  backlog_.EndBatch(watch, stream, launches);
  timer_.BackToProgram();
}

void Pacer::AfterFailedLaunch() {
  if (stopping_) return;
  const Lock lock(mutex_);
  timer_.Cancel();
  if (busy_ == nullptr) PublishBusy(false, Now());
}

void Pacer::BeforeNewWork() {
  const Lock lock(mutex_);
  backlog_.Doubt();
  SetBatchSize(1);
}

void Pacer::Charge(const pacing::Reading& reading, Nanos now) {
  accounts_.Charge(reading, ruling_.verdict == Verdict::kBorrowed, now);
  backlog_.Used(reading.card_time);
  floor_.Charged(reading.card_time);
  OwnRecord::Store(seat_.record()->uncharged, meter_.charging() ? 0U : 1U);
}

void Pacer::PublishBusy(bool busy, Nanos now) {
  OwnRecord::Store(seat_.record()->busy_until, busy ? now + tenant::kLease : 0);
  if (!busy) return;
  OwnRecord::Store(seat_.record()->last_active, now);
  last_busy_ = now;
}

Watch* Pacer::FindOrAddWatch(Card& card, CUcontext context, const void* owner, CUstream stream) {
  const Lock lock(mutex_);
  return in_flight_.FindOrAdd(card, context, owner, stream);
}

void Pacer::BeforeCapture() {
  {
    const Lock lock(mutex_);
    open_ = false;
    in_flight_.RequireReports();
  }
  in_flight_.AwaitQuery();
}

void Pacer::AfterCaptures() {
  if (stopping_) return;
  const Lock lock(mutex_);
  LookAgain();
}

// Work that could not be seen for a while may have let the sampler go to sleep.
void Pacer::LookAgain() {
  if (parked_ && in_flight_.any_pending()) WakeSampler(Now());
}

void Pacer::BeforeDestroy(CUstream stream) {
  if (stopping_) return;
  mutex_.lock();
  const bool queried = in_flight_.BeforeDestroy(stream);
  mutex_.unlock();
  if (queried) in_flight_.AwaitQuery();
}

void Pacer::Suspend() {
  if (stopping_) return;
  {
    const Lock lock(mutex_);
    in_flight_.Suspend();
  }
  in_flight_.AwaitQuery();
}

void Pacer::Resume(const void* gone) {
  if (stopping_) return;
  const Lock lock(mutex_);
  in_flight_.Resume(gone);
  if (gone != nullptr) {
    backlog_.Forget(gone);
    timer_.Forget(gone);
  }
  LookAgain();
}

}  // namespace aliquot::preload
