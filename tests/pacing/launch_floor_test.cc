#include "pacing/launch_floor.h"

#include <gtest/gtest.h>

namespace aliquot::pacing {
namespace {

constexpr int kBatches = 1000;
constexpr int kLaunches = 100;
constexpr Nanos kElapsed = 4 * kMillisecond;

// What the floor adds to each batch, of whose time the samples see `sampled`.
double MeanShortfall(Nanos length, Nanos sampled) {
  LaunchFloor floor;
  Nanos added = 0;
  for (Nanos now = 0; now < kBatches * kElapsed; now += kElapsed) {
    floor.Timed(length, now);
    floor.Charged(sampled);
    const Nanos shortfall = floor.Shortfall(kLaunches, kElapsed, now);
    floor.Charged(shortfall);
    added += shortfall;
  }
  return static_cast<double>(added) / kBatches / kMillisecond;
}

TEST(LaunchFloor, AddsWhatTheSamplesMiss) {
  EXPECT_NEAR(MeanShortfall(30 * kMicrosecond, 0), 3, 0.02);
  EXPECT_NEAR(MeanShortfall(30 * kMicrosecond, kMillisecond), 2, 0.02);
  EXPECT_EQ(MeanShortfall(30 * kMicrosecond, 3 * kMillisecond), 0);
}

TEST(LaunchFloor, NeverChargesMoreThanTheTimeThatPassed) {
  EXPECT_NEAR(MeanShortfall(kSecond, 0), 4, 0.02);
}

TEST(LaunchFloor, AnHonestPastBuysLittle) {
  LaunchFloor floor;
  floor.Charged(100 * kSecond);
  floor.Timed(100 * kMicrosecond, 0);
  EXPECT_GE(floor.Shortfall(1000, kSecond, 0), 50 * kMillisecond);
}

TEST(LaunchFloor, EndsWhenSamplesNoLongerIntrude) {
  LaunchFloor floor;
  EXPECT_FALSE(floor.wants_timing());
  floor.SampleIntruded();
  EXPECT_TRUE(floor.wants_timing());
  floor.Timed(100 * kMicrosecond, 0);
  EXPECT_FALSE(floor.wants_timing());
  EXPECT_EQ(floor.Shortfall(1000, kSecond, 2 * kSecond), 0);
}

}  // namespace
}  // namespace aliquot::pacing
