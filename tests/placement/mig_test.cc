// MIG placement, on the profiles of a 40 GB A100.
#include <gtest/gtest.h>

#include <random>

#include "placement/cluster.h"

namespace aliquot::placement {
namespace {

Card A100(int index) {
  Card card{.capacity = {7, 40960, 100},
            .index = index,
            .mode = Mode::kMig,
            .vendor = "NVIDIA",
            .uuid = std::string(1, static_cast<char>('a' + index)),
            .type = "NVIDIA A100"};
  card.profiles = {{"7g", 40192, 100, 7, {{0, 8}}},
                   {"1g", 4864, 15, 1, {{0, 1}, {1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}}},
                   {"2g", 9856, 29, 2, {{0, 2}, {2, 2}, {4, 2}}},
                   {"4g", 19968, 58, 4, {{0, 4}}},
                   {"3g", 19968, 43, 3, {{0, 4}, {4, 4}}}};
  return card;
}

Ask MiB(int64_t memory, Role role = Role::kRegular) { return {role, 1, memory}; }

class Mig : public testing::Test {
 protected:
  Mig() { cluster_.SetNode("n", {{A100(0)}, {}}); }

  // Like "a:3g@4 | b", with a bar between containers, or the reason.
  std::string Place(std::vector<Ask> containers) {
    request_.uid = std::to_string(++pods_);
    request_.vendor = "NVIDIA";
    request_.containers = std::move(containers);
    const Verdict judged = cluster_.Filter(request_, std::vector<std::string>{"n"})[0];
    const Verdict verdict = cluster_.Commit(request_, "n");
    EXPECT_EQ(judged, verdict);
    if (!verdict.fits()) return ToString(verdict);
    std::string text;
    for (const ContainerSlices& container : cluster_.FindBooking(request_.uid)->containers) {
      if (!text.empty()) text += " |";
      for (const Slice& slice : container.slices) {
        text += " " + slice.uuid;
        if (!slice.instance) continue;
        text += ":" + slice.instance->profile + "@" + std::to_string(slice.instance->span.start);
      }
    }
    return text.substr(1);
  }

  Load Booked() const { return cluster_.FindNode("n")->rooms()[0].booked; }

  Cluster cluster_;
  Request request_;
  int pods_ = 0;
};

TEST_F(Mig, TakesTheSmallestProfileWithEnoughMemoryAndCompute) {
  const std::pair<Ask, const char*> cases[] = {
      {MiB(4864), "a:1g@6"},
      {MiB(4865), "a:2g@4"},
      {{.cards = 1, .memory = 1, .cores = 30}, "a:3g@4"},
      {{.cards = 1, .memory = 1, .cores = 50}, "a:4g@0"},
      {{.cards = 1, .memory_percent = 25}, "a:2g@4"},
      {{.cards = 1, .memory_percent = 50}, "a:3g@4"},
      {{.cards = 1, .memory_percent = 100, .cores = 100}, "a:7g@0"},
      {MiB(40193), "1/1 CardInsufficientMemory"}};
  for (const auto& [ask, expected] : cases) {
    EXPECT_EQ(Place({ask}), expected);
    cluster_.Release(request_.uid);
  }
}

TEST_F(Mig, SmallInstancesLeaveRoomForTheLargest) {
  EXPECT_EQ(Place({MiB(1)}), "a:1g@6");
  EXPECT_EQ(Place({MiB(1)}), "a:1g@4");
  EXPECT_EQ(Place({MiB(1)}), "a:1g@5");
  EXPECT_EQ(Place({{.cards = 1, .memory = 1, .cores = 58}}), "a:4g@0");
  EXPECT_EQ(Place({MiB(1)}), "1/1 CardMigTopologyInfeasible");
  cluster_.Release("2");
  EXPECT_EQ(Place({MiB(1)}), "a:1g@4");
}

TEST_F(Mig, AWholeCardIsKeptWholeEvenUnderSpread) {
  cluster_.SetNode("n", {{A100(0), A100(1)}, {}});
  request_.card_policy = ParseCardPolicy("spread", false);
  EXPECT_EQ(Place({MiB(1)}), "b:1g@6");
  EXPECT_EQ(Place({MiB(9000)}), "b:2g@4");
  EXPECT_EQ(Place({MiB(40000)}), "a:7g@0");
}

TEST_F(Mig, OneCardServesAContainerRepeatedly) {
  EXPECT_EQ(Place({{.cards = 3, .memory = 15000}}), "1/1 CardMigTopologyInfeasible");
  EXPECT_EQ(Place({{.cards = 2, .memory = 15000}}), "a:3g@4 a:3g@0");
}

TEST_F(Mig, AnInitContainerUsesWhatNothingRunsInYet) {
  EXPECT_EQ(Place({MiB(1, Role::kSidecar), MiB(1, Role::kInit), MiB(9000)}),
            "a:1g@6 | a:2g@4 | a:2g@4");
  EXPECT_EQ(Booked(), (Load{2, 4864 + 9856, 15 + 29}));
}

TEST_F(Mig, AnInitContainersOwnInstanceStaysBooked) {
  EXPECT_EQ(Place({MiB(15000, Role::kInit), MiB(1)}), "a:3g@0 | a:1g@6");
  Booking booking = *cluster_.FindBooking("1");
  booking.init_done = true;
  cluster_.Book(booking);
  EXPECT_EQ(Place({MiB(15000)}), "1/1 CardMigTopologyInfeasible");
}

TEST_F(Mig, SharedCardsComeFirstAndAreNeverMixedWithInstances) {
  Card shared = A100(1);
  shared.mode = Mode::kShared;
  cluster_.SetNode("n", {{A100(0), shared}, {}});
  EXPECT_EQ(Place({MiB(30000)}), "b");
  EXPECT_EQ(Place({{.cards = 2, .memory = 1}}), "a:1g@6 a:1g@4");
  EXPECT_EQ(Place({MiB(30000)}), "1/2 CardInsufficientMemory, 1/2 CardMigTopologyInfeasible");
}

TEST_F(Mig, AQuotaCountsTheWholeInstance) {
  cluster_.SetQuota({"", "q", {.memory = 9000}, {}});
  EXPECT_EQ(Place({MiB(5000)}), "1/1 ResourceQuotaNotFit");
  EXPECT_EQ(Place({MiB(1)}), "a:1g@6");
  EXPECT_EQ(Place({MiB(1)}), "1/1 ResourceQuotaNotFit");
}

TEST_F(Mig, NumaBindKeepsAContainersInstancesTogether) {
  Card far = A100(1);
  far.numa = 1;
  cluster_.SetNode("n", {{A100(0), far}, {}});
  request_.card_policy = ParseCardPolicy("spread", true);
  EXPECT_EQ(Place({MiB(15000)}), "b:3g@4");
  EXPECT_EQ(Place({{.cards = 2, .memory = 15000}}), "a:3g@4 a:3g@0");
}

TEST_F(Mig, ABookingThatLiesNowhereClosesTheCard) {
  cluster_.Book({"old", "", {}, "n", {{Role::kRegular, {{"a", "NVIDIA", 4864, 0}}}}});
  EXPECT_EQ(Place({MiB(1)}), "1/1 CardMigTopologyInfeasible");
}

TEST_F(Mig, InstancesNeverOverlapAndNoFreePlaceIsMissed) {
  const Inventory inventory{{A100(0), A100(1), A100(2)}, {}};
  cluster_.SetNode("n", inventory);
  std::mt19937 random(7);
  const auto below = [&](size_t bound) { return static_cast<int64_t>(random() % bound); };
  std::vector<std::string> running;
  std::map<std::pair<std::string, int>, std::string> owners;  // By card and segment.
  int refused = 0;
  for (int step = 0; step < 3000; ++step) {
    if (!running.empty() && below(5) < 2) {
      const auto leaving = running.begin() + below(running.size());
      cluster_.Release(*leaving);
      std::erase_if(owners, [&](const auto& each) { return each.second == *leaving; });
      running.erase(leaving);
    }
    std::vector<Ask> asks;
    for (const Role role : {Role::kSidecar, Role::kInit, Role::kRegular}) {
      if (role != Role::kRegular && below(4) != 0) continue;
      asks.push_back({role, 1 + below(6) / 5, 1 + below(40000) / (1 + below(8)), below(3) * 20});
    }
    Place(asks);
    const Booking* booking = cluster_.FindBooking(request_.uid);
    if (booking == nullptr) {
      if (asks.size() > 1 || asks[0].cards > 1) continue;
      ++refused;
      for (const Card& card : inventory.cards) {
        for (const Profile& profile : card.profiles) {
          if (profile.memory < asks[0].memory || profile.cores < asks[0].cores) continue;
          for (const Span& span : profile.placements) {
            const auto next = owners.lower_bound({card.uuid, span.start});
            ASSERT_NE(next, owners.lower_bound({card.uuid, span.start + span.size})) << step;
          }
        }
      }
      continue;
    }
    running.push_back(request_.uid);
    std::set<std::pair<std::string, int>> lasting;  // What the pod's earlier containers still use.
    for (size_t container = 0; container < asks.size(); ++container) {
      auto in_use = lasting;
      ASSERT_EQ(std::ssize(booking->containers[container].slices), asks[container].cards);
      for (const Slice& slice : booking->containers[container].slices) {
        ASSERT_TRUE(slice.memory >= asks[container].memory && slice.cores >= asks[container].cores);
        const Span span = slice.instance.value_or(Instance{"", {0, 8}}).span;
        for (int segment = span.start; segment < span.start + span.size; ++segment) {
          ASSERT_TRUE(in_use.emplace(slice.uuid, segment).second) << step;
          const auto owner = owners.try_emplace({slice.uuid, segment}, request_.uid).first;
          ASSERT_EQ(owner->second, request_.uid) << step;
        }
      }
      if (asks[container].role != Role::kInit) lasting = in_use;
    }
  }
  EXPECT_GT(refused, 100);
  for (const std::string& uid : running) cluster_.Release(uid);
  EXPECT_EQ(Place({{.cards = 21, .memory = 1}}).size(), 21 * 7 - 1);
}

}  // namespace
}  // namespace aliquot::placement
