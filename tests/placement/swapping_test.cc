// Random histories of swappable and other pods that come, go and are resized, against the rule of
// docs/plan.md worked out from the list of bookings.
#include <gtest/gtest.h>

#include <random>

#include "placement/growth.h"
#include "placement/reference.h"

namespace aliquot::placement {
namespace {

class SwapHistory {
 public:
  explicit SwapHistory(unsigned seed) : random_(seed), factor_{100 + 50 * Below(5)} { Pin(); }

  void Step() {
    const std::string uid = std::to_string(Below(10));
    const auto found = bookings_.find(uid);
    if (found == bookings_.end()) return Place(uid);
    const int64_t kind = Below(8);
    if (kind < 4) return Resize(found->second);
    if (kind == 4) return Pin();
    if (kind == 5) {
      found->second.init_done = true;
      return cluster_.Book(found->second);
    }
    cluster_.Release(uid);
    bookings_.erase(found);
  }

  void ExpectRuleHolds() {
    for (size_t card = 0; card < cards_.size(); ++card) {
      const MemoryBook sum = Sum(bookings_, cards_[card]);
      ASSERT_TRUE(Holds(sum));
      const MemoryBook kept = cluster_.FindNode("node")->Memory(card);
      ASSERT_EQ(std::tie(kept.fixed, kept.swappable, kept.largest),
                std::tie(sum.fixed, sum.swappable, sum.largest));
      overbooked += sum.fixed + sum.swappable > sum.capacity ? 1 : 0;
    }
  }

  std::set<Reason> reasons;
  int overbooked = 0;

 private:
  using Bookings = std::map<std::string, Booking>;

  int64_t Below(int64_t bound) {
    return static_cast<int64_t>(random_() % static_cast<uint64_t>(bound));
  }
  int64_t AnySize() { return 500 * (1 + Below(12)); }

  static MemoryBook Sum(const Bookings& bookings, const Card& card) {
    MemoryBook sum{.capacity = card.capacity.memory, .pinned = card.pinned};
    for (const auto& [uid, pod] : bookings) {
      (pod.swappable ? sum.swappable : sum.fixed) += Reference::Peak(pod, card.uuid).memory;
      for (const ContainerSlices& container : pod.containers) {
        if (!pod.swappable || (container.role == Role::kInit && pod.init_done)) continue;
        for (const Slice& slice : container.slices) {
          if (slice.uuid == card.uuid) sum.largest = std::max(sum.largest, slice.memory);
        }
      }
    }
    return sum;
  }

  bool Holds(const MemoryBook& sum) const {
    const int64_t left = sum.capacity - sum.fixed;
    return sum.largest <= left && 100 * sum.swappable <= factor_.percent * left;
  }

  bool Allows(const Booking& pod) const {
    Bookings after = bookings_;
    after[pod.uid] = pod;
    return std::ranges::all_of(cards_, [&](const Card& card) {
      const MemoryBook sum = Sum(after, card);
      const bool grew = sum.fixed > Sum(bookings_, card).fixed;
      return Holds(sum) &&
             (!grew || sum.fixed + std::min(sum.pinned, sum.swappable) <= sum.capacity);
    });
  }

  void Pin() {
    cards_.clear();
    for (const char* uuid : {"a", "b"}) {
      cards_.push_back({.capacity = {100, 10'000, 100},
                        .vendor = "NVIDIA",
                        .uuid = uuid,
                        .type = "T4",
                        .pinned = Below(2) * 2 * AnySize()});
    }
    cluster_.SetNode("node", {cards_, {}});
  }

  void Place(const std::string& uid) {
    Request request;
    request.uid = uid;
    request.vendor = "NVIDIA";
    request.swappable = Below(3) != 0;
    request.swap_factor = factor_;
    for (const Role role : {Role::kSidecar, Role::kInit, Role::kRegular}) {
      if (role == Role::kRegular || Below(5) == 0)
        request.containers.push_back({role, Below(6) == 0 ? 2 : 1, AnySize()});
    }
    const Verdict verdict = cluster_.Commit(request, "node");
    if (verdict.fits()) {
      EXPECT_TRUE(Allows(*cluster_.FindBooking(uid)));
      bookings_[uid] = *cluster_.FindBooking(uid);
      return;
    }
    for (size_t reason = 0; reason < kReasons; ++reason) {
      if (verdict.counts[reason] > 0) reasons.insert(static_cast<Reason>(reason));
    }
    if (request.containers.size() > 1) return;
    const Ask& ask = request.containers.front();
    EXPECT_LT(std::ranges::count_if(
                  cards_,
                  [&](const Card& card) {
                    Booking alone = request.BookingOn("node");
                    alone.containers = {{Role::kRegular, {{card.uuid, "NVIDIA", ask.memory, 0}}}};
                    return Allows(alone);
                  }),
              ask.cards);
  }

  void Resize(Booking pod) {
    const int64_t memory = AnySize();
    for (Slice& slice : pod.containers.back().slices) slice.memory = memory;
    const bool accepted = !TestGrowth(cluster_, pod, factor_);
    EXPECT_EQ(accepted, Allows(pod));
    if (accepted) cluster_.Book(bookings_[pod.uid] = pod);
  }

  std::mt19937 random_;
  const SwapFactor factor_;
  std::vector<Card> cards_;
  Bookings bookings_;
  Cluster cluster_;
};

TEST(Swapping, ExactlyWhatKeepsTheRuleIsBooked) {
  std::set<Reason> reasons;
  int overbooked = 0;
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SwapHistory history(seed);
    for (int step = 0; step < 120 && !HasFailure(); ++step) {
      history.Step();
      history.ExpectRuleHolds();
    }
    reasons.merge(history.reasons);
    overbooked += history.overbooked;
  }
  EXPECT_GT(overbooked, 1000);
  for (const Reason reason : {Reason::kCardInsufficientMemory, Reason::kCardMemoryKeptForSwappable,
                              Reason::kCardSwapFactorExceeded, Reason::kCardMemoryPinned}) {
    EXPECT_TRUE(reasons.contains(reason)) << ToString(reason);
  }
}

TEST(Swapping, AFactorIsADecimalFromOneToAHundred) {
  EXPECT_EQ(ParseSwapFactor("1.15").value_or(SwapFactor{}).percent, 115);
  for (const char* text : {"", "0.99", "101", "nan", "inf", "-3", "3x", "1,5", "1e1"}) {
    EXPECT_FALSE(ParseSwapFactor(text)) << text;
  }
}

}  // namespace
}  // namespace aliquot::placement
