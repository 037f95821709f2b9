#include "preload/pools.h"

#include <algorithm>

#include "preload/capture.h"

namespace aliquot::preload {
namespace {

// Has the default pool take over if this one is current. False if it is the default pool.
bool Retire(const Pool& pool) {
  CUmemoryPool standard = nullptr;
  CUmemoryPool current = nullptr;
  CUmemLocation location = pool.location;
  constexpr CUmemAllocationType kManaged = CU_MEM_ALLOCATION_TYPE_MANAGED;
  if (pool.managed) {
    Cuda().cuMemGetDefaultMemPool(&standard, &location, kManaged);
    Cuda().cuMemGetMemPool(&current, &location, kManaged);
  } else {
    Cuda().cuDeviceGetDefaultMemPool(&standard, location.id);
    Cuda().cuDeviceGetMemPool(&current, location.id);
  }
  if (standard == nullptr || current == nullptr || standard == pool.handle) return false;
  return current != pool.handle ||
         (pool.managed ? Cuda().cuMemSetMemPool(&location, kManaged, standard)
                       : Cuda().cuDeviceSetMemPool(location.id, standard)) == CUDA_SUCCESS;
}

// What it has in use would not tell, as that leaves out frees that are still in a stream.
bool TrimsToNothing(const Pool& pool) {
  Cuda().cuMemPoolTrimTo(pool.handle, 0);
  return pool.Taken() == 0;
}

bool DestroyIfDone(const Pool* pool) {
  return pool->doomed && TrimsToNothing(*pool) &&
         Cuda().cuMemPoolDestroy(pool->handle) == CUDA_SUCCESS;
}

}  // namespace

std::optional<uint64_t> GraphMemory(CUdevice device) {
  cuuint64_t bytes = 0;
  const CUresult result =
      Cuda().cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
  return result == CUDA_SUCCESS ? std::optional<uint64_t>(bytes) : std::nullopt;
}

bool Pools::Doom(Pool& pool) {
  const RelaxedCapture relaxed;
  return pool.doomed = !TrimsToNothing(pool) && Retire(pool);
}

Pools::Totals Pools::Measure() {
  const RelaxedCapture relaxed;
  pools_.RemoveIf(DestroyIfDone);
  if (graph_device_) graph_bytes_ = GraphMemory(*graph_device_).value_or(graph_bytes_);
  graph_admitted_ = std::min(graph_admitted_, graph_bytes_);
  Totals totals = {graph_bytes_, 0};
  for (Pool* pool : pools_) {
    pool->charged = pool->Taken();
    if (pool->charged < pool->admitted) {
      pool->admitted = pool->charged.load();
      pool->checked_block = 0;
    }
    (pool->managed ? totals.managed : totals.pinned) += pool->charged;
  }
  return totals;
}

uint64_t Pools::Unadmitted() const {
  uint64_t bytes = graph_bytes_ - graph_admitted_;
  for (const Pool* pool : pools_) bytes += pool->charged - pool->admitted;
  return bytes;
}

void Pools::AdmitAll() {
  graph_admitted_ = graph_bytes_;
  for (Pool* pool : pools_) pool->admitted = pool->charged.load();
}

void Pools::Trim(bool below_thresholds) {
  const RelaxedCapture relaxed;
  for (const Pool* pool : pools_) {
    const uint64_t keep =
        below_thresholds ? 0 : pool->Attribute(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD).value_or(0);
    if (pool->charged > keep) Cuda().cuMemPoolTrimTo(pool->handle, keep);
  }
  if (graph_bytes_ > 0) Cuda().cuDeviceGraphMemTrim(*graph_device_);
}

}  // namespace aliquot::preload
