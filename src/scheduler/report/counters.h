// What the scheduler has done since it started (docs/scheduler-metrics.md).
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <span>

#include "metrics/histogram.h"
#include "placement/verdict.h"

namespace aliquot::report {

enum class Verb : uint8_t { kFilter, kPrioritize, kBind, kWebhook, kDryRun };

enum class Failure : uint8_t {
  kBadRequest,  // The body cannot be read.
  kRefused,     // The pod cannot be accepted as it is written.
  kNotReady,    // Not the leader, or the bookings are not rebuilt yet.
  kNoFit,       // On any node, or at bind no longer on the chosen one.
  kConflict,    // The pod is gone or bound already.
  kApiError,    // The API server refused, or was not reached.
  kUnknown,     // The API server may or may not have bound the pod.
};

// Any thread may use it at any time, and none waits.
class Counters {
 public:
  Counters();

  void Observe(Verb verb, std::chrono::duration<double> took);
  void Fail(Verb verb, Failure failure);

  // For a filter that no node passed. Each reason that it met counts once.
  void CountReasons(std::span<const placement::Verdict> verdicts);

  void CountWakeUp() { ++wake_ups_; }
  void CountPreemption(bool blocked) { ++(blocked ? preemptions_blocked_ : preemptions_made_); }
  void CountVictim() { ++victims_; }
  void CountResize(bool done) { ++(done ? resizes_done_ : resizes_refused_); }

  void AddTo(metrics::Page& page) const;

 private:
  static constexpr size_t kVerbs = static_cast<size_t>(Verb::kDryRun) + 1;
  static constexpr size_t kFailures = static_cast<size_t>(Failure::kUnknown) + 1;

  std::deque<metrics::Histogram> durations_;
  std::array<std::array<std::atomic<uint64_t>, kFailures>, kVerbs> failures_{};
  std::array<std::atomic<uint64_t>, placement::kReasons + 2> reasons_{};
  std::atomic<uint64_t> wake_ups_ = 0;
  std::atomic<uint64_t> preemptions_made_ = 0;
  std::atomic<uint64_t> preemptions_blocked_ = 0;
  std::atomic<uint64_t> victims_ = 0;
  std::atomic<uint64_t> resizes_done_ = 0;
  std::atomic<uint64_t> resizes_refused_ = 0;
};

// Observes its own lifetime.
class Stopwatch {
 public:
  Stopwatch(Counters& counters, Verb verb) : counters_(counters), verb_(verb) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { counters_.Observe(verb_, std::chrono::steady_clock::now() - start_); }

 private:
  Counters& counters_;
  const Verb verb_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace aliquot::report
