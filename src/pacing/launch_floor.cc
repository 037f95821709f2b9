#include "pacing/launch_floor.h"

#include <algorithm>

namespace aliquot::pacing {
namespace {

// Samples see most of a longer kernel, and a rare one must not swing the mean.
constexpr Nanos kLongestCounted = 250 * kMicrosecond;

constexpr int kTimingsRemembered = 32;
constexpr Nanos kInForceFor = kSecond;

// Samples are right only on average. Within these, their luck is not mistaken for a shortfall.
constexpr Nanos kMostUnpaid = 10 * kMillisecond;
constexpr Nanos kMostOverpaid = 30 * kMillisecond;

}  // namespace

bool LaunchFloor::IsInForce(Nanos now) const {
  return timings_ > 0 && now - timed_at_ < kInForceFor;
}

void LaunchFloor::Timed(Nanos length, Nanos now) {
  timings_ = IsInForce(now) ? std::min(timings_ + 1, kTimingsRemembered) : 1;
  mean_length_ += (std::min(length, kLongestCounted) - mean_length_) / timings_;
  timed_at_ = now;
  wants_timing_ = false;
}

void LaunchFloor::Charged(Nanos card_time) {
  unpaid_ = std::max(unpaid_ - card_time, -kMostOverpaid);
}

Nanos LaunchFloor::Shortfall(int launches, Nanos elapsed, Nanos now) {
  if (!IsInForce(now)) return 0;
  unpaid_ += std::min(launches * mean_length_, elapsed);
  return std::max<Nanos>(unpaid_ - kMostUnpaid, 0);
}

}  // namespace aliquot::pacing
