// The part of Fitter that gives a container MIG instances.
#include <utility>

#include "placement/fit.h"

namespace aliquot::placement {

bool Fitter::FitInstances(size_t container, Verdict& refusal) {
  const Ask& ask = request_.containers[container];
  if (ask.role == Role::kInit && ReuseInstances(container)) return true;
  if (!request_.card_policy.numa_bind || ask.cards == 1) {
    return AddInstances(container, std::nullopt, refusal);
  }
  // The cards are in order of their NUMA nodes.
  std::optional<int> tried;
  for (const size_t card : order_) {
    const int numa = node_->rooms()[card].numa;
    if (std::exchange(tried, numa) != numa && AddInstances(container, numa, refusal)) return true;
  }
  return false;
}

bool Fitter::ReuseInstances(size_t init_container) {
  const Ask& ask = request_.containers[init_container];
  std::vector<Placed> reused;
  for (const Placed& held : instances_) {
    const auto same = [&](const Placed& other) {
      return other.card == held.card && other.placement.span == held.placement.span;
    };
    const bool running = std::ranges::any_of(instances_, [&](const Placed& other) {
      return same(other) && other.container < init_container &&
             request_.containers[other.container].role == Role::kSidecar;
    });
    const bool apart = request_.card_policy.numa_bind && !reused.empty() &&
                       node_->rooms()[reused.front().card].numa != node_->rooms()[held.card].numa;
    if (running || apart || std::ranges::any_of(reused, same)) continue;
    if (!Suffices(*held.placement.profile, ask, node_->cards()[held.card])) continue;
    reused.push_back({init_container, held.card, held.placement});
    if (std::ssize(reused) < ask.cards) continue;
    instances_.insert(instances_.end(), reused.begin(), reused.end());
    return true;
  }
  return false;
}

bool Fitter::AddInstances(size_t container, std::optional<int> numa, Verdict& refusal) {
  const auto first = std::ssize(instances_);
  Load picked;
  while (picked.slots < request_.containers[container].cards) {
    std::optional<Placed> best;
    Verdict reasons = refusal;
    for (const size_t card : order_) {
      const Room& room = node_->rooms()[card];
      if (room.mode != Mode::kMig || numa.value_or(room.numa) != room.numa) continue;
      const std::variant<Placement, Reason> result = TestInstance(card, container, picked);
      if (const Placement* placement = std::get_if<Placement>(&result)) {
        if (!best || placement->BetterThan(best->placement)) best = {container, card, *placement};
      } else {
        ++reasons[std::get<Reason>(result)];
      }
    }
    if (!best) {
      instances_.erase(instances_.begin() + first, instances_.end());
      refusal = reasons;
      return false;
    }
    picked += best->placement.load();
    instances_.push_back(*best);
  }
  charged_ += picked;
  return true;
}

// `picked` is what this container's instances cost so far.
std::variant<Placement, Reason> Fitter::TestInstance(size_t card, size_t container,
                                                     const Load& picked) const {
  if (const std::optional<Reason> unsuitable = shares_[card].unsuitable) return *unsuitable;
  const Card& tested = node_->cards()[card];
  if (!request_.filter.AcceptsUuid(tested)) return Reason::kCardUuidMismatch;
  Segments taken = node_->Taken(card);
  if (request_.card_policy.mutex && taken != 0) return Reason::kExclusiveDeviceAllocateConflict;
  for (const Placed& own : instances_) {
    if (own.card == card) taken |= own.placement.span.segments();
  }
  const auto result = PlaceInstance(tested, taken, request_.containers[container]);
  const Placement* placement = std::get_if<Placement>(&result);
  if (placement != nullptr && !allowance_.Covers(charged_ + picked + placement->load())) {
    return Reason::kResourceQuotaNotFit;
  }
  return result;
}

}  // namespace aliquot::placement
