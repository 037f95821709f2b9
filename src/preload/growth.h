#pragma once

#include "core/size.h"
#include "preload/budget.h"

namespace aliquot::preload {

// A driver call whose cost in memory is known only roughly, or not at all, until it has returned.
//
//   Growth growth(budget);
//   if (!growth.Reserve(estimate)) refuse;
//   make the call;
//   if (!growth.Fits(kind, estimate)) undo the call, release the estimate, and refuse;
class Growth {
 public:
  // What came unannounced since the last measurement would be blamed on this call.
  static constexpr Nanos kFreshBaseline = 10 * kMillisecond;
  static constexpr Nanos kAnyBaseline = INT64_MAX;

  explicit Growth(Budget& budget, Nanos baseline_age = kFreshBaseline)
      : budget_(budget),
        before_(baseline_age == kAnyBaseline ? budget.correction()
                                             : budget.ReconcileIfOlderThan(baseline_age)) {}
  ~Growth() {
    if (reserved_ > 0) budget_.Cancel(reserved_);
  }
  Growth(const Growth&) = delete;
  Growth& operator=(const Growth&) = delete;

  bool Reserve(uint64_t bytes) {
    bytes = std::min(bytes, kMaxSize);
    if (!budget_.Reserve(bytes)) return false;
    reserved_ += bytes;
    return true;
  }

  // For a call at which the driver takes the heap and the printf buffer that were asked for
  // earlier.
  Growth& MayKeepPromises() {
    cause_ = Budget::Cause::kMaybePromise;
    return *this;
  }

  // Counts the estimate, which the caller must later release, and measures the rest. If a pause
  // began during the call, this waits for its end.
  int64_t Measure(MemoryKind kind, uint64_t estimate) {
    budget_.Commit(std::exchange(reserved_, 0), kind, estimate);
    return bytes_ = static_cast<int64_t>(estimate) +
                    Attribute(kind, budget_.ReconcileAfterPause(cause_));
  }

  // For a call that only gives back, and so waits for nothing.
  void MeasureRelease(MemoryKind kind) { Attribute(kind, budget_.Reconcile(cause_)); }

  // Measure, and whether the call may stand. One that took nothing always may.
  bool Fits(MemoryKind kind, uint64_t estimate, uint64_t margin = 0) {
    return Measure(kind, estimate) <= 0 || budget_.IsWithinLimit(margin);
  }

  uint64_t reserved() const { return reserved_; }
  uint64_t bytes() const { return static_cast<uint64_t>(std::max<int64_t>(bytes_, 0)); }

 private:
  // Returns what was not foreseen.
  int64_t Attribute(MemoryKind kind, int64_t correction) {
    if (kind == MemoryKind::kModules) budget_.AttributeToModules(correction - before_);
    return correction - before_;
  }

  Budget& budget_;
  int64_t before_;
  Budget::Cause cause_ = Budget::Cause::kOther;
  uint64_t reserved_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace aliquot::preload
