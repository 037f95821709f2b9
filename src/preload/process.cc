#include "preload/process.h"

#include "core/crash_point.h"
#include "preload/capture.h"
#include "preload/gate.h"
#include "preload/log.h"

namespace aliquot::preload {
namespace {

enum class State { kUnopened, kUnlimited, kLimited, kFailed };

constinit Mutex open_mutex;
std::atomic<State> state = State::kUnopened;
pthread_once_t fork_handler_once = PTHREAD_ONCE_INIT;

}  // namespace

Process* Process::Open() {
  if (state.load(std::memory_order_acquire) != State::kUnopened) return IfOpen();
  pthread_once(&fork_handler_once, [] { pthread_atfork(nullptr, nullptr, ForgetInChild); });
  const Lock lock(open_mutex);
  if (state != State::kUnopened) return IfOpen();

  const Phase phase("grant");
  ArmCrashPoint(secure_getenv("ALIQUOT_CRASH_AT"));
  auto* process = New<Process>();
  const Status status =
      process != nullptr ? process->tenancy.Open() : Status::Error("out of host memory");
  if (status.ok() && process->tenancy.depth() > 0) {
    limited_ = process;
    state = State::kLimited;
    return process;
  }
  if (!status.ok()) Log(LogLevel::kError, "%s", status.message());
  Delete(process);
  state = status.ok() ? State::kUnlimited : State::kFailed;
  return nullptr;
}

bool Process::Failed() { return state == State::kFailed; }

// The child has neither our threads nor our mappings. If it uses the GPU, it joins afresh.
void Process::ForgetInChild() {
  limited_ = nullptr;
  state = State::kUnopened;
  open_mutex = {};
  open_captures = 0;
  Releasing::ended = Releasing::begun.load();
}

void Process::StopAtExit() {
  if (IfOpen() != nullptr) EnterGateForGood();
  if (Process* process = IfOpen()) process->ForEachCardInUse([](Card& card) { card.pacer.Stop(); });
}

Card* Process::FindCard(const Uuid& uuid, size_t ordinal) {
  const auto find = [&]() -> Card* {
    Card** found = std::ranges::find(cards_, uuid, [](Card* card) { return card->seat.uuid(); });
    return found != cards_.end() ? *found : nullptr;
  };
  {
    const Lock lock(cards_mutex_);
    if (Card* card = find()) return card;
  }
  // Outside the lock, because it loads NVML, and the caller may hold the dynamic loader's lock.
  Card* fresh = New<Card>(tenancy, uuid, ordinal);
  const Lock lock(cards_mutex_);
  if (find() != nullptr || fresh == nullptr || cards_.Add(fresh) == nullptr) Delete(fresh);
  return find();
}

Card* Process::KnownCard(nvmlDevice_t device) {
  const Lock lock(cards_mutex_);
  Card** found =
      std::ranges::find(cards_, device, [](Card* card) { return card->seat.nvml_device(); });
  return found != cards_.end() ? *found : nullptr;
}

Card* Process::FindCard(CUdevice device) {
  if (const auto index = static_cast<size_t>(device); index < in_use_.size()) {
    if (Card* card = in_use_[index].load(std::memory_order_acquire)) return card;
  }
  const driver::CudaApi& api = Cuda();
  auto* const ask =
      driver::Has(api.cuDeviceGetUuid_v2) ? api.cuDeviceGetUuid_v2 : api.cuDeviceGetUuid;
  CUuuid uuid{};
  if (ask(&uuid, device) != CUDA_SUCCESS) return nullptr;
  return FindCard(std::bit_cast<Uuid>(uuid), static_cast<size_t>(device));
}

Card* Process::BeginToUse(CUdevice device) {
  const auto index = static_cast<size_t>(device);
  Card* card = index < in_use_.size() ? FindCard(device) : nullptr;
  if (card == nullptr) return nullptr;
  card->seat.Publish();
  card->device = device;

  const Lock lock(cards_mutex_);
  if (in_use_[index] != nullptr) return card;
  sole_card_ = in_use_end_ == 0 ? card : nullptr;
  // After the driver's own handlers, so that it runs before them.
  if (in_use_end_ == 0) atexit(StopAtExit);
  card->seat.SetIdentity(identity_);
  tenant::OwnRecord::Store(card->seat.record()->shares_memory, shares_memory_ ? 1U : 0U);
  in_use_[index] = card;
  in_use_end_ = std::max(in_use_end_.load(), index + 1);
  return card;
}

Card* Process::CurrentCard() {
  CUdevice device = 0;
  return Cuda().cuCtxGetDevice(&device) == CUDA_SUCCESS ? UseCard(device) : nullptr;
}

Watch* Process::FindWatch(CUstream stream) {
  const RelaxedCapture relaxed;
  CUcontext context = CurrentContext();
  if (!IsDefaultStream(stream) && Cuda().cuStreamGetCtx(stream, &context) != CUDA_SUCCESS) {
    // Some drivers do not answer for a stream that is being captured. Nor is such a launch work.
    return nullptr;
  }
  if (context == nullptr) return nullptr;
  const ContextScope scope(context);
  Card* card = CurrentCard();
  if (card == nullptr) return nullptr;
  Watch* watch =
      card->pacer.FindOrAddWatch(*card, context, holdings.OwnerOf(context, *card), stream);
  if (watch != nullptr) watches_[Spread(watch->key, watches_.size())] = watch;
  return watch;
}

identity::Identity Process::identity() {
  const Lock lock(cards_mutex_);
  return identity_;
}

void Process::SetIdentity(identity::Identity identity) {
  const Lock lock(cards_mutex_);
  if (identity_.tier != identity::Tier::kUnknown) return;
  identity_ = identity;
  ForEachCardInUse([&](Card& card) { card.seat.SetIdentity(identity); });
}

void Process::NoteSharedMemory() {
  const Lock lock(cards_mutex_);
  shares_memory_ = true;
  ForEachCardInUse(
      [](Card& card) { tenant::OwnRecord::Store(card.seat.record()->shares_memory, 1U); });
}

}  // namespace aliquot::preload
