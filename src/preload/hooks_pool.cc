// Stream-ordered pools, and the synchronisations at which they shrink.
#include "preload/capture.h"
#include "preload/hook_table.h"
#include "preload/process.h"

namespace aliquot::preload {
namespace {

// A pool grows in these steps.
constexpr uint64_t kPoolStep = 32 * kMiB;

Pool* FindPool(Process& process, CUmemoryPool handle) {
  const Lock lock(process.pools_mutex);
  Pool** found = process.pools.Find(KeyOf(handle));
  return found != nullptr ? *found : nullptr;
}

// Every handle of a pool of this process comes through here before the program has it.
Pool* RegisterPool(Process& process, CUmemoryPool handle, const CUmemLocation& location,
                   CUmemAllocationType type) {
  if (Pool* known = FindPool(process, handle)) return known;
  const bool managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
  Card* card = location.type == CU_MEM_LOCATION_TYPE_DEVICE ? process.UseCard(location.id)
               : managed                                    ? process.CurrentCard()
                                                            : nullptr;
  const Lock lock(process.pools_mutex);
  if (Pool** known = process.pools.Find(KeyOf(handle))) return *known;
  Pool* pool = New<Pool>();
  if (pool == nullptr || process.pools.Put(KeyOf(handle), pool) == nullptr) {
    Delete(pool);
    return nullptr;
  }
  pool->handle = handle;
  pool->card = card;
  pool->location = location;
  pool->managed = managed;
  if (card != nullptr) card->budget.AddPool(*pool);
  return pool;
}

CUresult Registered(CUresult result, const CUmemoryPool* handle, const CUmemLocation* location,
                    CUmemAllocationType type = CU_MEM_ALLOCATION_TYPE_PINNED) {
  if (Process* process = result == CUDA_SUCCESS ? Process::Limited() : nullptr) {
    RegisterPool(*process, *handle, *location, type);
  }
  return result;
}

CUresult CurrentPoolChanged(CUresult result) {
  if (Process* process = Process::IfOpen()) {
    process->ForEachCardInUse([](Card& card) { card.current_pool = nullptr; });
  }
  return result;
}

[[gnu::noinline]] Pool* LookUpCurrentPool(Process& process, Card& card) {
  const RelaxedCapture relaxed;
  CUmemoryPool handle = nullptr;
  if (Cuda().cuDeviceGetMemPool(&handle, card.device) != CUDA_SUCCESS) return nullptr;
  return card.current_pool =
             RegisterPool(process, handle, {CU_MEM_LOCATION_TYPE_DEVICE, card.device},
                          CU_MEM_ALLOCATION_TYPE_PINNED);
}

Pool* PoolOfStream(Process& process, CUstream stream) {
  Card* card = process.sole_card();
  if (card == nullptr) {
    const Watch* watch = process.WatchFor(stream);
    if (watch == nullptr) return nullptr;
    card = watch->card;
  }
  Pool* pool = card->current_pool.load(std::memory_order_acquire);
  return pool != nullptr ? pool : LookUpCurrentPool(process, *card);
}

// What the pool is sure to grow by. It may grow without that, if its free memory is in pieces or
// not yet free for this stream.
uint64_t CertainGrowth(const Pool& pool, uint64_t bytes) {
  const RelaxedCapture relaxed;
  const uint64_t used = pool.Attribute(CU_MEMPOOL_ATTR_USED_MEM_CURRENT).value_or(0);
  return RoundUp(Excess(bytes, Excess(pool.charged.load(std::memory_order_relaxed), used)),
                 kPoolStep);
}

// The block that holds all of an allocation, or 0.
uint64_t BlockOf(CUdeviceptr address, size_t bytes) {
  const uint64_t first = address / Holdings::kBlock;
  return (address + bytes - 1) / Holdings::kBlock == first ? first : 0;
}

// Ends the reservation for an allocation that succeeded, and undoes it if the pool grew too far.
[[gnu::noinline]] CUresult CountGrowth(Pool& pool, uint64_t reserved, CUdeviceptr* address,
                                       size_t bytes) {
  const RelaxedCapture relaxed;
  Budget& budget = pool.card->budget;
  if ((reserved == 0 && pool.Taken() <= pool.admitted) || budget.CommitPools(reserved)) {
    pool.checked_block.store(BlockOf(*address, bytes), std::memory_order_relaxed);
    return CUDA_SUCCESS;
  }
  pool.checked_block = 0;
  // Unlike cuMemFreeAsync, this frees at once, whatever the stream is doing.
  Cuda().cuMemFree_v2(std::exchange(*address, 0));
  Cuda().cuMemPoolTrimTo(pool.handle, pool.admitted);
  budget.RecountPools();
  return budget.Refuse("a pool allocation", bytes);
}

// A small request can add one step at most, and is only checked afterwards. Asking the driver
// costs a twentieth of the allocation, which small ones in a row are spared.
[[gnu::always_inline]] inline CUresult CheckSmall(CUresult result, Pool& pool, CUdeviceptr* address,
                                                  size_t bytes) {
  if (result != CUDA_SUCCESS || bytes == 0) return result;
  const uint64_t block = BlockOf(*address, bytes);
  if (block != 0 && block == pool.checked_block.load(std::memory_order_relaxed)) return result;
  return CountGrowth(pool, 0, address, bytes);
}

template <typename FindItsPool, typename Allocate>
CUresult AllocateFromPool(CUdeviceptr* address, size_t bytes, CUstream stream, FindItsPool find,
                          Allocate allocate) {
  Process* process = Process::Limited();
  // In a capture the call only adds a node. The memory is taken when the graph is launched.
  if (process == nullptr || IsCapturing(stream)) return allocate();
  Pool* pool = find(*process);
  if (pool == nullptr || pool->card == nullptr) return allocate();
  process->tenancy.WaitOutPause();
  if (bytes <= Holdings::kBlock) return CheckSmall(allocate(), *pool, address, bytes);

  Budget& budget = pool->card->budget;
  const uint64_t reserved = CertainGrowth(*pool, bytes);
  if (!budget.Reserve(reserved, Budget::Asker::kPool))
    return budget.Refuse("a pool allocation", bytes);
  const CUresult result = allocate();
  if (result == CUDA_SUCCESS) return CountGrowth(*pool, reserved, address, bytes);
  budget.CommitPools(reserved);
  return result;
}

[[gnu::noinline]] CUresult AllocateFromStreamsPool(cuda::signature::cuMemAllocAsync* allocate,
                                                   CUdeviceptr* address, size_t bytes,
                                                   CUstream stream, CUstream meant) {
  return AllocateFromPool(
      address, bytes, meant, [&](Process& process) { return PoolOfStream(process, meant); },
      [&] { return allocate(address, bytes, stream); });
}

// The call itself takes well under a microsecond, so its commonest case gets a short way.
[[gnu::always_inline]] inline CUresult AllocateAsync(cuda::signature::cuMemAllocAsync* allocate,
                                                     CUdeviceptr* address, size_t bytes,
                                                     CUstream stream, CUstream meant) {
  const Process* process = Process::IfOpen();
  const Card* card = process != nullptr ? process->sole_card() : nullptr;
  Pool* pool = card != nullptr ? card->current_pool.load(std::memory_order_acquire) : nullptr;
  if (pool == nullptr || pool->card == nullptr || bytes > Holdings::kBlock || AnyCapture() ||
      process->tenancy.NeedsAttention()) [[unlikely]] {
    return AllocateFromStreamsPool(allocate, address, bytes, stream, meant);
  }
  return CheckSmall(allocate(address, bytes, stream), *pool, address, bytes);
}

CUresult AllocateFrom(cuda::signature::cuMemAllocFromPoolAsync* allocate, CUdeviceptr* address,
                      size_t bytes, CUmemoryPool handle, CUstream stream, CUstream meant) {
  return AllocateFromPool(
      address, bytes, meant, [&](Process& process) { return FindPool(process, handle); },
      [&] { return allocate(address, bytes, handle, stream); });
}

}  // namespace

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return AllocateAsync(Cuda().cuMemAllocAsync, address, bytes, stream, OrLegacy(stream));
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return AllocateAsync(Cuda().cuMemAllocAsync_ptsz, address, bytes, stream, OrPerThread(stream));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return AllocateFrom(Cuda().cuMemAllocFromPoolAsync, address, bytes, pool, stream,
                      OrLegacy(stream));
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream) {
  return AllocateFrom(Cuda().cuMemAllocFromPoolAsync_ptsz, address, bytes, pool, stream,
                      OrPerThread(stream));
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const CUresult result = Cuda().cuMemPoolCreate(pool, properties);
  if (result != CUDA_SUCCESS) return result;
  if (properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE) NoteSharing(result);
  return Registered(result, pool, &properties->location, properties->allocType);
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  Process* process = Process::IfOpen();
  Pool* pool = process != nullptr ? FindPool(*process, handle) : nullptr;
  if (pool == nullptr) return Cuda().cuMemPoolDestroy(handle);
  CUresult result = CUDA_SUCCESS;
  {
    // Under the lock, as the handle may be given out again at once.
    const Lock lock(process->pools_mutex);
    const bool kept = pool->card != nullptr &&
                      pool->card->budget.RemovePool(*pool) == Budget::Removal::kKeptUntilEmpty;
    result = CurrentPoolChanged(kept ? CUDA_SUCCESS : Cuda().cuMemPoolDestroy(handle));
    if (result == CUDA_SUCCESS) process->pools.Erase(KeyOf(handle));
  }
  if (pool->card != nullptr) {
    if (result != CUDA_SUCCESS) pool->card->budget.AddPool(*pool);
    pool->card->budget.Reconcile();
  }
  // The Pool stays, because another thread may just have found it as the current one.
  return result;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  return Settled(Cuda().cuMemPoolTrimTo(pool, keep));
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  const CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  return Registered(Cuda().cuDeviceGetDefaultMemPool(pool, device), pool, &location);
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  const CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
  return Registered(Cuda().cuDeviceGetMemPool(pool, device), pool, &location);
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool* pool, CUmemLocation* location,
                                CUmemAllocationType type) {
  return Registered(Cuda().cuMemGetDefaultMemPool(pool, location, type), pool, location, type);
}

CUresult cuMemGetMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  return Registered(Cuda().cuMemGetMemPool(pool, location, type), pool, location, type);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return CurrentPoolChanged(Cuda().cuDeviceSetMemPool(device, pool));
}

CUresult cuMemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool pool) {
  return CurrentPoolChanged(Cuda().cuMemSetMemPool(location, type, pool));
}

CUresult cuCtxSynchronize() { return Settled(Cuda().cuCtxSynchronize()); }

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return Settled(Cuda().cuCtxSynchronize_v2(context));
}

CUresult cuEventSynchronize(CUevent event) { return Settled(Cuda().cuEventSynchronize(event)); }

CUresult cuStreamSynchronize(CUstream stream) {
  return Settled(Cuda().cuStreamSynchronize(stream));
}

CUresult cuStreamSynchronize_ptsz(CUstream stream) {
  return Settled(Cuda().cuStreamSynchronize_ptsz(stream));
}

}  // namespace aliquot::preload
