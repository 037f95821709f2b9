// Tells launches that the sampler is inside the driver, so that they spin until it has left.
//
// A query holds a lock of the driver's that a launch needs too, and the driver would put the launch
// to sleep. With the wake-up and the cold caches after it, that costs many times the query.
#pragma once

#include <atomic>

#include "preload/support.h"

namespace aliquot::preload {

class QueryNotice {
 public:
  void Raise() { since_.store(Now(), std::memory_order_relaxed); }
  void Lower() { since_.store(0, std::memory_order_relaxed); }
  bool raised() const { return since_.load(std::memory_order_relaxed) != 0; }

  // A query that lasts longer than a spin is stuck behind a full queue, and is not waited for.
  void WaitOut() const {
    const Nanos since = since_.load(std::memory_order_relaxed);
    while (since != 0 && since_.load(std::memory_order_relaxed) == since &&
           Now() < since + kLongestSpinForSampler) {
    }
  }

 private:
  std::atomic<Nanos> since_ = 0;
};

}  // namespace aliquot::preload
