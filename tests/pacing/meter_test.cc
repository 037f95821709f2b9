#include "pacing/meter.h"

#include <gtest/gtest.h>

namespace aliquot::pacing {
namespace {

struct Rhythm {
  Nanos busy;
  Nanos period;
};

class MeterRhythm : public testing::TestWithParam<Rhythm> {};

// Also at the sampler's own mean interval, with which a fixed period would fall into step.
TEST_P(MeterRhythm, MeasuresTheBusyPart) {
  constexpr Nanos kDuration = 200 * kSecond;
  const Rhythm rhythm = GetParam();
  Meter meter(0x9e3779b97f4a7c15);
  Reading total;
  for (Nanos now = 0; now < kDuration; now += meter.NextInterval(Company::kAlone, 0, 0)) {
    const Reading reading = meter.Sample(now, now % rhythm.period < rhythm.busy, 0);
    total.card_time += reading.card_time;
    total.idle_time += reading.idle_time;
  }
  EXPECT_NEAR(static_cast<double>(total.card_time) / kDuration,
              static_cast<double>(rhythm.busy) / static_cast<double>(rhythm.period), 0.005);
  EXPECT_NEAR(static_cast<double>(total.card_time + total.idle_time) / kDuration, 1, 0.001);
}

INSTANTIATE_TEST_SUITE_P(Rhythms, MeterRhythm,
                         testing::Values(Rhythm{20 * kMicrosecond, 200 * kMicrosecond},
                                         Rhythm{300 * kMicrosecond, kMillisecond},
                                         Rhythm{kMillisecond, 2 * kMillisecond},
                                         Rhythm{50 * kMillisecond, 60 * kMillisecond}));

TEST(Meter, FindsTheEndOfTheWorkWhileLaunchesAreHeld) {
  constexpr int kHolds = 2000;
  constexpr Nanos kDrain = 2 * kMillisecond;
  Meter meter(0x9e3779b97f4a7c15);
  Nanos charged = 0;
  for (Nanos start = 0; start < kHolds * kSecond; start += kSecond) {
    meter.Skip(start);
    meter.Hold(start, true, 0);
    Nanos now = start;
    do {
      now += meter.NextInterval(Company::kAlone, 0, 0);
      charged += meter.Sample(now, now < start + kDrain, 0).card_time;
    } while (now < start + kDrain);
    EXPECT_EQ(meter.Release(start + kSecond / 2, 0).card_time, 0);
  }
  EXPECT_NEAR(static_cast<double>(charged) / kHolds, kDrain, 10 * kMicrosecond);
}

TEST(Meter, LooksOftenOnlyWhereThatMatters) {
  const auto samples_in_ten_seconds = [](Nanos period, Company company, bool at_its_cap = true) {
    Meter meter(7);
    int samples = 0;
    for (Nanos now = 0; now < 10 * kSecond; now += meter.NextInterval(company, 0, 0), ++samples) {
      meter.Sample(now, now % period < period / 2, 0);
      if (!at_its_cap || samples % 16 != 0) continue;
      meter.Hold(now, true, 0);
      meter.Release(now, 0);
    }
    return samples;
  };
  EXPECT_NEAR(samples_in_ten_seconds(100 * kSecond, Company::kAlone), 2700, 300);
  EXPECT_NEAR(samples_in_ten_seconds(100 * kSecond, Company::kActiveNeighbour), 10'000, 500);
  EXPECT_NEAR(samples_in_ten_seconds(100 * kMicrosecond, Company::kAlone), 10'000, 500);
  EXPECT_NEAR(samples_in_ten_seconds(100 * kMicrosecond, Company::kAlone, false), 1900, 200);
}

TEST(Meter, HurriesForAWaitingNeighbourOnlyIfTheWorkOftenEnds) {
  const auto samples_a_second = [](Nanos period) {
    Meter meter(7);
    int samples = 0;
    for (Nanos now = 0; now < 20 * kSecond; ++samples) {
      meter.Sample(now, now % period < period / 2, 0);
      now += meter.NextInterval(Company::kWaitingNeighbour, 0, 0);
    }
    return samples / 20;
  };
  EXPECT_NEAR(samples_a_second(10 * kMillisecond), 4000, 200);
  EXPECT_NEAR(samples_a_second(32 * kMillisecond), 2000, 200);
  EXPECT_NEAR(samples_a_second(kSecond), 1000, 50);
}

TEST(Meter, HurriesWhileSteadyWorkDrains) {
  Meter meter(7);
  Nanos now = 0;
  for (; now < 2 * kSecond; now += meter.NextInterval(Company::kWaitingNeighbour, 0, 0)) {
    meter.Sample(now, true, 0);
  }
  meter.Hold(now, true, 0);
  for (const Nanos end = now + 20 * kMillisecond; now < end; meter.Sample(now, true, 0)) {
    const Nanos interval = meter.NextInterval(Company::kWaitingNeighbour, 0, 0);
    ASSERT_LT(interval, 400 * kMicrosecond);
    now += interval;
  }
}

TEST(Meter, ChargesBetweenSamplesWhatTheNextWouldHave) {
  Meter meter(1);
  meter.Sample(0, true, 1);
  EXPECT_EQ(meter.Accrue(6 * kMillisecond).card_time, 3 * kMillisecond);
  EXPECT_EQ(meter.Sample(8 * kMillisecond, false, 0).card_time, kMillisecond);
}

TEST(Meter, SplitsTimeAmongTheBusy) {
  Meter meter(1);
  meter.Sample(0, true, 3);
  EXPECT_EQ(meter.Sample(4 * kMillisecond, true, 3).card_time, kMillisecond);
}

TEST(Meter, DoesNotChargeAStoppedProcessForAllThatTime) {
  Meter meter(1);
  meter.Sample(0, true, 0);
  EXPECT_LT(meter.Sample(3600 * kSecond, false, 0).card_time, kSecond);
}

// For the millisecond after a hold of a busy process, whose launches return at these times in it.
Nanos ChargedAfterHold(std::initializer_list<Nanos> launches) {
  Meter meter(1);
  meter.Sample(kMillisecond, true, 0);
  meter.Hold(2 * kMillisecond, false, 0);
  meter.Release(kSecond, 0);
  for (const Nanos launch : launches) meter.LaunchedOnIdle(kSecond + launch);
  return meter.Accrue(kSecond + kMillisecond).card_time;
}

TEST(Meter, LeavesOutOnlyTheFirstLaunchAfterAHoldAndNeverMuch) {
  EXPECT_EQ(ChargedAfterHold({}), kMillisecond);
  EXPECT_EQ(ChargedAfterHold({30 * kMicrosecond}), 970 * kMicrosecond);
  EXPECT_EQ(ChargedAfterHold({30 * kMicrosecond, 80 * kMicrosecond}), 970 * kMicrosecond);
  EXPECT_EQ(ChargedAfterHold({kMillisecond}), 900 * kMicrosecond);
}

}  // namespace
}  // namespace aliquot::pacing
