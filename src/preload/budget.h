// What this process holds on one card, and whether it may take more (docs/memory.md).
//
// The charge in the ledger is what the hooks counted, plus what is reserved for calls under way,
// plus a correction that makes the sum equal NVML's figure for the process. No lock is held across
// a call of the program's: those can wait for the card for as long as they like.
#pragma once

#include "preload/commons.h"
#include "preload/pools.h"
#include "preload/seat.h"
#include "tenant/reservation.h"

namespace aliquot::preload {

using tenant::MemoryKind;

// A card as the tenant sees it.
struct Slice {
  uint64_t total = 0;
  uint64_t used = 0;
  uint64_t free = 0;
};

// Keep one from before a driver call that frees counted memory until after Budget::Release. NVML's
// figure then falls before ours does, and must not be mistaken for a correction.
class Releasing {
 public:
  Releasing() { begun.fetch_add(1); }
  ~Releasing() { ended.fetch_add(1); }
  Releasing(const Releasing&) = delete;
  Releasing& operator=(const Releasing&) = delete;

  static inline std::atomic<uint64_t> begun = 0;
  static inline std::atomic<uint64_t> ended = 0;
};

class Budget;

// What this thread last asked for, and why it did not get it.
struct Shortfall {
  enum class Cause {
    kUnknown,  // If the call failed, the driver refused it.
    kLimit,
    kOthers,  // The room is kept for other tenants.
  };

  const Budget* budget;
  uint64_t bytes;
  Cause cause;
  Nanos waited_since;  // 0 unless the call is being made again.
};

[[gnu::tls_model("initial-exec")]] inline thread_local Shortfall shortfall;

class Budget {
 public:
  // Who asks. Like the driver, we empty the pools' caches for others but not for another pool.
  // A pool's reservation ends with CommitPools, and any other with Commit.
  enum class Asker { kPool, kOther };

  // What growth found by a reconciliation can be due to.
  enum class Cause { kUnknown, kMaybePromise, kOther };

  explicit Budget(Seat& seat) : commons(seat), seat_(seat) {}

  // Sets bytes aside before a driver call. Before it says no, it looks for memory to be had back:
  // that of dead processes, of a charge that is out of date, and of the pools' caches.
  bool Reserve(uint64_t bytes, Asker asker = Asker::kOther);

  // Ends a reservation, and counts what the call really took.
  void Commit(uint64_t reserved, MemoryKind kind, uint64_t bytes);
  void Cancel(uint64_t reserved) { Commit(reserved, MemoryKind::kBuffers, 0); }

  // Counts what a call has already taken. False if the caller must undo it.
  bool CountLate(MemoryKind kind, uint64_t bytes);

  void Release(MemoryKind kind, uint64_t bytes);

  // For memory that the driver frees some time later: it stays charged until NVML shows it gone.
  void ReleaseLater(MemoryKind kind, uint64_t bytes);

  // Whether the tenant holds no more than its limit and `margin`, after the same search as Reserve.
  bool IsWithinLimit(uint64_t margin = 0);

  // The most that could be reserved now, without that search.
  uint64_t Room();

  // Returns the error for a refusal, and counts it unless parking a neighbour may still help.
  CUresult Refuse(const char* what, uint64_t bytes);
  void CountRefusal(const char* what, uint64_t bytes);

  // Keeps room for memory that the driver takes only at some later launch, until it has. `key`
  // names the promise within its context.
  bool Promise(const void* owner, int key, uint64_t bytes);
  void ForgetPromises(const void* owner);

  // Brings the correction up to date if NVML can tell, and returns it. During a pause it cannot.
  int64_t Reconcile(Cause cause = Cause::kUnknown);
  int64_t ReconcileAfterPause(Cause cause);
  int64_t ReconcileIfOlderThan(Nanos age, Nanos now = Now());
  int64_t correction() const { return published_correction_.load(std::memory_order_relaxed); }
  bool can_measure() const { return can_measure_.load(std::memory_order_relaxed); }

  // Moves a part of the correction from contexts to modules, in what the board shows.
  void AttributeToModules(int64_t bytes);

  void AddPool(Pool& pool);

  // A destroyed pool lives on until its last allocation is freed, and can no longer be asked its
  // size. Where NVML would not show that memory either, this keeps the pool, and the caller must
  // not destroy it.
  enum class Removal { kRemoved, kKeptUntilEmpty };
  Removal RemovePool(Pool& pool);

  // Returns how much graph memory the process has.
  uint64_t AddGraphMemory(CUdevice device);

  // Ends a reservation for pools or graphs, and counts what they have now. False if they grew and
  // the caller must undo that.
  bool CommitPools(uint64_t reserved);

  // After that was undone.
  void RecountPools();

  // Call after a synchronisation, at which pools shrink and deferred frees happen.
  void Settle() {
    if (unsettled_.load(std::memory_order_relaxed)) SettleNow();
  }

  // The size of the slice.
  uint64_t Total(uint64_t card_total);

  // Empty if there is no memory limit.
  std::optional<Slice> View(uint64_t card_total, uint64_t card_free, bool may_call_cuda = true);

  Commons commons;

 private:
  struct Promised {
    const void* owner;
    int key;
    uint64_t bytes;
  };

  template <typename Attempt>
  bool WithReclaim(Asker asker, Attempt attempt);
  bool Admit(uint64_t bytes);
  bool LeavesOthersTheirRoom(uint64_t bytes, Commons::Shown shown);
  int64_t ReconcileNow(Cause cause);
  bool FitsNow(uint64_t margin);
  void MeasurePools();
  void KeepPromises(int64_t growth, Cause cause);
  void Defer(uint64_t bytes);
  void SettleNow();
  uint64_t& counted(MemoryKind kind) { return counted_[static_cast<size_t>(kind)]; }
  int64_t CountedOnCard() const;
  void Publish();

  Seat& seat_;
  Mutex reconcile_mutex_;  // Taken before mutex_.
  Mutex mutex_;
  CurrentLimits limits_;
  tenant::ReservationWatch reservations_;
  uint64_t kept_ = 0;  // What View last found reserved, and when.
  Nanos kept_at_ = 0;

  std::array<uint64_t, tenant::kMemoryKinds> counted_ = {};
  uint64_t reserved_ = 0;
  int64_t correction_ = 0;
  int64_t module_part_ = 0;
  Bag<Promised> promises_;
  Pools pools_;
  uint64_t managed_pools_ = 0;
  uint64_t pool_reserved_ = 0;   // The part of reserved_ that is for pools and graphs,
  uint64_t pool_allowance_ = 0;  // and how much of that no growth has used yet.
  uint64_t charge_ = 0;          // As in the ledgers.

  // The range of what was counted while NVML was being asked.
  int64_t least_counted_ = 0;
  int64_t most_counted_ = 0;
  uint64_t deferred_ = 0;
  int64_t settles_since_deferral_ = 0;
  std::atomic<Nanos> reconciled_at_ = 0;
  std::atomic<int64_t> published_correction_ = 0;
  std::atomic<bool> unsettled_ = false;
  std::atomic<bool> can_measure_ = false;
};

}  // namespace aliquot::preload
