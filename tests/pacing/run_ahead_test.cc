#include "pacing/run_ahead.h"

#include <gtest/gtest.h>

#include <vector>

namespace aliquot::pacing {
namespace {

Nanos Allowed(Terms terms, const std::vector<Neighbour>& neighbours = {}) {
  return AllowedRunAhead({terms, {kSecond, 0}, false, neighbours, kSecond});
}

Neighbour Active(Terms terms) { return {terms, {}, 0, false, true}; }

Batcher Trained(Nanos cost) {
  Batcher batcher;
  for (int batch = 0; batch < 1000; ++batch) {
    batcher.Used(10 * cost);
    batcher.BatchFinished(10);
  }
  return batcher;
}

TEST(RunAhead, IsUnboundedWhereNobodyCouldGain) {
  EXPECT_EQ(Allowed({0}), kUnbounded);
  EXPECT_EQ(Allowed({100}), kUnbounded);
  EXPECT_EQ(Allowed({20, Policy::kBorrow}), kUnbounded);
  EXPECT_EQ(Allowed({0}, {Active({0})}), kUnbounded);
  EXPECT_EQ(Allowed({20, Policy::kDisable}, {Active({0, Policy::kForce, 0})}), kUnbounded);
}

TEST(RunAhead, GrowsWithTheCap) {
  EXPECT_EQ(Allowed({50}), 8 * kMillisecond);
  EXPECT_LT(Allowed({10}), Allowed({50}));
  EXPECT_GE(Allowed({99}), 100 * kMillisecond);
}

TEST(RunAhead, IsShortForABorrowerBesideAnOwner) {
  EXPECT_EQ(Allowed({20, Policy::kBorrow}, {Active({70})}), 2 * kMillisecond);
}

TEST(RunAhead, IsOneBatchOfUnderAMillisecondBesideAHigherPriority) {
  const Nanos allowed = Allowed({99}, {{{0, Policy::kForce, 0}, {}}});
  const Batching batching = Trained(20 * kMicrosecond).Plan(allowed);
  EXPECT_EQ(batching.in_flight, 1);
  EXPECT_GT(batching.launches, 10);
  EXPECT_LT(batching.duration, kMillisecond);
}

TEST(Batcher, StartsCautiously) {
  const Batching batching = Batcher().Plan(200 * kMillisecond);
  EXPECT_EQ(batching.launches, 1);
  EXPECT_EQ(batching.in_flight, 2);
}

TEST(Batcher, KeepsTheCardFedWithLongKernels) {
  const Batching batching = Trained(50 * kMillisecond).Plan(8 * kMillisecond);
  EXPECT_EQ(batching.launches, 1);
  EXPECT_EQ(batching.in_flight, 2);
}

TEST(Batcher, FollowsAChangeToLongKernels) {
  Batcher batcher = Trained(2 * kMicrosecond);
  EXPECT_EQ(batcher.Plan(8 * kMillisecond).launches, kLargestBatch);
  for (int sample = 0; sample < 400; ++sample) batcher.Used(kMillisecond);
  EXPECT_EQ(batcher.Plan(8 * kMillisecond).launches, 1);
}

TEST(Bursts, AreLongOnlyIfTheProgramKeepsTheQueueFilledWhateverHoldsIt) {
  const auto are_long = [](int batches_of_a_request) {
    Bursts bursts;
    for (int request = 0; request < 5; ++request) {
      size_t unfinished = 0;
      for (int batch = 0; batch < batches_of_a_request; ++batch) {
        bursts.Arrived(unfinished);
        if (batch % 3 == 2) bursts.Held();
        bursts.BatchEnded(kMillisecond);
        unfinished = batch % 3 == 2 ? 1 : std::min<size_t>(unfinished + 1, 2);
      }
    }
    return bursts.are_long();
  };
  EXPECT_FALSE(are_long(3));
  EXPECT_FALSE(are_long(5));
  EXPECT_TRUE(are_long(10));
}

}  // namespace
}  // namespace aliquot::pacing
