#include "kube/api/waiting.h"

#include <algorithm>
#include <condition_variable>
#include <random>

namespace aliquot::kube::api {
namespace {

RateLimiter::Time::duration Interval(double per_second) {
  constexpr double kSlowest = 1.0 / 3600;
  const double seconds = per_second > 0 ? 1 / std::max(per_second, kSlowest) : 0;
  return std::chrono::duration_cast<RateLimiter::Time::duration>(
      std::chrono::duration<double>(seconds));
}

}  // namespace

bool SleepUntil(std::chrono::steady_clock::time_point end, const std::stop_token& stop) {
  if (end > std::chrono::steady_clock::now()) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(lock, stop, end, [] { return false; });
  }
  return !stop.stop_requested();
}

std::chrono::milliseconds Backoff::Next() {
  thread_local std::minstd_rand random{std::random_device()()};
  const int64_t most = next_.count();
  next_ = std::min(next_ * 2, longest_);
  return std::chrono::milliseconds(std::uniform_int_distribution<int64_t>(most / 2, most)(random));
}

RateLimiter::RateLimiter(double per_second, int burst)
    : interval_(Interval(per_second)),
      allowance_(interval_ * (std::clamp(burst, 1, 1 << 20) - 1)) {}

std::optional<RateLimiter::Time> RateLimiter::Reserve(Time now, Time deadline) {
  const std::lock_guard lock(mutex_);
  const Time turn = std::max(next_, now - allowance_);
  if (turn > deadline) return std::nullopt;
  next_ = turn + interval_;
  return turn;
}

}  // namespace aliquot::kube::api
