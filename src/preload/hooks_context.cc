// Primary, created and green contexts.
#include "core/crash_point.h"
#include "preload/context_memory.h"
#include "preload/discovery.h"
#include "preload/faults.h"
#include "preload/hook_table.h"
#include "preload/log.h"

namespace aliquot::preload {
namespace {

// For another process's first context to be measured.
constexpr Nanos kLongestWaitForCost = 2 * kSecond;
constexpr useconds_t kCostPollMicros = 5'000;

template <typename Call>
class Creator final : public identity::ContextCreator {
 public:
  explicit Creator(Call call) : call_(call) {}

  bool Create() override {
    const Phase phase("context");
    result = call_();
    return result == CUDA_SUCCESS;
  }

  CUresult result = CUDA_ERROR_UNKNOWN;

 private:
  Call call_;
};

// An estimate alone refuses nothing: while the true cost is unknown, whatever room there is will
// do for a try.
bool ReserveContext(Card& card, Growth& growth, uint64_t estimate) {
  const std::atomic<uint64_t>& measured = card.seat.shared(0).context_bytes;
  for (const Nanos deadline = Now() + kLongestWaitForCost;; usleep(kCostPollMicros)) {
    if (const uint64_t cost = measured.load()) return growth.Reserve(std::min(cost, estimate));
    if (growth.Reserve(estimate)) return true;
    const uint64_t room = card.budget.Room();
    if (room > 0 && room < estimate && growth.Reserve(room)) return true;
    if (shortfall.cause == Shortfall::Cause::kOthers || Now() > deadline) return false;
  }
}

void RememberCost(Card& card, uint64_t bytes) {
  std::atomic<uint64_t>& measured = card.seat.shared(0).context_bytes;
  bytes = std::max<uint64_t>(bytes, 1);
  uint64_t least = measured.load();
  while ((least == 0 || bytes < least) && !measured.compare_exchange_weak(least, bytes)) {
  }
}

// `destroy` makes the driver call. `is_gone` then says whether that ended the context. Needs
// Card::contexts_mutex.
template <typename Destroy, typename IsGone>
CUresult EndContext(Process& process, Card& card, const void* owner, Destroy destroy,
                    IsGone is_gone) {
  CUresult result = CUDA_SUCCESS;
  {
    const Releasing releasing;
    card.pacer.Suspend();
    result = destroy();
    // Should a context survive a call that reports a fault, reconciling charges it again.
    const bool gone = (result == CUDA_SUCCESS || IsFault(result)) && is_gone();
    card.pacer.Resume(gone ? owner : nullptr);
    if (!gone) return result;
    if (process.holdings.Find(KeyOf(owner))) --card.live_contexts;
    process.holdings.ReleaseOwnedBy(card, owner);
    process.captures.RemoveOwnedBy(owner);
    card.budget.ForgetPromises(owner);
    card.code.Forget();
    card.current_pool = nullptr;
  }
  card.budget.Reconcile();
  if (card.live_contexts == 0) card.budget.AttributeToModules(-static_cast<int64_t>(kMaxSize));
  return result;
}

// `create` and `undo` make the driver calls, and `owner` then names the context.
template <typename Create, typename Undo, typename Owner>
CUresult BeginContext(Process& process, Card& card, Create create, Undo undo, Owner owner) {
  const uint64_t estimate = EstimateContext(card.device);
  Growth growth(card.budget);
  if (!ReserveContext(card, growth, estimate)) return card.budget.Refuse("a context", estimate);
  CrashPoint("context-reserved");
  Creator creator(create);
  CreateAndIdentify(process, card, creator);
  if (creator.result != CUDA_SUCCESS) return creator.result;

  // What was reserved stays counted. Where NVML can tell, the correction does the rest.
  const uint64_t counted = card.seat.MeasureHeld() ? growth.reserved() : estimate;
  process.holdings.Add(KeyOf(owner()), {&card, owner(), MemoryKind::kContexts, 1, counted});
  ++card.live_contexts;
  card.code.Forget();
  const bool fits = growth.Fits(MemoryKind::kContexts, counted);
  RememberCost(card, growth.bytes());
  if (fits) return CUDA_SUCCESS;
  EndContext(process, card, owner(), undo, [] { return true; });
  return card.budget.Refuse("a context", growth.bytes());
}

bool IsPrimaryActive(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  return Cuda().cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

CUresult EndPrimary(cuda::signature::cuDevicePrimaryCtxRelease* end, CUdevice device) {
  Process* process = Process::IfOpen();
  Card* card = process != nullptr && IsPrimaryActive(device) ? process->UseCard(device) : nullptr;
  if (card == nullptr) return end(device);
  const Lock lock(card->contexts_mutex);
  return EndContext(
      *process, *card, card, [&] { return end(device); }, [&] { return !IsPrimaryActive(device); });
}

template <typename Create>
CUresult CreateContext(CUcontext* context, CUdevice device, Create create) {
  Process* process = Process::Limited();
  Card* card = process != nullptr && context != nullptr ? process->UseCard(device) : nullptr;
  if (card == nullptr) return create();
  process->tenancy.WaitOutPause();
  const Lock lock(card->contexts_mutex);
  return BeginContext(
      *process, *card, create,
      [&] { return Cuda().cuCtxDestroy_v2(std::exchange(*context, nullptr)); },
      [&]() -> const void* { return *context; });
}

// With `counted_users`, only the last user's call ends the context.
CUresult DestroyContext(cuda::signature::cuCtxDestroy* destroy, CUcontext context,
                        bool counted_users) {
  Process* process = Process::IfOpen();
  const auto holding = process != nullptr ? process->holdings.Find(KeyOf(context)) : std::nullopt;
  if (!holding) return destroy(context);
  const Lock lock(holding->card->contexts_mutex);
  return EndContext(
      *process, *holding->card, context, [&] { return destroy(context); },
      [&] {
        return !counted_users || holding->users == 1 || !process->holdings.Take(KeyOf(context));
      });
}

}  // namespace

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const auto retain = [&] { return Cuda().cuDevicePrimaryCtxRetain(context, device); };
  Process* process = Process::Limited();
  Card* card = process != nullptr && context != nullptr ? process->UseCard(device) : nullptr;
  if (card == nullptr) return retain();
  process->tenancy.WaitOutPause();
  const Lock lock(card->contexts_mutex);
  if (IsPrimaryActive(device)) return retain();
  const auto undo = [&] {
    *context = nullptr;
    const CUresult result = Cuda().cuDevicePrimaryCtxRelease_v2(device);
    // References from before a reset would keep it alive.
    return IsPrimaryActive(device) ? Cuda().cuDevicePrimaryCtxReset_v2(device) : result;
  };
  return BeginContext(*process, *card, retain, undo, [&]() -> const void* { return card; });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return EndPrimary(Cuda().cuDevicePrimaryCtxRelease, device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return EndPrimary(Cuda().cuDevicePrimaryCtxRelease_v2, device);
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return EndPrimary(Cuda().cuDevicePrimaryCtxReset, device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return EndPrimary(Cuda().cuDevicePrimaryCtxReset_v2, device);
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return CreateContext(context, device,
                       [&] { return Cuda().cuCtxCreate_v2(context, flags, device); });
}

CUresult cuCtxCreate_v3(CUcontext* context, CUexecAffinityParam* affinities, int count,
                        unsigned flags, CUdevice device) {
  return CreateContext(context, device, [&] {
    return Cuda().cuCtxCreate_v3(context, affinities, count, flags, device);
  });
}

CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* parameters, unsigned flags,
                        CUdevice device) {
  return CreateContext(context, device,
                       [&] { return Cuda().cuCtxCreate_v4(context, parameters, flags, device); });
}

CUresult cuCtxDestroy(CUcontext context) {
  return DestroyContext(Cuda().cuCtxDestroy, context, false);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  return DestroyContext(Cuda().cuCtxDestroy_v2, context, false);
}

CUresult cuCtxAttach(CUcontext* context, unsigned flags) {
  const CUresult result = Cuda().cuCtxAttach(context, flags);
  Process* process = Process::IfOpen();
  if (process != nullptr && result == CUDA_SUCCESS) process->holdings.Join(KeyOf(*context));
  return result;
}

CUresult cuCtxDetach(CUcontext context) {
  return DestroyContext(Cuda().cuCtxDetach, context, true);
}

// A green context holds a reference to the primary one, and creates it if need be.
CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc resources, CUdevice device,
                          unsigned flags) {
  const auto create = [&] { return Cuda().cuGreenCtxCreate(green, resources, device, flags); };
  const auto undo = [&] { return Cuda().cuGreenCtxDestroy(std::exchange(*green, nullptr)); };
  Process* process = Process::Limited();
  Card* card = process != nullptr && green != nullptr ? process->UseCard(device) : nullptr;
  if (card == nullptr) return create();
  process->tenancy.WaitOutPause();
  const Lock lock(card->contexts_mutex);
  if (!IsPrimaryActive(device)) {
    return BeginContext(*process, *card, create, undo, [&]() -> const void* { return card; });
  }
  Growth growth(card->budget);
  if (const CUresult result = create()) return result;
  if (growth.Fits(MemoryKind::kContexts, 0)) return CUDA_SUCCESS;
  undo();
  card->budget.Reconcile();
  return card->budget.Refuse("a green context", growth.bytes());
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  const auto destroy = [&] { return Cuda().cuGreenCtxDestroy(green); };
  Process* process = Process::IfOpen();
  CUcontext context = nullptr;
  if (process == nullptr || Cuda().cuCtxFromGreenCtx(&context, green) != CUDA_SUCCESS) {
    return destroy();
  }
  Card* card = (ContextScope(context), process->CurrentCard());
  if (card == nullptr) return destroy();
  const Lock lock(card->contexts_mutex);
  card->pacer.Suspend();
  const CUresult result =
      EndContext(*process, *card, card, destroy, [&] { return !IsPrimaryActive(card->device); });
  card->pacer.Resume(result == CUDA_SUCCESS ? context : nullptr);
  card->budget.Reconcile();
  return result;
}

}  // namespace aliquot::preload
