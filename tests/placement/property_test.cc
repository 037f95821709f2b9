// Random histories, played on the cluster and on a naive reference, which must agree throughout.
#include <gtest/gtest.h>

#include <random>

#include "placement/reference.h"

namespace aliquot::placement {
namespace {

class History {
 public:
  explicit History(unsigned seed) : random_(seed) {
    for (const std::string& name : names_) ChangeNode(name);
  }

  void Step() {
    const int kind = Below(20);
    if (kind == 0) return ChangeNode(AnyNode());
    if (kind == 1) return ChangeQuota();
    if (kind < 4) return FinishInit(AnyUid());
    if (kind < 9) return Release(AnyUid());
    Place(AnyRequest());
  }

  void ExpectSameBookings() {
    for (const std::string& name : names_) {
      const NodeState* node = cluster_.FindNode(name);
      const std::vector<Card>& cards = reference_.nodes[name].cards;
      ASSERT_EQ(node == nullptr ? 0 : node->cards().size(), cards.size());
      for (size_t card = 0; card < cards.size(); ++card) {
        ASSERT_TRUE(node->rooms()[card].booked == reference_.Booked(name, node->cards()[card]));
      }
    }
  }

  void ExpectNothingLeaks() {
    while (!reference_.bookings.empty()) Release(std::string(reference_.bookings.begin()->first));
    for (const std::string& name : names_) {
      cluster_.RemoveNode(name);
      EXPECT_EQ(cluster_.FindNode(name), nullptr);
    }
  }

  std::string reasons_seen;
  int placed = 0;

 private:
  int Below(size_t bound) { return static_cast<int>(random_() % bound); }
  const char* OneOf(std::initializer_list<const char*> texts) {
    return texts.begin()[Below(texts.size())];
  }
  const std::string& AnyNode() { return names_[random_() % names_.size()]; }
  std::string AnyUid() { return std::to_string(Below(14)); }

  void ChangeNode(const std::string& name) {
    Inventory inventory;
    for (int index = Below(7) - 1; index >= 0; --index) {
      inventory.cards.push_back(
          {.capacity = {2 + Below(4), 8000 * (1 + Below(3)), Below(4) == 0 ? 200 : 100},
           .index = index,
           .numa = Below(2),
           .healthy = Below(12) != 0,
           .cordoned = Below(12) == 0,
           .vendor = Below(12) == 0 ? "Other" : "NVIDIA",
           .uuid = "GPU-" + std::to_string(index),
           .type = OneOf({"A100", "T4"})});
    }
    for (const Card& from : inventory.cards) {
      for (const Card& to : inventory.cards) {
        inventory.links[from.uuid][to.uuid] = 100 * Below(4);
        if (Below(8) != 0)
          inventory.links[to.uuid][from.uuid] = inventory.links[from.uuid][to.uuid];
      }
    }
    reference_.nodes[name] = inventory;
    cluster_.SetNode(name, inventory);
  }

  void ChangeQuota() {
    Quota quota{
        OneOf({"red", "blue"}), OneOf({"first", "second"}), {4000 * Below(12), 50 * Below(10)}, {}};
    const std::string key = quota.name_space + "/" + quota.name;
    if (Below(2) == 0) quota.scopes = {{OneOf({"Terminating", "NotTerminating"}), {}, {}}};
    if (Below(3) == 0) {
      reference_.quotas.erase(key);
      return cluster_.RemoveQuota(quota.name_space, quota.name);
    }
    reference_.quotas[key] = quota;
    cluster_.SetQuota(quota);
  }

  void FinishInit(const std::string& uid) {
    if (!reference_.bookings.contains(uid)) return;
    reference_.bookings[uid].init_done = true;
    cluster_.Book(reference_.bookings[uid]);
  }

  void Release(const std::string& uid) {
    reference_.bookings.erase(uid);
    cluster_.Release(uid);
  }

  Container AnyContainer(Role role, const char* cards) {
    Container container{"c", role, {{"nvidia.com/gpu", cards}}, {}};
    if (Below(4) != 0) container.limits["nvidia.com/gpumem"] = OneOf({"1k", "2Gi", "4000", "7000"});
    if (Below(2) != 0) container.limits["nvidia.com/gpumem-percentage"] = OneOf({"10", "33"});
    if (Below(2) != 0) container.limits["nvidia.com/gpucores"] = OneOf({"0", "25", "50", "100"});
    return container;
  }

  Request AnyRequest() {
    Pod pod;
    pod.uid = AnyUid();
    pod.name_space = OneOf({"red", "blue"});
    pod.traits.has_deadline = Below(2) == 0;
    for (int each = Below(6); each > 2; --each) {
      pod.containers.push_back(
          AnyContainer(Below(2) == 0 ? Role::kInit : Role::kSidecar, OneOf({"0", "1", "1", "2"})));
    }
    if (Below(4) == 0) pod.containers.push_back(AnyContainer(Role::kRegular, OneOf({"0", "1"})));
    pod.containers.push_back(AnyContainer(Role::kRegular, OneOf({"1", "1", "2", "3"})));
    pod.annotations = {{"hami.io/node-scheduler-policy", OneOf({"binpack", "spread"})},
                       {"hami.io/gpu-scheduler-policy",
                        OneOf({"binpack", "spread", "numa", "mutex", "topology-aware",
                               "binpack,topology-aware", "numa,binpack"})},
                       {"hami.io/device-scoring-weights", OneOf({"", "slot=0,core=1,memory=5"})},
                       {"nvidia.com/numa-bind", OneOf({"", "", "true"})},
                       {"nvidia.com/use-gputype", OneOf({"", "", "", "", "a100"})},
                       {"nvidia.com/nouse-gpuuuid", OneOf({"", "", "", "GPU-1"})}};
    return ReadRequest(pod, {});
  }

  void ExpectRanked(const Request& request, const std::vector<std::string>& passed) {
    const std::vector<int> scores = cluster_.Prioritize(request, passed);
    const double sign = request.node_policy == NodePolicy::kBinpack ? 1 : -1;
    const std::string* best = nullptr;
    for (size_t one = 0; one < passed.size(); ++one) {
      bool beaten = false;
      for (size_t other = 0; other < passed.size(); ++other) {
        if (sign * reference_.NodeFullness(passed[other], request.uid) <=
            sign * reference_.NodeFullness(passed[one], request.uid)) {
          continue;
        }
        beaten = true;
        EXPECT_GE(scores[other], scores[one]);
      }
      EXPECT_TRUE(beaten ? scores[one] >= 0 && scores[one] < kMaxScore : scores[one] == kMaxScore);
      if (!beaten && best == nullptr) best = &passed[one];
    }
    const std::string* chosen = cluster_.Choose(request, names_);
    EXPECT_EQ(chosen != nullptr ? *chosen : "", best != nullptr ? *best : "");
  }

  void Place(const Request& request) {
    const std::vector<Verdict> verdicts = cluster_.Filter(request, names_);
    std::vector<std::string> passed;
    Booking expected;
    for (size_t node = 0; node < names_.size(); ++node) {
      const std::string reason = reference_.Fit(request, names_[node], expected);
      ASSERT_EQ(ToString(verdicts[node]), reason);
      reasons_seen += reason;
      if (reason.empty()) passed.push_back(names_[node]);
    }
    ExpectRanked(request, passed);

    const std::string& node = AnyNode();
    const std::string reason = reference_.Fit(request, node, expected);
    ASSERT_EQ(ToString(cluster_.Commit(request, node)), reason);
    if (!reason.empty()) return;
    ++placed;
    ASSERT_TRUE(cluster_.FindBooking(request.uid)->containers == expected.containers);
    reference_.bookings[request.uid] = expected;
    EXPECT_TRUE(reference_.WithinQuota(expected));
    for (const Card& card : reference_.nodes[node].cards) {
      const Load own = Reference::Peak(expected, card.uuid);
      const bool within = Max(reference_.Booked(node, card), card.capacity) == card.capacity;
      EXPECT_TRUE(own.slots == 0 || within) << "overbooked " << card.uuid;
    }
  }

  const std::vector<std::string> names_ = {"a", "b", "c"};
  std::mt19937 random_;
  Cluster cluster_;
  Reference reference_;
};

TEST(Property, TheClusterAgreesWithTheNaiveReference) {
  std::string reasons;
  int placed = 0;
  for (unsigned seed = 1; seed <= 60; ++seed) {
    History history(seed);
    for (int step = 0; step < 150; ++step) {
      history.Step();
      history.ExpectSameBookings();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    history.ExpectNothingLeaks();
    reasons += history.reasons_seen;
    placed += history.placed;
  }
  EXPECT_GT(placed, 500);
  for (size_t number = 0; number < kReasons; ++number) {
    const auto reason = static_cast<Reason>(number);
    if (reason == Reason::kCardMigTopologyInfeasible || reason >= Reason::kModeNotFit) continue;
    EXPECT_NE(reasons.find(ToString(reason)), std::string::npos) << ToString(reason);
  }
}

TEST(Cluster, FindsEachOfManyNodesThatComeAndGo) {
  std::mt19937 random(1);
  std::vector<std::string> names(120);
  for (size_t node = 0; node < names.size(); ++node) names[node] = "node-" + std::to_string(node);
  Pod pod;
  pod.containers = {{"main", Role::kRegular, {{"nvidia.com/gpu", "1"}}, {}}};
  const Request request = ReadRequest(pod, {});
  Cluster cluster;
  std::set<std::string> present;
  for (unsigned step = 0; step < 3000; ++step) {
    const std::string& name = names[random() % names.size()];
    if (random() % 1000 > step % 1000) {
      const Card card{.capacity = {1, 1, 100}, .vendor = "NVIDIA", .uuid = name, .type = "A10"};
      cluster.SetNode(name, {{card}, {}});
      present.insert(name);
    } else {
      cluster.RemoveNode(name);
      present.erase(name);
    }
    if (step % 10 != 0) continue;
    const std::vector<Verdict> verdicts = cluster.Filter(request, names);
    for (size_t node = 0; node < names.size(); ++node) {
      const NodeState* found = cluster.FindNode(names[node]);
      ASSERT_EQ(found != nullptr, present.contains(names[node]));
      ASSERT_EQ(verdicts[node].fits(), found != nullptr);
      ASSERT_TRUE(found == nullptr || found->cards()[0].uuid == names[node]);
    }
  }
}

}  // namespace
}  // namespace aliquot::placement
