#include "pacing/launch_floor.h"

#include <algorithm>

namespace aliquot::pacing {
namespace {

// Samples see most of a longer kernel, and a rare one must not swing the mean.
constexpr Nanos kLongestCounted = 100 * kMicrosecond;

// Timing costs a job a little, so it takes a run of intruding samples, or over one in eight.
constexpr int kOutweighed = 7;
constexpr int kConvinced = 4 * kOutweighed;

constexpr int kTimingsRemembered = 32;
constexpr Nanos kInForceFor = kSecond;

// Samples and timings are right only on average. Within these, luck is not taken for a shortfall.
constexpr Nanos kMostUnpaid = 10 * kMillisecond;
constexpr Nanos kMostOverpaid = 30 * kMillisecond;

}  // namespace

void LaunchFloor::Sampled(bool intruded, Nanos now) {
  suspicion_ = std::clamp(suspicion_ + (intruded ? kOutweighed : -1), 0, kConvinced);
  if (suspicion_ < kConvinced) return;
  if (!IsInForce(now)) mean_length_ = unpaid_ = 0;
  in_force_until_ = now + kInForceFor;
}

void LaunchFloor::Timed(Nanos length) {
  mean_length_ += (std::min(length, kLongestCounted) - mean_length_) / kTimingsRemembered;
}

void LaunchFloor::Charged(Nanos card_time) {
  unpaid_ = std::max(unpaid_ - card_time, -kMostOverpaid);
}

Nanos LaunchFloor::Shortfall(int launches, Nanos elapsed) {
  unpaid_ += std::min(launches * mean_length_, elapsed);
  return std::max<Nanos>(unpaid_ - kMostUnpaid, 0);
}

}  // namespace aliquot::pacing
