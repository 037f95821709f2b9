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
  for (int timing = 0; timing < kBatches; ++timing) floor.Timed(length);
  for (int batch = 0; batch < kBatches; ++batch) {
    floor.Charged(sampled);
    const Nanos shortfall = floor.Shortfall(kLaunches, kElapsed);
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
  for (int timing = 0; timing < kBatches; ++timing) floor.Timed(100 * kMicrosecond);
  EXPECT_GE(floor.Shortfall(1000, kSecond), 50 * kMillisecond);
}

TEST(LaunchFloor, OneLongKernelAmongShortOnesAddsNothing) {
  LaunchFloor floor;
  floor.Timed(kSecond);
  EXPECT_EQ(floor.Shortfall(1000, kSecond), 0);
}

LaunchFloor AfterSamplesOfWhichOneIntrudesIn(int samples) {
  LaunchFloor floor;
  for (int sample = 0; sample < 1000; ++sample) floor.Sampled(sample % samples == 0, kSecond);
  return floor;
}

TEST(LaunchFloor, IsInForceOnlyWhereManySamplesIntrude) {
  EXPECT_FALSE(LaunchFloor().IsInForce(kSecond));
  EXPECT_TRUE(AfterSamplesOfWhichOneIntrudesIn(1).IsInForce(kSecond));
  EXPECT_TRUE(AfterSamplesOfWhichOneIntrudesIn(7).IsInForce(kSecond));
  EXPECT_FALSE(AfterSamplesOfWhichOneIntrudesIn(9).IsInForce(kSecond));
}

TEST(LaunchFloor, EndsWhenSamplesNoLongerIntrudeAndThenStartsAfresh) {
  LaunchFloor floor = AfterSamplesOfWhichOneIntrudesIn(1);
  for (int timing = 0; timing < kBatches; ++timing) floor.Timed(100 * kMicrosecond);
  EXPECT_TRUE(floor.IsInForce(kSecond + kMillisecond));
  EXPECT_FALSE(floor.IsInForce(3 * kSecond));
  floor.Sampled(true, 3 * kSecond);
  EXPECT_TRUE(floor.IsInForce(3 * kSecond));
  EXPECT_EQ(floor.Shortfall(1000, kSecond), 0);
}

}  // namespace
}  // namespace aliquot::pacing
