#include "preload/budget.h"

#include "core/crash_point.h"
#include "core/size.h"
#include "preload/log.h"

namespace aliquot::preload {
namespace {

// How out of date the correction may be when memory is taken or the slice is shown.
constexpr Nanos kFreshEnough = 100 * kMillisecond;

constexpr Nanos kKeptFreshEnough = 100 * kMicrosecond;

constexpr int kEagerSettles = 16;

// The driver hands out the card in these, so a smaller remainder is not really free.
constexpr uint64_t kPage = 2 * kMiB;

int64_t Signed(uint64_t bytes) { return static_cast<int64_t>(bytes); }
uint64_t NotNegative(int64_t bytes) { return static_cast<uint64_t>(std::max<int64_t>(bytes, 0)); }

}  // namespace

template <typename Attempt>
bool Budget::WithReclaim(Asker asker, Attempt attempt) {
  const auto locked_attempt = [&] {
    const Lock lock(mutex_);
    return attempt();
  };
  if (locked_attempt()) return true;
  for (size_t level = 0; level < seat_.tenancy().depth(); ++level) {
    seat_.tenancy().ledger(level).Reap(seat_.column(level));
  }
  Reconcile();
  if (locked_attempt()) return true;
  const Lock lock(mutex_);
  pools_.Trim(asker != Asker::kPool);
  MeasurePools();
  return attempt();
}

bool Budget::Reserve(uint64_t bytes, Asker asker) {
  bytes = std::min(bytes, kMaxSize);
  if (bytes == 0) return true;
  ReconcileIfOlderThan(kFreshEnough);
  shortfall = {this, bytes, Shortfall::Cause::kUnknown, shortfall.waited_since};
  const bool admitted = WithReclaim(asker, [&] {
    if (!Admit(bytes)) return false;
    reserved_ += bytes;
    if (asker == Asker::kPool) {
      pool_reserved_ += bytes;
      pool_allowance_ += bytes;
    }
    Publish();
    return true;
  });
  if (!admitted || LeavesOthersTheirRoom(bytes, Commons::Shown::kAsTaking)) return admitted;
  if (asker == Asker::kPool) {
    CommitPools(bytes);
  } else {
    Cancel(bytes);
  }
  return false;
}

// The caller goes on to count the bytes, and publishes.
bool Budget::Admit(uint64_t bytes) {
  const std::span<const Limits> limits = limits_.Of(seat_);
  for (size_t level = 0; level < limits.size(); ++level) {
    tenant::Ledger& ledger = seat_.tenancy().ledger(level);
    if (ledger.Admit(seat_.column(level), bytes, limits[level].memory_bytes)) continue;
    while (level-- > 0) seat_.tenancy().ledger(level).SetHeld(seat_.column(level), charge_);
    return false;
  }
  return true;
}

bool Budget::LeavesOthersTheirRoom(uint64_t bytes, Commons::Shown shown) {
  bool leaves = true;
  {
    const Lock lock(mutex_);
    const uint64_t kept = reservations_.ReservedBytes(seat_.tenancy().runtime(), seat_.uuid());
    nvmlMemory_t card{};
    leaves = kept == 0 ||
             Nvml().nvmlDeviceGetMemoryInfo(seat_.nvml_device(), &card) != NVML_SUCCESS ||
             reserved_ + kept <= card.free;
  }
  if (leaves &&
      (!seat_.tenancy().swappable() || commons.Permits(bytes, shown, shortfall.waited_since))) {
    return true;
  }
  shortfall = {this, bytes, Shortfall::Cause::kOthers, shortfall.waited_since};
  return false;
}

void Budget::Commit(uint64_t reserved, MemoryKind kind, uint64_t bytes) {
  CrashPoint("memory-taken");
  const Lock lock(mutex_);
  reserved_ -= reserved;
  counted(kind) += bytes;
  Publish();
}

bool Budget::CountLate(MemoryKind kind, uint64_t bytes) {
  bool admitted = false;
  {
    const Lock lock(mutex_);
    admitted = Admit(bytes);
    counted(kind) += bytes;
    Publish();
  }
  return admitted ? LeavesOthersTheirRoom(bytes, Commons::Shown::kAsHeld) : IsWithinLimit();
}

void Budget::Release(MemoryKind kind, uint64_t bytes) {
  CrashPoint("memory-freed");
  const Lock lock(mutex_);
  counted(kind) = Excess(counted(kind), bytes);
  Publish();
}

void Budget::ReleaseLater(MemoryKind kind, uint64_t bytes) {
  const Lock lock(mutex_);
  counted(kind) = Excess(counted(kind), bytes);
  if (kind != MemoryKind::kManaged) Defer(bytes);
  Publish();
}

void Budget::Defer(uint64_t bytes) {
  correction_ += Signed(bytes);
  deferred_ += bytes;
  settles_since_deferral_ = 0;
}

bool Budget::IsWithinLimit(uint64_t margin) {
  return WithReclaim(Asker::kOther, [&] { return FitsNow(margin); });
}

bool Budget::FitsNow(uint64_t margin) {
  const std::span<const Limits> limits = limits_.Of(seat_);
  for (size_t level = 0; level < limits.size(); ++level) {
    const uint64_t limit = limits[level].memory_bytes;
    if (limit != 0 && seat_.tenancy().ledger(level).Total(seat_.column(level)) > limit + margin) {
      return false;
    }
  }
  return true;
}

uint64_t Budget::Room() {
  const Lock lock(mutex_);
  const std::span<const Limits> limits = limits_.Of(seat_);
  uint64_t room = kMaxSize;
  for (size_t level = 0; level < limits.size(); ++level) {
    if (limits[level].memory_bytes == 0) continue;
    const uint64_t total = seat_.tenancy().ledger(level).Total(seat_.column(level));
    room = std::min(room, Excess(limits[level].memory_bytes, total));
  }
  return room;
}

CUresult Budget::Refuse(const char* what, uint64_t bytes) {
  if (shortfall.cause != Shortfall::Cause::kOthers) {
    shortfall.cause = Shortfall::Cause::kLimit;
    CountRefusal(what, bytes);
  }
  return CUDA_ERROR_OUT_OF_MEMORY;
}

void Budget::CountRefusal(const char* what, uint64_t bytes) {
  for (size_t level = 0; level < seat_.tenancy().depth(); ++level) ++seat_.shared(level).refusals;
  tenant::OwnRecord::Add(seat_.record()->refusals, uint64_t{1});
  Log(LogLevel::kWarning, "refused %s of %s on %s, where %s is left", what,
      FormatSize(bytes).c_str(), seat_.uuid().ToText().c_str(), FormatSize(Room()).c_str());
}

bool Budget::Promise(const void* owner, int key, uint64_t bytes) {
  return WithReclaim(Asker::kOther, [&] {
    Promised* promise = std::ranges::find_if(
        promises_, [&](const Promised& other) { return other.owner == owner && other.key == key; });
    if (promise == promises_.end()) promise = promises_.Add({owner, key, 0});
    if (promise == nullptr || (bytes > promise->bytes && !Admit(bytes - promise->bytes))) {
      return false;
    }
    promise->bytes = bytes;
    Publish();
    return true;
  });
}

void Budget::ForgetPromises(const void* owner) {
  const Lock lock(mutex_);
  promises_.RemoveIf([&](const Promised& promise) { return promise.owner == owner; });
  Publish();
}

// Growth at a call that can make a promise come true is that, and perhaps more. Growth of no known
// cause is taken for it only if promises explain it all.
void Budget::KeepPromises(int64_t growth, Cause cause) {
  int64_t left = growth;
  const auto explains = [&](const Promised& promise) {
    if (left <= 0 || Signed(promise.bytes) > left + Signed(kPage)) return false;
    left -= Signed(promise.bytes);
    return true;
  };
  for (const Promised& promise : promises_) explains(promise);
  if (cause == Cause::kUnknown && left > Signed(kPage)) return;
  left = growth;
  promises_.RemoveIf(explains);
}

int64_t Budget::Reconcile(Cause cause) {
  // A swapped process is missing from NVML, and any call to CUDA would block until it is back.
  return seat_.tenancy().paused() ? correction() : ReconcileNow(cause);
}

int64_t Budget::ReconcileAfterPause(Cause cause) {
  seat_.tenancy().WaitOutPause();
  return ReconcileNow(cause);
}

int64_t Budget::ReconcileNow(Cause cause) {
  const Lock one_at_a_time(reconcile_mutex_);
  const uint64_t releases_ended = Releasing::ended.load();
  {
    const Lock lock(mutex_);
    MeasurePools();
    least_counted_ = CountedOnCard();
    most_counted_ = least_counted_ + Signed(reserved_);
  }
  const std::optional<uint64_t> held = seat_.MeasureHeld();
  const bool overlapped_release = Releasing::begun.load() != releases_ended;

  const Lock lock(mutex_);
  MeasurePools();
  const int64_t before = correction_;
  if (held.value_or(0) > 0) {
    // Other threads' calls may or may not be in NVML's figure. Change only what is surely wrong.
    correction_ = std::max(correction_, Signed(*held) - most_counted_);
    if (!overlapped_release) correction_ = std::min(correction_, Signed(*held) - least_counted_);
    if (cause != Cause::kOther) KeepPromises(correction_ - before, cause);
  } else if (held) {
    correction_ = 0;  // No context is left. Pools and virtual memory are, and are counted.
  }
  deferred_ = Excess(deferred_, NotNegative(before - correction_));
  can_measure_ = held.has_value();
  Publish();
  reconciled_at_ = Now();
  return correction_;
}

int64_t Budget::ReconcileIfOlderThan(Nanos age, Nanos now) {
  seat_.tenancy().Refresh(now);
  return now - reconciled_at_.load(std::memory_order_acquire) < age ? correction() : Reconcile();
}

void Budget::AttributeToModules(int64_t bytes) {
  const Lock lock(mutex_);
  module_part_ = std::max<int64_t>(module_part_ + bytes, 0);
  Publish();
}

void Budget::AddPool(Pool& pool) {
  const Lock lock(mutex_);
  pools_.Add(pool);
}

Budget::Removal Budget::RemovePool(Pool& pool) {
  const Lock lock(mutex_);
  const bool kept = (pool.managed || !can_measure()) && Pools::Doom(pool);
  MeasurePools();
  if (kept) return Removal::kKeptUntilEmpty;
  pools_.Remove(pool);
  if (!pool.managed) Defer(pool.charged);
  MeasurePools();
  return Removal::kRemoved;
}

uint64_t Budget::AddGraphMemory(CUdevice device) {
  const Lock lock(mutex_);
  pools_.AddGraphMemory(device);
  MeasurePools();
  return pools_.graph_bytes();
}

void Budget::MeasurePools() {
  const Pools::Totals totals = pools_.Measure();
  counted(MemoryKind::kPools) = totals.pinned;
  managed_pools_ = totals.managed;
  Publish();
}

// Any thread's measurement may already have counted the growth, but that does not admit it.
bool Budget::CommitPools(uint64_t reserved) {
  {
    const Lock lock(mutex_);
    const uint64_t counted_before = counted(MemoryKind::kPools) + managed_pools_;
    const Pools::Totals totals = pools_.Measure();
    const uint64_t unadmitted = Excess(pools_.Unadmitted(), pool_allowance_);
    const uint64_t uncounted = Excess(totals.pinned + totals.managed, counted_before + reserved);
    const bool admitted = unadmitted == 0 || (uncounted >= unadmitted && Admit(unadmitted));
    reserved_ -= reserved;
    pool_reserved_ -= reserved;
    pool_allowance_ = std::min(Excess(pool_allowance_, pools_.Unadmitted()), pool_reserved_);
    counted(MemoryKind::kPools) = totals.pinned;
    managed_pools_ = totals.managed;
    Publish();
    if (admitted) {
      pools_.AdmitAll();
      return true;
    }
  }
  return WithReclaim(Asker::kPool, [&] {
    const bool fits = FitsNow(0);
    if (fits) pools_.AdmitAll();
    return fits;
  });
}

void Budget::RecountPools() {
  const Lock lock(mutex_);
  MeasurePools();
}

void Budget::SettleNow() {
  {
    const Lock lock(mutex_);
    if (!can_measure()) correction_ -= Signed(std::exchange(deferred_, 0));
    MeasurePools();
    if (deferred_ == 0) return;
    // What many synchronisations did not free may stay for long, and must not slow them all.
    if (++settles_since_deferral_ > kEagerSettles && Now() - reconciled_at_ < kFreshEnough) return;
  }
  Reconcile();
}

uint64_t Budget::Total(uint64_t card_total) {
  seat_.tenancy().Refresh(Now());
  const Lock lock(mutex_);
  for (const Limits& limits : limits_.Of(seat_)) {
    if (limits.memory_bytes != 0) card_total = std::min(card_total, limits.memory_bytes);
  }
  return card_total;
}

std::optional<Slice> Budget::View(uint64_t card_total, uint64_t card_free, bool may_call_cuda) {
  const Nanos now = Now();
  if (may_call_cuda) ReconcileIfOlderThan(kFreshEnough, now);
  const Lock lock(mutex_);
  if (may_call_cuda && pools_.any() && !seat_.tenancy().paused()) MeasurePools();
  const std::span<const Limits> limits = limits_.Of(seat_);
  std::optional<Slice> slice;
  for (size_t level = 0; level < limits.size(); ++level) {
    const uint64_t limit = limits[level].memory_bytes;
    if (limit == 0) continue;
    tenant::Ledger& ledger = seat_.tenancy().ledger(level);
    ledger.Reap(seat_.column(level));
    const uint64_t used = ledger.Total(seat_.column(level));
    if (!slice) slice = {card_total, used, card_total};
    slice->total = std::min(slice->total, limit);
    slice->free = std::min(slice->free, Excess(limit, used) / kPage * kPage);
  }
  if (slice) {
    // Looking costs a fifth of the driver's own answer.
    if (now - kept_at_ > kKeptFreshEnough) {
      kept_ = reservations_.ReservedBytes(seat_.tenancy().runtime(), seat_.uuid());
      kept_at_ = now;
    }
    slice->used = std::min(slice->used, slice->total);
    slice->free = std::min(slice->free, slice->total - slice->used);
    uint64_t to_be_had = Excess(card_free, kept_);
    if (to_be_had < slice->free) to_be_had += commons.Parkable();
    slice->free = std::min(slice->free, to_be_had);
  }
  return slice;
}

// NVML's figure leaves managed memory out.
int64_t Budget::CountedOnCard() const {
  uint64_t total = 0;
  for (const uint64_t bytes : counted_) total += bytes;
  return Signed(total - counted_[static_cast<size_t>(MemoryKind::kManaged)]);
}

void Budget::Publish() {
  least_counted_ = std::min(least_counted_, CountedOnCard());
  most_counted_ = std::max(most_counted_, CountedOnCard() + Signed(reserved_));

  auto shown = counted_;
  const auto of = [&](MemoryKind kind) -> uint64_t& { return shown[static_cast<size_t>(kind)]; };
  int64_t contexts = Signed(of(MemoryKind::kContexts)) + correction_;
  for (const Promised& promise : promises_) contexts += Signed(promise.bytes);
  const uint64_t modules = std::min(NotNegative(module_part_), NotNegative(contexts));
  of(MemoryKind::kContexts) = NotNegative(contexts) - modules;
  of(MemoryKind::kModules) += modules;
  of(MemoryKind::kBuffers) = Excess(of(MemoryKind::kBuffers), NotNegative(-contexts));
  of(MemoryKind::kManaged) += managed_pools_;

  uint64_t charge = reserved_;
  for (size_t kind = 0; kind < shown.size(); ++kind) {
    charge += shown[kind];
    tenant::OwnRecord::Store(seat_.record()->held[kind], shown[kind]);
  }
  tenant::OwnRecord::Store(seat_.record()->taking, reserved_);
  unsettled_.store(deferred_ + of(MemoryKind::kPools) + managed_pools_ > 0,
                   std::memory_order_relaxed);
  published_correction_.store(correction_, std::memory_order_relaxed);
  charge_ = charge;
  for (size_t level = 0; level < seat_.tenancy().depth(); ++level) {
    seat_.tenancy().ledger(level).SetHeld(seat_.column(level), charge);
  }
}

}  // namespace aliquot::preload
