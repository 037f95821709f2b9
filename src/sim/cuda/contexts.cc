#include "sim/cuda/contexts.h"

#include "sim/cuda/streams.h"

namespace aliquot::sim {
namespace {

// The cost of a context includes a stack of this size.
constexpr uint64_t kDefaultStack = 1024;

constexpr uint64_t kDefaultPrintfFifo = kMiB;
constexpr uint64_t kDefaultHeap = 8 * kMiB;
constexpr uint64_t kHeapHeader = 64 * kKiB;  // The real one is above 0 and at most 1 MiB.
constexpr uint64_t kLargestStack = 512 * kKiB;

}  // namespace

ContextMemory::ContextMemory(Member& member, unsigned card)
    : holding(member.holding(card)),
      base(member, card),
      green(member, card),
      stack(member, card),
      heap(member, card),
      streams(member, card),
      buffers(std::make_shared<Heap>(member, card, Residence::kCard)),
      managed(std::make_shared<Heap>(member, card, Residence::kManaged)),
      arrays(std::make_shared<Heap>(member, card, Residence::kCard)),
      globals(std::make_shared<Heap>(member, card, Residence::kCard)),
      limits{kDefaultStack, kDefaultPrintfFifo, kDefaultHeap} {
  base.Resize(member.machine.settings().context_bytes);
  ++holding.contexts;
}

ContextMemory::~ContextMemory() { --holding.contexts; }

void Activate(Process& process, const std::shared_ptr<Context>& context) {
  process.RequireNoFault();
  context->memory = context->primary ? context->primary->memory
                                     : std::make_shared<ContextMemory>(process, context->card);
  context->legacy = AddStream(process, context, 0);
}

void Deactivate(Process& process, const std::shared_ptr<Context>& context) {
  process.Synchronize(AllWork(*context));
  for (const auto& stream : context->streams) {
    if (const auto capture = stream->capture) EndCapture(process, *capture);
  }
  process.DestroyOwnedBy(*context);
  context->streams.clear();
  context->peers.clear();
  context->legacy = nullptr;
  context->memory = nullptr;
}

void RetainPrimary(Process& process, const std::shared_ptr<Context>& primary) {
  if (!primary->active()) Activate(process, primary);
  ++primary->references;
}

void ReleasePrimary(Process& process, const std::shared_ptr<Context>& primary) {
  Require(primary->references != 0, CUDA_ERROR_INVALID_CONTEXT);
  if (primary->references == 1) process.Synchronize(AllWork(*primary));
  // Another thread may have retained or released it during that wait.
  if (primary->references == 0) return;
  if (--primary->references == 0) Deactivate(process, primary);
}

void SetLimit(ContextMemory& memory, CUlimit limit, uint64_t bytes) {
  if (limit == CU_LIMIT_STACK_SIZE) {
    Require(bytes <= kLargestStack);
    bytes = RoundUp(bytes, 16);
    memory.stack.Resize(RoundUp(
        Excess(bytes, kDefaultStack) * kMultiprocessors * kThreadsPerMultiprocessor, kBlock));
  }
  Require(limit != CU_LIMIT_MALLOC_HEAP_SIZE || !memory.heap_in_use);
  memory.limits[limit] = bytes;
}

void PrepareToRun(const Function& function) {
  Require(function.context->active(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  ContextMemory& memory = *function.context->memory;
  if (function.entry.local_bytes > memory.limits[CU_LIMIT_STACK_SIZE]) {
    SetLimit(memory, CU_LIMIT_STACK_SIZE, function.entry.local_bytes);
  }
  if (function.entry.uses_heap) {
    memory.heap.Resize(RoundUp(memory.limits[CU_LIMIT_MALLOC_HEAP_SIZE] + kHeapHeader, kBlock));
    memory.heap_in_use = true;
  }
}

}  // namespace aliquot::sim
