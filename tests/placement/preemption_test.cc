// The choice of victims, against trying every set of them.
#include "placement/preemption.h"

#include <gtest/gtest.h>

#include <random>

#include "placement/cluster.h"

namespace aliquot::placement {
namespace {

using Standing = Occupant::Standing;

constexpr int64_t kUrgent = 2;

Request Asking(std::vector<Ask> containers) {
  Request request;
  request.vendor = "NVIDIA";
  request.containers = std::move(containers);
  return request;
}

// A node that is filled by placement itself.
struct Crowd {
  Crowd(int cards, Load capacity, Mode mode = Mode::kShared) {
    Inventory inventory;
    for (int index = 0; index < cards; ++index) {
      inventory.cards.push_back(
          {capacity, index, index / 2, mode, true, false, "NVIDIA", std::to_string(index), "A30"});
      if (mode != Mode::kMig) continue;
      inventory.cards.back().profiles = {{"1g", 2000, 25, 1, {{0, 1}, {1, 1}, {2, 1}, {3, 1}}},
                                         {"2g", 4000, 50, 2, {{0, 2}, {2, 2}}},
                                         {"4g", 8000, 100, 4, {{0, 4}}}};
    }
    cluster.SetNode("node", inventory);
  }

  Occupant* Add(Request request, int64_t priority = 0) {
    request.uid = std::to_string(occupants.size());
    if (!cluster.Commit(request, "node").fits()) return nullptr;
    return &occupants.emplace_back(
        Occupant{Footprint(*cluster.FindBooking(request.uid)), priority});
  }

  const NodeState& node() const { return *cluster.FindNode("node"); }

  // None unless these victims may go and are enough.
  std::optional<Toll> Try(const Request& request, const std::vector<size_t>& victims,
                          std::vector<int64_t> budgets = {}) const {
    NodeState cleared = node();
    Toll toll;
    for (const size_t each : victims) {
      const Occupant& victim = occupants[each];
      if (victim.standing != Standing::kEvictable || victim.priority >= kUrgent)
        return std::nullopt;
      if (victim.budget && --budgets[*victim.budget] < 0) return std::nullopt;
      cleared.Refund(victim.footprint);
      toll = toll.With(victim);
    }
    for (const Occupant& each : occupants) {
      if (each.standing == Standing::kLeaving) cleared.Refund(each.footprint);
    }
    return Fitter(request, {}).Judge(cleared).fits() ? std::optional(toll) : std::nullopt;
  }

  std::optional<Toll> Cheapest(const Request& request, const std::vector<int64_t>& budgets) const {
    std::optional<Toll> best;
    for (unsigned set = 0; set < 1U << occupants.size(); ++set) {
      std::vector<size_t> victims;
      for (size_t each = 0; each < occupants.size(); ++each) {
        if ((set >> each & 1U) != 0) victims.push_back(each);
      }
      const std::optional<Toll> toll = Try(request, victims, budgets);
      if (toll && (!best || *toll < *best)) best = toll;
    }
    return best;
  }

  void ExpectSound(const Request& request, const Clearance& found,
                   const std::vector<int64_t>& budgets = {}) const {
    EXPECT_EQ(Try(request, found.victims, budgets), found.toll);
    for (const size_t spared : found.victims) {
      std::vector<size_t> fewer = found.victims;
      std::erase(fewer, spared);
      EXPECT_FALSE(Try(request, fewer, budgets)) << "occupant " << spared << " need not go";
    }
  }

  Cluster cluster;
  std::vector<Occupant> occupants;
};

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  int Below(unsigned bound) { return static_cast<int>(random_() % bound); }

  Request AnyRequest(unsigned largest, int containers) {
    std::vector<Ask> asks(static_cast<size_t>(containers));
    for (Ask& ask : asks) {
      ask = {Role::kRegular, Below(5) == 0 ? 2 : 1, int64_t{1000} * (1 + Below(largest)), 0,
             int64_t{25} * Below(3)};
    }
    if (containers > 1 && Below(2) == 0) asks.front().role = Role::kInit;
    Request request = Asking(std::move(asks));
    request.swappable = Below(4) == 0;
    request.card_policy = ParseCardPolicy(Below(8) == 0 ? "mutex" : "spread", Below(4) == 0);
    return request;
  }

  Crowd AnyCrowd(Mode mode) {
    Crowd crowd(1 + Below(3), {3 + Below(3), 8000, 100}, mode);
    for (int tries = 0; tries < 20 && crowd.occupants.size() < 8; ++tries) {
      const Request request = AnyRequest(4, Below(6) == 0 ? 2 : 1);
      Occupant* added = crowd.Add(request, Below(8) == 0 ? kUrgent : Below(3) - 1);
      if (added == nullptr) continue;
      if (Below(6) == 0) added->standing = Below(2) == 0 ? Standing::kLeaving : Standing::kSpared;
      if (Below(3) == 0) added->budget = Below(2);
    }
    return crowd;
  }

 private:
  std::mt19937 random_;
};

TEST(Preemption, TheVictimsAreTheCheapestOfAllSetsOnAllNodes) {
  std::map<int64_t, int> seen;  // By the number of victims, with -1 for no answer.
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Request request = dice.AnyRequest(8, dice.Below(4) == 0 ? 2 : 1);
    const std::vector<int64_t> budgets = {dice.Below(2), dice.Below(3)};
    VictimFinder finder(request, kUrgent, {}, budgets);
    std::optional<Toll> found;
    std::optional<Toll> cheapest;
    for (int node = 0; node < 2; ++node) {
      const Crowd crowd = dice.AnyCrowd(seed % 4 == 0 ? Mode::kMig : Mode::kShared);
      if (const auto clearance = finder.Improve(crowd.node(), crowd.occupants)) {
        crowd.ExpectSound(request, *clearance, budgets);
        found = clearance->toll;
      }
      const std::optional<Toll> toll = crowd.Cheapest(request, budgets);
      if (toll && (!cheapest || *toll < *cheapest)) cheapest = toll;
    }
    EXPECT_EQ(found, cheapest);
    ++seen[found ? found->victims : -1];
  }
  for (const int64_t victims : {-1, 0, 1, 2, 3, 4}) EXPECT_GT(seen[victims], 5) << victims;
}

TEST(Preemption, NoPodGoesForItsShareOfAQuota) {
  Crowd crowd(1, {10, 8000, 100});
  crowd.Add(Asking({{Role::kRegular, 1, 8000}}));
  const Request request = Asking({{Role::kRegular, 1, 4000}});
  EXPECT_TRUE(VictimFinder(request, kUrgent, {4000}).Improve(crowd.node(), crowd.occupants));
  EXPECT_FALSE(VictimFinder(request, kUrgent, {3999}).Improve(crowd.node(), crowd.occupants));
}

TEST(Preemption, ANodeTooCrowdedToSearchStillLosesNoNeedlessPod) {
  for (const int64_t cards : {1, 2, 8}) {
    Crowd crowd(16, {20, 24'000, 100});
    for (int64_t next = 0; crowd.Add(Asking({{Role::kRegular, 1, 1000 + next}})) != nullptr;)
      ++next;
    ASSERT_GT(crowd.occupants.size(), 300U);
    const Request request = Asking({{Role::kRegular, cards, 12'000}});
    const Clearance found = VictimFinder(request, kUrgent, {})
                                .Improve(crowd.node(), crowd.occupants)
                                .value_or(Clearance{});
    crowd.ExpectSound(request, found);
    EXPECT_LE(found.toll.victims, 10 * cards);
  }
}

}  // namespace
}  // namespace aliquot::placement
