// The sampler thread's part of Pacer.
#include <sched.h>
#include <sys/prctl.h>

#include <csignal>

#include "core/futex.h"
#include "preload/log.h"
#include "preload/pacer.h"

namespace aliquot::preload {
namespace {

using tenant::OwnRecord;

// Waking the sampler costs a launch a system call, so it stays up through short pauses.
constexpr Nanos kParkAfter = 5 * kMillisecond;

// For memory that the driver takes with no call that we see.
constexpr Nanos kReconcileInterval = 500 * kMillisecond;

// NVML's list costs more the more processes the card has, and each of them asks for it.
constexpr Nanos kTimePerReconciling = 1000;
constexpr Nanos kLongestReconcileInterval = 5 * kSecond;

// A sampler that is stuck in the driver must not keep the process from exiting.
constexpr Nanos kLongestWaitAtExit = kSecond;

}  // namespace

void Pacer::StartSampler() {
  if (started_.exchange(true)) return;
  // The thread inherits this mask, so none of the program's signals is ever delivered to it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const auto run = [](void* pacer) -> void* {
    static_cast<Pacer*>(pacer)->RunSampler();
    return nullptr;
  };
  const int error = pthread_create(&thread, nullptr, run, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error == 0) {
    pthread_detach(thread);
    return;
  }
  started_ = false;  // The next batch of launches tries again.
  if (std::exchange(start_failed_, true)) return;
  Log(LogLevel::kError,
      "cannot start a thread (%s), so the compute limit is not in force until one starts",
      strerror(error));
}

void Pacer::RunSampler() {
  prctl(PR_SET_NAME, "aliquot-pace");
  prctl(PR_SET_TIMERSLACK, kMicrosecond);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  Cuda().cuThreadExchangeStreamCaptureMode(&mode);

  Nanos reconcile_interval = kReconcileInterval;
  mutex_.lock();
  while (!stopping_) {
    if (!parked_ && Now() >= next_sample_) Sample();
    const Nanos now = Now();
    const bool reconcile = now >= next_reconcile_ && !seat_.tenancy().NeedsAttention();
    if (now >= next_reconcile_) next_reconcile_ = parked_ ? kNever : now + reconcile_interval;
    const Nanos until = std::min(parked_ ? kNever : next_sample_, next_reconcile_);
    const uint32_t seen = wake_sampler_.load();
    if (reconcile) OwnRecord::Store(seat_.record()->sampling_until, now + tenant::kLease);
    mutex_.unlock();
    if (reconcile) {
      const Nanos before = Now(CLOCK_THREAD_CPUTIME_ID);
      budget_.Reconcile();
      const Nanos cost = Now(CLOCK_THREAD_CPUTIME_ID) - before;
      reconcile_interval =
          std::clamp(kTimePerReconciling * cost, kReconcileInterval, kLongestReconcileInterval);
    }
    if (!stopping_) FutexWait(wake_sampler_, seen, until == kNever ? kForever : until - Now());
    mutex_.lock();
  }
  mutex_.unlock();
  FutexSignal(sampler_ended_);
}

void Pacer::Sample() {
  Nanos now = Now();
  seat_.tenancy().Refresh(now);
  if (seat_.tenancy().paused()) {
    busy_ = nullptr;
    in_flight_.RequireReports();
    Charge(meter_.Sample(now, false, 0), now);
    PublishBusy(false, now);
    backlog_.Observed(false, false, now);
    return Park(now);
  }
  OwnRecord::Store(seat_.record()->sampling_until, now + tenant::kLease);
  // Other threads run during these two, so what is known is read again after them.
  const Watch* awaited = backlog_.awaited();
  const bool awaited_ended = awaited != nullptr && !in_flight_.IsBusy(*awaited, mutex_);
  busy_ = in_flight_.FindBusy(mutex_);
  now = Now();

  const bool busy = busy_ != nullptr;
  if (!meter_.held()) floor_.Sampled(!busy && sched_getcpu() == launching_cpu_, now);
  PublishBusy(busy && !stopping_, now);
  backlog_.Retire(now, meter_.held());
  backlog_.Observed(busy, busy && !(awaited_ended && awaited == backlog_.awaited()), now);
  accounts_.Look(now, busy, Discovery::kWhenDue);
  Charge(meter_.Sample(now, busy, accounts_.others_busy()), now);

  const Ruling ruling = Decide(now);
  if (ruling.verdict != ruling_.verdict || ruling.run_ahead < ruling_.run_ahead / 2) open_ = false;
  if (ruling.verdict == pacing::Verdict::kWait && !meter_.held()) {
    Charge(meter_.Hold(now, busy, accounts_.others_busy(), backlog_.Queued()), now);
  }
  if (!busy && (meter_.held() || now - last_busy_ >= kParkAfter)) return Park(now);
  next_sample_ =
      now + meter_.NextInterval(ruling.company, accounts_.others_busy(), accounts_.crowd());
}

void Pacer::Park(Nanos now) {
  open_ = false;
  parked_ = true;
  parked_at_ = now;
  OwnRecord::Store(seat_.record()->sampling_until, Nanos{0});
}

void Pacer::WakeSampler(Nanos now) {
  if (parked_) {
    // The time asleep was idle or held, and is already accounted for.
    meter_.Skip(now);
    OwnRecord::Store(seat_.record()->sampling_until, now + tenant::kLease);
  }
  parked_ = false;
  next_sample_ =
      now + meter_.NextInterval(ruling_.company, accounts_.others_busy(), accounts_.crowd());
  if (next_reconcile_ == kNever) next_reconcile_ = now + kReconcileInterval;
  FutexSignal(wake_sampler_);
}

void Pacer::ReconcileSoon() {
  const Lock lock(mutex_);
  if (next_reconcile_ != kNever) return;
  StartSampler();
  next_reconcile_ = Now() + kReconcileInterval;
  FutexSignal(wake_sampler_);
}

void Pacer::Stop() {
  stopping_ = true;
  if (!started_.exchange(true)) sampler_ended_ = 1;
  PublishBusy(false, 0);
  FutexSignal(wake_sampler_);
  FutexSignal(wake_waiters_);
  FutexWait(sampler_ended_, 0, kLongestWaitAtExit);
}

}  // namespace aliquot::preload
