// All that the library keeps, made at the first CUDA or NVML call and dropped in a forked child.
#pragma once

#include "preload/card.h"
#include "preload/holdings.h"
#include "preload/virtual_memory.h"

namespace aliquot::preload {

class Process {
 public:
  // Null if the process has no limits, or a grant that cannot be used: see Failed().
  static Process* Limited() {
    Process* process = IfOpen();
    return process != nullptr ? process : Open();
  }

  // The same, but never the first to open: for calls that only give back.
  static Process* IfOpen() { return limited_.load(std::memory_order_acquire); }

  // After Limited(): whether there is a grant that cannot be used. That was reported once.
  static bool Failed();

  // These two are for looking at a card, and leave no trace on the board.
  Card* FindCard(const Uuid& uuid, size_t ordinal);
  Card* FindCard(CUdevice device);

  // Null unless one of those has found the card before.
  Card* KnownCard(nvmlDevice_t device);

  // These are for using it. Each is null if the driver is going to refuse the call anyway.
  Card* UseCard(CUdevice device) {
    const auto index = static_cast<size_t>(device);
    Card* card = index < in_use_.size() ? in_use_[index].load(std::memory_order_acquire) : nullptr;
    return card != nullptr ? card : BeginToUse(device);
  }
  Card* CurrentCard();

  // Null unless the process uses exactly one card.
  Card* sole_card() const { return sole_card_.load(std::memory_order_acquire); }

  // `stream` is not null. The second is null unless the watch was used lately.
  Watch* WatchFor(CUstream stream) {
    Watch* watch = RecentWatch(stream);
    return watch != nullptr ? watch : FindWatch(stream);
  }
  Watch* RecentWatch(CUstream stream) {
    const uint64_t key = IsDefaultStream(stream) ? KeyOf(CurrentContext()) : KeyOf(stream);
    Watch* watch = watches_[Spread(key, watches_.size())].load(std::memory_order_acquire);
    return watch != nullptr && key != 0 && watch->key.load(std::memory_order_relaxed) == key
               ? watch
               : nullptr;
  }

  template <typename Visit>
  void ForEachCardInUse(Visit visit) {
    for (size_t index = 0; index < in_use_end_.load(std::memory_order_acquire); ++index) {
      if (Card* card = in_use_[index].load(std::memory_order_acquire)) visit(*card);
    }
  }

  // A holding of the current context.
  Holding HoldingHere(Card& card, MemoryKind kind, uint64_t bytes) {
    return {&card, holdings.OwnerOf(CurrentContext(), card), kind, 1, bytes};
  }

  identity::Identity identity();
  void SetIdentity(identity::Identity identity);

  // The driver cannot checkpoint a process that has shared memory with another.
  void NoteSharedMemory();

  Tenancy tenancy;
  Holdings holdings;
  VirtualMemory virtual_memory;
  CaptureOrigins captures;

  Mutex pools_mutex;
  HandleMap<Pool*> pools;

  // For each executable graph that allocates: the least memory that a launch of it takes.
  Mutex graphs_mutex;
  HandleMap<uint64_t> allocating_graphs;
  std::atomic<bool> has_allocating_graphs = false;

  // Held while CUDA_VISIBLE_DEVICES is changed for the driver's start.
  Mutex init_mutex;
  bool driver_started = false;

 private:
  static constexpr size_t kMostDevices = 256;

  static Process* Open();
  static void StopAtExit();
  static void ForgetInChild();
  Card* BeginToUse(CUdevice device);
  Watch* FindWatch(CUstream stream);

  static inline std::atomic<Process*> limited_ = nullptr;

  Mutex cards_mutex_;
  Bag<Card*> cards_;
  identity::Identity identity_;
  bool shares_memory_ = false;
  std::array<std::atomic<Card*>, kMostDevices> in_use_ = {};
  std::atomic<size_t> in_use_end_ = 0;
  std::atomic<Card*> sole_card_ = nullptr;
  std::array<std::atomic<Watch*>, 1024> watches_ = {};
};

// Passes on the result of a call that exports or imports memory.
inline CUresult NoteSharing(CUresult result) {
  Process* process = Process::IfOpen();
  if (process != nullptr && result == CUDA_SUCCESS) process->NoteSharedMemory();
  return result;
}

// Passes on the result of a call at which pools may have shrunk.
inline CUresult Settled(CUresult result) {
  if (Process* process = Process::IfOpen()) {
    process->ForEachCardInUse([](Card& card) { card.budget.Settle(); });
  }
  return result;
}

}  // namespace aliquot::preload
