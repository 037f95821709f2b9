#include "placement/preemption.h"

#include <tuple>

namespace aliquot::placement {
namespace {

// A step tries to keep one occupant, which takes a few microseconds. A set of cards always gets
// enough of them to find one answer.
constexpr int64_t kStepsPerPod = 200'000;
constexpr int64_t kStepsPerCardSet = 4096;

// With more, all cards are searched as one set.
constexpr size_t kMostCardSets = 128;

using Positions = std::vector<size_t>;
using CardSet = std::vector<std::string_view>;

// Every choice of `size` of the cards, in their order.
std::vector<CardSet> ChoicesOf(const CardSet& cards, size_t size) {
  std::vector<CardSet> sets;
  std::vector<char> chosen(cards.size());
  std::fill_n(chosen.begin(), size, 1);
  do {
    if (sets.size() == kMostCardSets) return {cards};
    CardSet& set = sets.emplace_back();
    for (size_t card = 0; card < cards.size(); ++card) {
      if (chosen[card] != 0) set.push_back(cards[card]);
    }
  } while (std::ranges::prev_permutation(chosen).found);
  return sets;
}

bool AreAlike(const Occupant& left, const Occupant& right) {
  return left.priority == right.priority && left.budget == right.budget &&
         left.footprint == right.footprint;
}

}  // namespace

Toll Toll::With(const Occupant& victim) const {
  return {std::max(highest_priority, victim.priority), victims + 1, priorities + victim.priority,
          memory + Total(victim.footprint.charges).memory};
}

// One node's search. It takes all candidates off the node, and puts back as many as it can.
class VictimFinder::Search {
 public:
  Search(VictimFinder& finder, NodeState node, std::span<const Occupant> occupants)
      : finder_(finder), node_(std::move(node)), occupants_(occupants) {}

  std::optional<Clearance> Run() {
    std::set<int64_t> ceilings;
    for (const Occupant& occupant : occupants_) {
      if (occupant.standing == Occupant::Standing::kLeaving) node_.Refund(occupant.footprint);
      if (MayGo(occupant)) ceilings.insert(occupant.priority);
    }
    if (Fits()) Record({});
    for (const int64_t ceiling : ceilings) {
      if (found_ || (finder_.best_ && finder_.best_->highest_priority < ceiling)) break;
      SearchUpTo(ceiling);
    }
    if (!found_) return std::nullopt;
    return Conclude(std::move(*found_));
  }

 private:
  bool Fits() { return finder_.fitter_.Judge(node_).fits(); }
  void Remove(size_t occupant) { node_.Refund(occupants_[occupant].footprint); }
  void Restore(size_t occupant) { node_.Charge(occupants_[occupant].footprint); }

  bool MayGo(const Occupant& occupant) const {
    return occupant.standing == Occupant::Standing::kEvictable &&
           occupant.priority < finder_.priority_ &&
           (!occupant.budget || finder_.budgets_[*occupant.budget] > 0);
  }

  bool Beats(const Toll& toll) const { return !finder_.best_ || toll < *finder_.best_; }

  void Record(const Toll& toll) {
    if (!Beats(toll)) return;
    finder_.best_ = toll;
    found_ = evicted_;
  }

  void SearchUpTo(int64_t ceiling) {
    Positions candidates;
    std::map<std::string_view, size_t> crowds;
    for (size_t each = 0; each < occupants_.size(); ++each) {
      if (!MayGo(occupants_[each]) || occupants_[each].priority > ceiling) continue;
      candidates.push_back(each);
      for (const auto& [uuid, load] : occupants_[each].footprint.charges) ++crowds[uuid];
    }
    for (const size_t each : candidates) Remove(each);
    const bool possible = Fits();
    for (const size_t each : candidates) Restore(each);
    if (!possible) return;

    // The first answer keeps those that come first: the crowded cards, and on a card the pods that
    // a budget covers, then the small ones.
    CardSet cards;
    for (const auto& [uuid, crowd] : crowds) cards.push_back(uuid);
    std::ranges::sort(cards, std::greater(),
                      [&](auto uuid) { return std::pair(crowds[uuid], uuid); });
    std::ranges::sort(candidates, {}, [&](size_t each) {
      const Occupant& occupant = occupants_[each];
      const Load total = Total(occupant.footprint.charges);
      return std::tuple(!occupant.budget, total.memory, total.cores, -occupant.priority, each);
    });
    const size_t size = std::min(cards.size(), static_cast<size_t>(finder_.cards_wanted_));
    for (const CardSet& set : ChoicesOf(cards, size)) SearchOn(set, candidates, ceiling);
  }

  void SearchOn(const CardSet& cards, Positions candidates, int64_t ceiling) {
    order_.clear();
    for (const std::string_view uuid : cards) {
      std::erase_if(candidates, [&](size_t each) {
        const bool here = occupants_[each].footprint.charges.contains(uuid);
        if (here) order_.push_back(each);
        return here;
      });
    }
    const int64_t least = 2 * std::ssize(order_);
    const int64_t allowed = std::max(std::min(finder_.steps_left_, kStepsPerCardSet), least);
    steps_left_ = allowed;
    for (const size_t each : order_) Remove(each);
    // No lower ceiling had an answer, so every answer has a victim of this priority.
    if (Fits()) Decide(0, Toll{.highest_priority = ceiling});
    for (const size_t each : order_) Restore(each);
    finder_.steps_left_ -= allowed - steps_left_;
  }

  // The occupants from order_[next] on are off the node, and the pod fits.
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than the node has pods.
  void Decide(size_t next, const Toll& toll) {
    if (next == order_.size()) return Record(toll);
    if (steps_left_ == 0) return;
    --steps_left_;
    const size_t each = order_[next];
    const Occupant& occupant = occupants_[each];
    // Keeping it in place of its twin would only repeat what has been tried.
    if (evicted_.empty() || !AreAlike(occupants_[evicted_.back()], occupant)) {
      Restore(each);
      if (Fits()) Decide(next + 1, toll);
      Remove(each);
    }
    const Toll raised = toll.With(occupant);
    int64_t unlimited = 1;
    int64_t& budget = occupant.budget ? finder_.budgets_[*occupant.budget] : unlimited;
    if (budget == 0 || !Beats(raised)) return;
    --budget;
    evicted_.push_back(each);
    Decide(next + 1, raised);
    evicted_.pop_back();
    ++budget;
  }

  // A search that was cut short may have left a needless victim.
  Clearance Conclude(Positions victims) {
    for (const size_t each : victims) Remove(each);
    for (size_t next = 0; next < victims.size();) {
      Restore(victims[next]);
      if (Fits()) {
        victims.erase(victims.begin() + static_cast<ptrdiff_t>(next));
        next = 0;
      } else {
        Remove(victims[next++]);
      }
    }
    Clearance clearance{std::move(victims), {}, {}};
    for (const size_t each : clearance.victims)
      clearance.toll = clearance.toll.With(occupants_[each]);
    finder_.best_ = clearance.toll;
    finder_.fitter_.Assign(node_, clearance.containers);
    return clearance;
  }

  VictimFinder& finder_;
  NodeState node_;
  const std::span<const Occupant> occupants_;
  Positions order_;
  Positions evicted_;
  std::optional<Positions> found_;
  int64_t steps_left_ = 0;  // For this set of cards.
};

VictimFinder::VictimFinder(const Request& request, int64_t priority, const Allowance& allowance,
                           std::vector<int64_t> budgets)
    : priority_(priority),
      fitter_(request, allowance),
      budgets_(std::move(budgets)),
      steps_left_(kStepsPerPod) {
  for (const Ask& ask : request.containers) cards_wanted_ += ask.cards;
}

std::optional<Clearance> VictimFinder::Improve(const NodeState& node,
                                               std::span<const Occupant> occupants) {
  return Search(*this, node, occupants).Run();
}

}  // namespace aliquot::placement
