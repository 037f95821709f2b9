// The limits of a context, which make it grow.
#include "preload/context_memory.h"
#include "preload/hook_table.h"

namespace aliquot::preload {
namespace {

// The driver adds its own books to a heap.
constexpr uint64_t kLargestHeader = kMiB;

CUresult SetStack(Process& process, Card& card, size_t bytes) {
  size_t before = 0;
  Cuda().cuCtxGetLimit(&before, CU_LIMIT_STACK_SIZE);
  const int64_t change = StackGrowth(card.device, bytes);
  const auto wanted = static_cast<uint64_t>(std::max<int64_t>(change, 0));
  Growth growth(card.budget);
  if (!growth.Reserve(wanted)) return card.budget.Refuse("stacks", wanted);

  const auto set = [&](size_t stack, int64_t difference) {
    const Releasing releasing;
    const CUresult result = Cuda().cuCtxSetLimit(CU_LIMIT_STACK_SIZE, stack);
    if (result == CUDA_SUCCESS && difference < 0) {
      const int64_t resized = ResizeCurrentContext(process, card, difference);
      card.budget.Release(MemoryKind::kContexts, static_cast<uint64_t>(-resized));
      card.code.Forget();
    }
    return result;
  };
  if (const CUresult result = set(bytes, change)) return result;
  const int64_t counted = ResizeCurrentContext(process, card, static_cast<int64_t>(wanted));
  if (growth.Fits(MemoryKind::kContexts, static_cast<uint64_t>(counted))) return CUDA_SUCCESS;
  set(before, -change);
  card.budget.Reconcile();
  return card.budget.Refuse("stacks", growth.bytes());
}

// The driver takes these buffers only when a kernel first needs them, too late for a refusal.
CUresult SetBufferLimit(Process& process, Card& card, CUlimit limit, size_t bytes) {
  size_t before = 0;
  Cuda().cuCtxGetLimit(&before, limit);
  if (const CUresult result = Cuda().cuCtxSetLimit(limit, bytes)) return result;
  const void* owner = process.holdings.OwnerOf(CurrentContext(), card);
  const uint64_t header = limit == CU_LIMIT_MALLOC_HEAP_SIZE ? kLargestHeader : 0;
  const uint64_t room = RoundUp(std::min<uint64_t>(bytes, kMaxSize) + header, Holdings::kBlock);
  if (bytes == before || card.budget.Promise(owner, static_cast<int>(limit), room)) {
    return CUDA_SUCCESS;
  }
  Cuda().cuCtxSetLimit(limit, before);
  return card.budget.Refuse(limit == CU_LIMIT_MALLOC_HEAP_SIZE ? "a heap" : "a printf buffer",
                            bytes);
}

CUresult SetOtherLimit(Card& card, CUlimit limit, size_t value) {
  size_t before = 0;
  Cuda().cuCtxGetLimit(&before, limit);
  Growth growth(card.budget);
  if (const CUresult result = Cuda().cuCtxSetLimit(limit, value)) return result;
  if (growth.Fits(MemoryKind::kContexts, 0)) return CUDA_SUCCESS;
  Cuda().cuCtxSetLimit(limit, before);
  card.budget.Reconcile();
  return card.budget.Refuse("a context limit", growth.bytes());
}

}  // namespace

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  Process* process = Process::Limited();
  Card* card = process != nullptr ? process->CurrentCard() : nullptr;
  if (card == nullptr) return Cuda().cuCtxSetLimit(limit, value);
  process->tenancy.WaitOutPause();
  if (limit == CU_LIMIT_STACK_SIZE) return SetStack(*process, *card, value);
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE || limit == CU_LIMIT_PRINTF_FIFO_SIZE) {
    return SetBufferLimit(*process, *card, limit, value);
  }
  return SetOtherLimit(*card, limit, value);
}

}  // namespace aliquot::preload
