#include "preload/in_flight.h"

namespace aliquot::preload {

Watch* InFlight::FindOrAdd(Card& card, CUcontext context, const void* owner, CUstream stream) {
  const uint64_t key = IsDefaultStream(stream) ? KeyOf(context) : KeyOf(stream);
  if (Watch** known = by_key_.Find(key)) return *known;
  Watch* watch = unused_.empty() ? New<Watch>() : unused_[0];
  if (watch == nullptr) return nullptr;
  if (!unused_.empty()) unused_.RemoveAt(0);
  watch->card = &card;
  watch->context = context;
  watch->owner = owner;
  watch->stream = IsDefaultStream(stream) ? LegacyStream() : stream;
  watch->key = key;
  by_key_.Put(key, watch);
  return watch;
}

void InFlight::Launched(Watch& watch, CUstream stream) {
  if (watch.key == 0) return;
  if (!watch.pending) watch.pending = pending_.Add(&watch) != nullptr;
  last_launched_ = &watch;
  if (!AnyCapture()) {
    watch.reported = watch.pending;
  } else if (!suspended() && !IsCapturing(stream)) {
    watch.event.Record(watch.context, stream);
  }
}

bool InFlight::IsBusy(const Watch& watch, Mutex& pacer_lock) {
  if (!watch.pending || suspended()) return false;
  if (watch.stream == nullptr || AnyCapture()) return watch.event.IsUnfinished();
  CUstream stream = watch.stream;
  CUresult result = CUDA_SUCCESS;
  queried_ = &watch;
  {
    const Lock querying(query_mutex_);
    const ContextScope scope(watch.context);
    pacer_lock.unlock();
    notice_.Raise();
    result = Cuda().cuStreamQuery(stream);
    notice_.Lower();
  }
  pacer_lock.lock();
  queried_ = nullptr;
  return result == CUDA_ERROR_NOT_READY;
}

Watch* InFlight::FindBusy(Mutex& pacer_lock) {
  last_launched_ = nullptr;
  for (size_t index = pending_.size(); index-- > 0;) {
    Watch& watch = *pending_[index];
    // In this order: a launch that still finds the flag set was made before the query.
    watch.reported = false;
    const bool busy = IsBusy(watch, pacer_lock);
    // A context may have come and gone during the query, and changed the list.
    if (index >= pending_.size() || pending_[index] != &watch) {
      index = pending_.size();
      continue;
    }
    if (busy) {
      watch.reported = !AnyCapture();
      return &watch;
    }
    if (last_launched_ != nullptr) return last_launched_;
    if (suspended() || (AnyCapture() && watch.stream != nullptr)) continue;
    watch.pending = false;
    watch.launches = 0;
    pending_.RemoveAt(index);
    if (watch.stream == nullptr) Recycle(watch);
  }
  return last_launched_;
}

bool InFlight::IsOneBehind(const Watch& watch) const {
  uint32_t most = 0;
  for (const Watch* other : pending_) most = std::max(most, other->launches.load());
  return most != 0 && watch.launches == most - 1;
}

void InFlight::RequireReports() {
  for (Watch* watch : pending_) watch->reported = false;
}

bool InFlight::BeforeDestroy(CUstream stream) {
  Watch** found = by_key_.Find(KeyOf(stream));
  if (found == nullptr) return false;
  Watch& watch = **found;
  by_key_.Erase(watch.key.exchange(0));
  watch.stream = nullptr;
  if (!watch.pending) {
    Recycle(watch);
  } else if (!suspended() && !IsCapturing(stream)) {
    watch.event.Record(watch.context, stream);
  }
  return queried_ == &watch;
}

void InFlight::Resume(const void* gone) {
  --suspensions_;
  if (gone == nullptr) return;
  // Our events went with the context, and must not be destroyed again.
  const auto is_gone = [&](const Watch* watch) {
    return watch->context == gone || watch->owner == gone;
  };
  const auto forget = [&](Watch& watch) {
    watch.event = {};
    Recycle(watch);
  };
  pending_.RemoveIf([&](Watch* watch) {
    if (!is_gone(watch)) return false;
    if (watch->key == 0) forget(*watch);
    return true;
  });
  by_key_.EraseIf([&](uint64_t, Watch* watch) {
    if (!is_gone(watch)) return false;
    forget(*watch);
    return true;
  });
}

void InFlight::Recycle(Watch& watch) {
  if (!suspended()) watch.event.Destroy();
  watch.event = {};
  watch.key = 0;
  watch.pending = false;
  watch.reported = false;
  watch.launches = 0;
  unused_.Add(&watch);
}

}  // namespace aliquot::preload
