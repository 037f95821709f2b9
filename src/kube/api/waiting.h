// The ways in which the client holds back.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <stop_token>

namespace aliquot::kube::api {

// Returns false if it was stopped first.
bool SleepUntil(std::chrono::steady_clock::time_point end, const std::stop_token& stop);

// Pauses that double up to a limit, each cut by up to half so that many clients fall out of step.
class Backoff {
 public:
  Backoff(std::chrono::milliseconds first, std::chrono::milliseconds longest)
      : first_(first), longest_(longest), next_(first) {}

  std::chrono::milliseconds Next();
  void Reset() { next_ = first_; }

 private:
  const std::chrono::milliseconds first_;
  const std::chrono::milliseconds longest_;
  std::chrono::milliseconds next_;
};

// A token bucket. Thread-safe.
class RateLimiter {
 public:
  using Time = std::chrono::steady_clock::time_point;

  RateLimiter(double per_second, int burst);  // No limit unless `per_second` is above 0.

  // Takes the next turn and returns its time, unless that is after `deadline`.
  std::optional<Time> Reserve(Time now, Time deadline);

 private:
  const Time::duration interval_;
  const Time::duration allowance_;
  std::mutex mutex_;
  Time next_ = Time::min();
};

}  // namespace aliquot::kube::api
