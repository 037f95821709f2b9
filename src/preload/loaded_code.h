// The kernels, variables and graphs of one card that are known to be loaded and paid for.
//
// The driver loads code when it is first used. Only that first use is measured, since programs look
// the same handles up, and launch them, again and again.
#pragma once

#include "core/size.h"
#include "preload/growth.h"
#include "preload/handle_map.h"

namespace aliquot::preload {

class LoadedCode {
 public:
  // A lazy load cannot be undone, so refusing a small one would break a job and free nothing.
  static constexpr uint64_t kMargin = 64 * kMiB;

  bool IsPaidFor(uint64_t key) { return IsRecent(key) || Recall(key); }

  // Paid for, and used lately.
  bool IsRecent(uint64_t key) const {
    return recent_[Spread(key, recent_.size())].load(std::memory_order_relaxed) == key;
  }

  // After the first use of `key`: whether the tenant can afford what that took. If not, the answer
  // stays no until it can.
  bool Pay(uint64_t key, Growth& growth, Budget& budget) {
    const bool grew = growth.Measure(MemoryKind::kModules, 0) > 0;
    const bool paid = !(grew || WasRefused(key)) || budget.IsWithinLimit(kMargin);
    const Lock lock(mutex_);
    paid_.Put(key, paid);
    return paid;
  }

  void MarkPaid(uint64_t key) {
    const Lock lock(mutex_);
    paid_.Put(key, true);
  }

  bool WasRefused(uint64_t key) {
    const Lock lock(mutex_);
    const bool* paid = paid_.Find(key);
    return paid != nullptr && !*paid;
  }

  // Call when handles may be reused, or their needs may have changed.
  void Forget() {
    const Lock lock(mutex_);
    if (paid_.size() == 0) return;
    paid_.EraseIf([](uint64_t, bool) { return true; });
    for (auto& key : recent_) key.store(0, std::memory_order_relaxed);
  }

  void Forget(uint64_t key) {
    const Lock lock(mutex_);
    paid_.Erase(key);
    recent_[Spread(key, recent_.size())].store(0, std::memory_order_relaxed);
  }

 private:
  bool Recall(uint64_t key) {
    const Lock lock(mutex_);
    const bool* paid = paid_.Find(key);
    if (paid == nullptr || !*paid) return false;
    recent_[Spread(key, recent_.size())].store(key, std::memory_order_relaxed);
    return true;
  }

  std::array<std::atomic<uint64_t>, 2048> recent_ = {};
  Mutex mutex_;
  HandleMap<bool> paid_;
};

}  // namespace aliquot::preload
