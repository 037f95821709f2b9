// The stream-ordered pools of one card, and its graph memory. They grow and shrink by themselves,
// so we do not count their allocations: we ask the driver what each has taken from the card.
#pragma once

#include <optional>

#include "preload/real_driver.h"
#include "preload/support.h"

namespace aliquot::preload {

class Card;

struct Pool {
  CUmemoryPool handle = nullptr;
  Card* card = nullptr;  // Null for a pool in host memory.
  CUmemLocation location = {};
  bool managed = false;
  bool doomed = false;  // The program has destroyed it, and Pools will once it is empty.
  std::atomic<uint64_t> charged = 0;   // What it had taken when last measured.
  std::atomic<uint64_t> admitted = 0;  // How much of that was found to fit the limit.

  // The block in which the last allocation lay, if the pool was then within `admitted`, else 0. One
  // more in that block cannot have made the pool any larger.
  std::atomic<uint64_t> checked_block = 0;

  std::optional<uint64_t> Attribute(CUmemPool_attribute attribute) const {
    cuuint64_t value = 0;
    if (Cuda().cuMemPoolGetAttribute(handle, attribute, &value) != CUDA_SUCCESS)
      return std::nullopt;
    return value;
  }
  uint64_t Taken() const {
    return Attribute(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT).value_or(charged);
  }
};

// What a card has set aside for the process's graphs.
std::optional<uint64_t> GraphMemory(CUdevice device);

// Not thread-safe: Budget keeps it under its lock.
class Pools {
 public:
  struct Totals {
    uint64_t pinned = 0;
    uint64_t managed = 0;
  };

  void Add(Pool& pool) { pools_.Add(&pool); }
  void Remove(const Pool& pool) {
    pools_.RemoveIf([&](const Pool* other) { return other == &pool; });
  }

  // Does to a pool all that destroying it does, but keeps it to be measured until it is empty.
  // False if it is empty already, or the driver will not have it.
  static bool Doom(Pool& pool);

  // From now on graph memory is measured too.
  void AddGraphMemory(CUdevice device) { graph_device_ = device; }
  uint64_t graph_bytes() const { return graph_bytes_; }

  bool any() const { return !pools_.empty() || graph_device_; }
  Totals Measure();

  // What was measured but has not been found to fit the limit.
  uint64_t Unadmitted() const;
  void AdmitAll();

  // Gives back what is cached and unused. A pool keeps up to its release threshold, unless
  // `below_thresholds`.
  void Trim(bool below_thresholds);

 private:
  Bag<Pool*> pools_;
  std::optional<CUdevice> graph_device_;
  uint64_t graph_bytes_ = 0;
  uint64_t graph_admitted_ = 0;
};

}  // namespace aliquot::preload
