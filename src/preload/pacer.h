// Holds this process's launches on one card to what the rules allow (docs/compute.md).
//
// A launch normally finds the gate open and pays a few loads. A sampler thread charges the time
// that the process is busy, and shuts the gate when the verdict changes; the end of each batch
// shuts it too. The launch that finds it shut decides afresh, and waits if it must.
#pragma once

#include "pacing/launch_floor.h"
#include "preload/accounts.h"
#include "preload/backlog.h"
#include "preload/budget.h"
#include "preload/launch_timer.h"

namespace aliquot::preload {

class Pacer {
 public:
  Pacer(Seat& seat, Budget& budget);

  // Whether a launch may go without BeforeLaunch, if the tenancy needs no attention either.
  bool IsOpen() const { return open_.load(std::memory_order_relaxed) && !query_.raised(); }

  // Returns when the launch may go. False if it goes into a capture, and so is not work yet.
  bool BeforeLaunch(const Watch& watch, CUstream stream) {
    query_.WaitOut();
    return (open_.load(std::memory_order_relaxed) && !tenancy_.NeedsAttention()) ||
           Admit(watch, stream);
  }

  void AfterLaunch(Watch& watch, CUstream stream) {
    // Racing threads may lose a count, which only makes a batch longer.
    const int left = left_in_batch_.load(std::memory_order_relaxed) - 1;
    left_in_batch_.store(left, std::memory_order_relaxed);
    watch.launches.store(watch.launches.load(std::memory_order_relaxed) + 1,
                         std::memory_order_relaxed);
    if (left <= 0 || !watch.reported.load()) [[unlikely]]
      Report(watch, stream);
  }

  // Withdraws the claim to the card that was made for it.
  void AfterFailedLaunch();

  // Before the first launch of a kernel or a graph, about whose length earlier ones say nothing.
  void BeforeNewWork();

  Watch* FindOrAddWatch(Card& card, CUcontext context, const void* owner, CUstream stream);

  // Each of these returns only when the sampler has left the driver, and keeps it from what the
  // program is about to do. See InFlight.
  void BeforeCapture();
  void BeforeDestroy(CUstream stream);
  void Suspend();
  void Resume(const void* gone);

  // When the last open capture has ended.
  void AfterCaptures();

  // For a call after which the driver holds a little more memory: the sampler will measure it.
  void ReconcileSoon();

  // For exit: the sampler ends, and no launch waits any more. Takes no lock, because a signal
  // handler may call exit at any point.
  void Stop();

 private:
  static constexpr Nanos kNever = INT64_MAX;

  // One launch's stay at the gate.
  struct Wait {
    const Watch& watch;
    Nanos began = 0;
    Nanos deadline = kNever;
    bool is_new = true;
    bool has_slept = false;
    bool was_held = false;  // Rather than only waiting for the program's own work.
  };

  bool Admit(const Watch& watch, CUstream stream);
  Ruling Decide(Nanos now) {
    return accounts_.Decide(now, meter_.held(), meter_.ran_ahead() && bursts_.are_long());
  }
  void Nap(Nanos now, Nanos length);
  Nanos Consider(Wait& wait, Nanos now);
  bool LastLaunchEndedBatch() const;
  Nanos WatchLastBatch(const Watch& watch, Nanos now);
  Nanos HoldOrRelease(const Ruling& ruling, Nanos now, Nanos waited);
  Nanos WaitForBatch(Nanos now, Nanos waited) const;
  bool GivesWay(Wait& wait, const Ruling& ruling, Nanos now);
  bool CompletesRound(const Watch& watch);
  void Open(Nanos now);
  void SetBatchSize(int launches);
  void Report(Watch& watch, CUstream stream);
  bool FloorApplies(Nanos now) const;
  void Time(const Wait& wait, CUstream stream);
  void WarmUp();

  void StartSampler();
  void RunSampler();
  void Sample();
  void WakeSampler(Nanos now);
  void LookAgain();
  void Park(Nanos now);

  void Charge(const pacing::Reading& reading, Nanos now);
  void PublishBusy(bool busy, Nanos now);

  Seat& seat_;
  Budget& budget_;
  const Tenancy& tenancy_;  // The seat's, which would be one more cache line for a launch.
  QueryNotice query_;
  std::atomic<bool> open_ = false;
  std::atomic<int> left_in_batch_ = 0;
  std::atomic<bool> started_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<uint32_t> wake_sampler_ = 0;
  std::atomic<uint32_t> wake_waiters_ = 0;
  std::atomic<uint32_t> sampler_ended_ = 0;

  Mutex mutex_;  // Guards all that follows.
  Accounts accounts_;
  InFlight in_flight_;
  Backlog backlog_;
  LaunchTimer timer_;
  pacing::Meter meter_;
  pacing::LaunchFloor floor_;
  pacing::Bursts bursts_;
  Ruling ruling_;       // Under which the last launch went.
  int batch_size_ = 0;  // What left_in_batch_ was last set to.
  int unmarked_ = 0;    // Launches between the end of the last batch and then.
  Nanos batch_ended_ = 0;
  Nanos held_in_batch_ = 0;
  // The last one had fewer launches than planned. Charges then wait for the end of a full one: they
  // would add a hold, and put the launch that is to be timed to sleep.
  bool batch_was_cut_ = false;
  const Watch* busy_ = nullptr;  // As last observed or reported.
  Nanos last_busy_ = 0;
  int launching_cpu_ = -1;
  int waiters_ = 0;
  int completing_ = 0;  // Launches that CompletesRound has let through in this hold.

  bool start_failed_ = false;
  bool parked_ = true;
  Nanos parked_at_ = 0;
  Nanos next_sample_ = 0;
  Nanos next_reconcile_ = kNever;
};

}  // namespace aliquot::preload
