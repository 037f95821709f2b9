#include "parking/rules.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <utility>

#include "core/size.h"

namespace aliquot::parking {
namespace {

constexpr Nanos kNow = 1000 * kSecond;
constexpr Nanos kResidency = 10 * kSecond;

class ParkingRules : public testing::Test {
 protected:
  // Sizes are in GiB. Each tenant has been idle for less long than the one before it.
  Party& Add(bool swappable, uint64_t granted, uint64_t held) {
    const uint64_t key = ++scene_.party_count;
    scene_.free -= held * kGiB;
    return scene_.party_storage[key - 1] = {.key = key,
                                            .swappable = swappable,
                                            .granted = granted * kGiB,
                                            .held = held * kGiB,
                                            .last_active = static_cast<Nanos>(key) * kSecond,
                                            .min_residency = kResidency};
  }
  Party& Swappable(uint64_t held) { return Add(true, 0, held); }

  Party& Want(Party& party, uint64_t gib) {
    party.wanted = gib * kGiB;
    party.wanted_since = ++wants_;
    return party;
  }

  Verdict On(const Party& party) const { return Decide(scene_, party).verdict; }
  const Party* Next(bool clear_grants = false) const { return NextToPark(scene_, clear_grants); }

  void Park(const Party& victim) {
    Party& party = *scene_.Find(victim.key);
    scene_.free += std::exchange(party.held, 0);
    party.whereabouts = Whereabouts::kParked;
  }

  Scene scene_ = {.now = kNow, .total = 24 * kGiB, .free = 24 * kGiB, .party_storage = {}};
  Nanos wants_ = 0;
};

TEST_F(ParkingRules, ASmallIdleTenantStaysIfALargerOneMustGoAnyway) {
  Swappable(1);
  const Party& large = Swappable(12);
  Swappable(8);
  Want(Swappable(0), 10);
  EXPECT_EQ(Next(), &large);
}

TEST_F(ParkingRules, AWantThatIsBeingServedParksNobodyAndKeepsItsPlace) {
  const Party& idle = Swappable(8);
  Party& asker = Want(Swappable(0), 10);
  asker.taking = asker.wanted;
  ASSERT_EQ(Next(), &idle);
  asker.served = true;
  EXPECT_EQ(Next(), nullptr);
  EXPECT_EQ(On(Want(Swappable(0), 4)), Verdict::kWait);
  EXPECT_EQ(Next(), nullptr);
}

TEST_F(ParkingRules, NobodyLeavesUntilEnoughCan) {
  const Party& idle = Swappable(8);
  Party& fresh = Swappable(12);
  fresh.arrived_at = kNow - kSecond;
  const Party& asker = Want(Swappable(0), 20);
  EXPECT_EQ(On(asker), Verdict::kWait);
  EXPECT_EQ(Next(), nullptr);
  scene_.now += kResidency;
  EXPECT_EQ(Next(), &idle);
}

TEST_F(ParkingRules, ABusyTenantStaysLongerTheLongerItTakesToMove) {
  Party& busy = Swappable(20);
  busy.arrived_at = kNow - 2 * kResidency;
  busy.move_time = kResidency;
  busy.last_active = kNow;
  Want(Swappable(0), 20);
  EXPECT_EQ(Next(), nullptr);
  busy.last_active = kNow - 2 * kSecond;
  EXPECT_EQ(Next(), &busy);
}

TEST_F(ParkingRules, TheTenantWhoseTurnItIsGrowsBeforeThoseThatWait) {
  Party& loading = Swappable(8);
  loading.arrived_at = kNow;
  Want(Swappable(0), 20).whereabouts = Whereabouts::kParked;
  EXPECT_EQ(On(Want(loading, 8)), Verdict::kGo);
  scene_.now += kResidency;
  EXPECT_EQ(On(loading), Verdict::kWait);
}

TEST_F(ParkingRules, AHopelessWantHoldsUpNobody) {
  Swappable(10).mobility = Mobility::kPinned;
  const Party& hopeless = Want(Swappable(0), 20);
  EXPECT_EQ(On(hopeless), Verdict::kHopeless);
  EXPECT_EQ(On(Want(Swappable(0), 14)), Verdict::kGo);
}

TEST_F(ParkingRules, AMissingWardenIsWaitedFor) {
  Swappable(10).mobility = Mobility::kUnattended;
  EXPECT_EQ(On(Want(Swappable(0), 20)), Verdict::kWaitForWarden);
  EXPECT_EQ(Next(), nullptr);
}

TEST_F(ParkingRules, ATenantThatIsSlowToRestIsTriedAgainOnlyToKeepAGrant) {
  Party& slow = Swappable(20);
  slow.mobility = Mobility::kSlow;
  EXPECT_EQ(On(Want(Swappable(0), 10)), Verdict::kHopeless);
  Party& owner = Want(Add(false, 10, 0), 10);
  owner.wanted_since = kNow;
  EXPECT_EQ(Next(), &slow);
  scene_.now += 600 * kSecond;
  EXPECT_EQ(On(owner), Verdict::kHopeless);
}

TEST_F(ParkingRules, ATenantTooLargeForTheCommonsBorrowsAlone) {
  Add(false, 16, 1);
  const Party& small = Swappable(2);
  const Party& large = Want(Swappable(0), 12);
  ASSERT_EQ(Next(), &small);
  Park(small);
  EXPECT_EQ(On(large), Verdict::kGo);
  EXPECT_TRUE(Decide(scene_, large).borrows);
}

TEST_F(ParkingRules, ANewGrantIsClearedOnlyWhereAsked) {
  const Party& idlest = Swappable(8);
  Swappable(8);
  Add(false, 12, 0);
  EXPECT_EQ(Next(), nullptr);
  ASSERT_EQ(Next(true), &idlest);
  Park(idlest);
  EXPECT_EQ(Next(true), nullptr);
}

// Tenants ask at random, and any may become impossible to park.
TEST_F(ParkingRules, GrantsStayFreeAndEveryWantIsSettled) {
  std::mt19937 random(7);
  const Party& owner = Add(false, 8, 0);
  for (int count = 0; count < 6; ++count) Swappable(0);
  std::array<uint64_t, 8> away = {};
  int served = 0;
  for (int round = 0; round < 5000; ++round) {
    for (Party& party : scene_.parties().subspan(1)) {
      if (random() % 3 != 0) continue;
      if (party.whereabouts == Whereabouts::kParked) {
        Want(party, away[party.key] / kGiB);
        continue;
      }
      party.mobility = random() % 8 == 0 ? Mobility::kPinned : Mobility::kMovable;
      if (random() % 2 == 0) scene_.free += std::exchange(party.held, 0);
      Want(party, random() % (17 - party.held / kGiB));
    }
    for (int step = 0; std::ranges::any_of(scene_.parties(), &Party::wanted); ++step) {
      ASSERT_LT(step, 100) << "stuck in round " << round;
      scene_.now += kResidency / 2;
      for (Party& party : scene_.parties()) {
        const Verdict verdict = party.wanted != 0 ? On(party) : Verdict::kWait;
        if (verdict == Verdict::kHopeless) party.wanted = 0;
        if (verdict != Verdict::kGo) continue;
        if (party.whereabouts == Whereabouts::kParked) party.arrived_at = scene_.now;
        party.whereabouts = Whereabouts::kResident;
        party.held += party.wanted;
        scene_.free -= std::exchange(party.wanted, 0);
        ++served;
      }
      if (const Party* victim = Next()) {
        ASSERT_EQ(victim->mobility, Mobility::kMovable);
        ASSERT_GE(scene_.now - victim->arrived_at, kResidency);
        away[victim->key] = victim->held;
        scene_.Find(victim->key)->wanted = 0;
        Park(*victim);
      }
      ASSERT_GE(scene_.free, owner.granted);
      ASSERT_LE(scene_.free, scene_.total);
    }
  }
  EXPECT_GT(served, 5000);
}

}  // namespace
}  // namespace aliquot::parking
