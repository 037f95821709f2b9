#include "pacing/rules.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "pacing/simulated_card.h"

namespace aliquot::pacing {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

constexpr Nanos kSettle = 2 * kSecond;
constexpr Nanos kWindow = 8 * kSecond;

Job Capped(int share, int priority = 1) { return {{share, Policy::kForce, priority}}; }
Job Borrower(int share, int priority = 1) { return {{share, Policy::kBorrow, priority}}; }

// Percent of the card's time, once the start is over.
std::vector<double> Shares(const std::vector<Job>& jobs) {
  SimulatedCard card(jobs);
  card.Run(kSettle);
  std::vector<double> shares;
  for (const auto& outcome : card.Run(kWindow)) {
    shares.push_back(100.0 * static_cast<double>(outcome.card_time) / kWindow);
  }
  return shares;
}

auto Near(const std::vector<double>& expected, double points = 1) {
  return Pointwise(DoubleNear(points), expected);
}

TEST(Rules, ACapHoldsOnAnIdleCard) { EXPECT_THAT(Shares({Capped(30)}), Near({30}, 0.1)); }

TEST(Rules, CapsThatFillTheCardAreBothReached) {
  EXPECT_THAT(Shares({Capped(30), Capped(70)}), Near({30, 70}));
}

TEST(Rules, ALoneBorrowerGetsTheWholeCard) { EXPECT_THAT(Shares({Borrower(20)}), Near({100})); }

TEST(Rules, ABorrowerGetsWhatAnOwnerLeaves) {
  const std::vector<double> shares = Shares({Borrower(20), Capped(70)});
  EXPECT_NEAR(shares[1], 70, 0.1);
  EXPECT_GT(shares[0], 26);
}

TEST(Rules, IdleTimeIsSharedInProportionToShares) {
  EXPECT_THAT(Shares({Borrower(10), Borrower(30)}), Near({25, 75}, 2));
}

TEST(Rules, TenantsWithoutSharesSplitTheCardEvenly) {
  EXPECT_THAT(Shares({Capped(0), Borrower(0)}), Near({50, 50}));
}

TEST(Rules, ADisabledLimitIsNone) {
  EXPECT_THAT(Shares({{{10, Policy::kDisable, 5}}, Capped(0, 0)}), Near({50, 50}, 6));
}

TEST(Rules, APriorityHogLeavesOthersTheirSharesAndTheFloor) {
  EXPECT_THAT(Shares({Borrower(0, 0), Capped(30), Borrower(20), Borrower(0)}),
              Near({48, 30, 20, 2}, 1.5));
}

TEST(Rules, ALightTenantIsNeverHeld) {
  Job service = Capped(30);
  service.kernel = 2 * kMillisecond;
  service.think = 20 * kMillisecond;
  SimulatedCard card({service});
  EXPECT_THAT(card.Run(kWindow)[0].latencies, testing::Each(service.kernel));
}

TEST(Rules, AThrottledTenantIsDelayedEvenly) {
  SimulatedCard card({Capped(25)});
  card.Run(kSettle);
  const std::vector<Nanos> latencies = card.Run(kWindow)[0].latencies;
  EXPECT_LE(std::ranges::max(latencies), 4200 * kMicrosecond);
}

TEST(Rules, ATenantThatQueuesWorkSavesUpForAShortRun) {
  const auto wait = [](int share, bool saves_up) {
    return TimeInDebt({.terms = {.share = share},
                       .account = {kMillisecond, 0},
                       .held = true,
                       .neighbours = {},
                       .saves_up = saves_up});
  };
  EXPECT_EQ(wait(25, false), kMillisecond);
  EXPECT_EQ(wait(25, true), 13 * kMillisecond);
  EXPECT_EQ(wait(50, true), 11 * kMillisecond);
  EXPECT_EQ(wait(100, true), kMillisecond);
}

TEST(Rules, IdlingEarnsALargeShareNoMoreCardTimeThanASmallOne) {
  for (const int share : {30, 60, 95}) {
    const Situation idle = {
        .terms = {.share = share}, .account = {}, .neighbours = {}, .now = kSecond};
    const auto saved = static_cast<double>(kSecond - Pay(idle, 0, kSecond)) * share / 100;
    EXPECT_NEAR(saved, kIdleCardTime, kMicrosecond) << share;
  }
}

TEST(Rules, ALiarKeepsNoMoreThanItsShareFromABorrower) {
  Job liar = Capped(10);
  liar.lies = true;
  // The liar is given the benefit of the doubt while both seem busy.
  EXPECT_GT(Shares({Borrower(5), liar})[0], 80);
}

TEST(Rules, ALyingBorrowerDoesNotTakeAllIdleTime) {
  Job liar = Borrower(20);
  liar.lies = true;
  EXPECT_GT(Shares({Borrower(20), liar})[0], 40);
}

TEST(Rules, AVeryLongKernelIsPaidInFull) {
  const Situation situation = {Capped(5).terms, {kSecond, 0}, false, {}, kSecond};
  EXPECT_EQ(Pay(situation, 10 * kSecond, 0), kSecond + 200 * kSecond);
}

TEST(Rules, ALargerShareShortensTheDebt) {
  EXPECT_EQ(Reprice(101 * kSecond, 5, 50, kSecond), 11 * kSecond);
  EXPECT_EQ(Reprice(101 * kSecond, 5, 0, kSecond), kSecond);
  EXPECT_EQ(Reprice(kSecond / 2, 5, 50, kSecond), kSecond / 2);
}

// Random mixes whose shares fit on the card.
class Mix : public testing::TestWithParam<int> {
 protected:
  std::vector<Job> RandomJobs(int total_share, int lowest_priority, int highest_priority) {
    const int count = GetParam() % 5 == 0 ? Between(40, 100) : Between(1, 12);
    std::vector<Job> jobs(static_cast<size_t>(count));
    for (Job& job : jobs) {
      job.terms.policy = Between(0, 1) == 0 ? Policy::kForce : Policy::kBorrow;
      job.terms.priority = Between(lowest_priority, highest_priority);
      job.kernel = kMillisecond / 5 << Between(0, count > 12 ? 3 : 6);
    }
    const int with_share = Between(1, count);
    for (int left = total_share; left > 0; --left) {
      ++jobs[static_cast<size_t>(Between(0, with_share - 1))].terms.share;
    }
    return jobs;
  }

  int Between(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<unsigned>(most - least + 1));
  }

 private:
  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};

TEST_P(Mix, CapsAndFloorsHoldWhateverThePriorities) {
  const std::vector<Job> jobs = RandomJobs(Between(10, 90), 0, 3);
  const std::vector<double> shares = Shares(jobs);
  bool anyone_borrows = false;
  for (size_t index = 0; index < jobs.size(); ++index) {
    const Job& job = jobs[index];
    // A window can begin and end with any credit, and in the middle of a kernel.
    const double slack = (job.terms.share * static_cast<double>(kMostCredit) +
                          100.0 * static_cast<double>(job.kernel)) /
                         kWindow;
    SCOPED_TRACE(testing::Message() << "tenant " << index << " of " << jobs.size());
    EXPECT_GE(shares[index], job.terms.share - slack);
    if (job.terms.IsCapped()) {
      EXPECT_LE(shares[index], job.terms.share + slack);
    }
    if (job.terms.share == 0) {
      EXPECT_GT(shares[index], 0);
    }
    anyone_borrows |= job.terms.MayBorrow();
  }
  if (anyone_borrows) {
    EXPECT_GT(std::accumulate(shares.begin(), shares.end(), 0.0), 85);
  }
}

TEST_P(Mix, AnUrgentTenantIsServedFirst) {
  // Without a share of its own, it must give way to a tenant that a middle priority has starved.
  const bool has_share = GetParam() % 2 == 0;
  std::vector<Job> jobs = RandomJobs(Between(0, 50), 1, has_share ? 3 : 1);
  for (Job& job : jobs) job.kernel = std::min(job.kernel, kMillisecond);
  Job service = Borrower(has_share ? 25 : 0, 0);
  service.kernel = 4 * kMillisecond;
  service.think = 20 * kMillisecond;
  jobs.push_back(service);

  SimulatedCard card(jobs);
  card.Run(kSettle);
  std::vector<Nanos> latencies = card.Run(kWindow).back().latencies;
  std::ranges::sort(latencies);
  // Each of the others may finish the one kernel that it has in flight.
  const auto others = static_cast<Nanos>(jobs.size() - 1);
  EXPECT_LE(latencies[latencies.size() * 99 / 100], service.kernel + (others + 1) * kMillisecond);
  EXPECT_LT(latencies[latencies.size() / 2], service.kernel * (others + 1));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Mix, testing::Range(1, 23));

}  // namespace
}  // namespace aliquot::pacing
