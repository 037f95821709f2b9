#include "agent/cards/health.h"

#include <gtest/gtest.h>

#include "agent/cards/inventory.h"
#include "core/size.h"

namespace aliquot::agent::cards {
namespace {

constexpr Nanos kQuiet = 120 * kSecond;

TEST(Xids, ProgramsFaultsAreIgnoredAndUnknownOnesPass) {
  for (const uint64_t xid : {13U, 31U, 43U, 45U, 68U, 109U}) {
    EXPECT_EQ(KindOf(xid, {}), XidKind::kIgnored) << xid;
  }
  for (const uint64_t xid : {48U, 64U, 74U, 79U, 95U, 119U}) {
    EXPECT_EQ(KindOf(xid, {}), XidKind::kHardware) << xid;
  }
  for (const uint64_t xid : {32U, 63U, 94U, 998U}) {
    EXPECT_EQ(KindOf(xid, {}), XidKind::kPassing) << xid;
  }
}

TEST(Xids, TheEnabledListWins) {
  const settings::HealthChecks checks = {{.all = true, .listed = {}}, {false, {13, 79}}};
  EXPECT_EQ(KindOf(13, checks), XidKind::kPassing);
  EXPECT_EQ(KindOf(79, checks), XidKind::kHardware);
  EXPECT_EQ(KindOf(48, checks), XidKind::kIgnored);
}

// Records a fault at `now`, and moves `now` to the card's return.
Nanos TimeOut(Probation& probation, Nanos& now) {
  const Nanos start = now;
  probation.Record(32, now, kQuiet);
  while (!probation.Fault(now).empty()) now += kSecond;
  return now - start;
}

TEST(Probation, EachRelapseDoublesItUpToALimitAndALongCalmForgivesAll) {
  Probation probation;
  Nanos now = kSecond;
  for (const int periods : {1, 2, 4, 8, 16, 32, 32}) {
    EXPECT_EQ(TimeOut(probation, now), periods * kQuiet);
  }
  now += 32 * kQuiet;
  EXPECT_EQ(TimeOut(probation, now), kQuiet);
}

TEST(Probation, ABurstIsOneFaultThatEndsAfterItsLastXid) {
  Probation probation;
  Nanos now = kSecond;
  for (int count = 0; count < 100; ++count) probation.Record(32, now += kQuiet / 2, kQuiet);
  EXPECT_EQ(TimeOut(probation, now), kQuiet);
}

TEST(UnmanagedMemory, AProcessSeenOnceDoesNotCount) {
  UnmanagedMemory memory;
  for (unsigned pid = 1; pid < 5; ++pid) {
    memory.Record({{pid, kGiB}});
    EXPECT_EQ(memory.mib(), 0);
  }
}

TEST(UnmanagedMemory, ItRisesAtOnceAndFallsLate) {
  UnmanagedMemory memory;
  memory.Record({{1, kMiB}});
  for (const auto& [held, published] : std::vector<std::pair<uint64_t, int64_t>>{
           {1, 128}, {1000, 1024}, {100, 1024}, {1001, 1024}, {0, 1024}, {0, 1024}, {0, 0}}) {
    memory.Record({{1, held * kMiB}});
    EXPECT_EQ(memory.mib(), published) << held;
  }
}

}  // namespace
}  // namespace aliquot::agent::cards
