#include "placement/fit.h"

namespace aliquot::placement {
namespace {

std::optional<Reason> TestKind(const Room& card, bool accepted) {
  if (!card.healthy) return Reason::kCardNotHealth;
  if (card.cordoned) return Reason::kCardCordoned;
  if (!accepted) return Reason::kCardTypeMismatch;
  return std::nullopt;
}

bool Parks(const NodeState& node, size_t card) {
  return node.rooms()[card].mode == Mode::kShared && node.parks();
}

}  // namespace

Fitter::Fitter(const Request& request, const Allowance& allowance)
    : request_(request),
      allowance_(allowance),
      limited_(allowance != Allowance{}),
      filters_kind_(!request.filter.types.empty() || !request.filter.banned_types.empty() ||
                    !request.filter.modes.empty()),
      filters_uuid_(!request.filter.uuids.empty() || !request.filter.banned_uuids.empty()),
      picks_(request.containers.size()),
      seats_(request.rule != nullptr ? request.containers.size() : 0) {
  for (const bool init : {false, true}) {
    for (size_t container = 0; container < request.containers.size(); ++container) {
      const Ask& ask = request.containers[container];
      if (ask.cards > 0 && (ask.role == Role::kInit) == init) steps_.push_back(container);
    }
  }
}

Verdict Fitter::Assign(const NodeState& node, std::vector<ContainerSlices>& containers) {
  const Verdict verdict = Run(node, true);
  if (!verdict.fits()) return verdict;
  containers.assign(request_.containers.size(), {});
  for (size_t container = 0; container < containers.size(); ++container) {
    const Ask& ask = request_.containers[container];
    containers[container].role = ask.role;
    // A container numbers its cards in this order, so keep to the node's.
    std::sort(picks_[container].begin(), picks_[container].end());
    for (const size_t pick : picks_[container]) {
      const Card& card = node.cards()[pick];
      const Load load = ask.On(card);
      containers[container].slices.push_back({card.uuid, card.vendor, load.memory, load.cores});
    }
  }
  for (size_t container = 0; container < seats_.size(); ++container) {
    for (const Seat& seat : seats_[container]) {
      containers[container].slices.push_back(
          {seat.card->uuid, seat.card->vendor, seat.load.memory, seat.load.cores});
    }
  }
  for (const auto& [container, position, placement] : instances_) {
    const Card& card = node.cards()[position];
    const Profile& profile = *placement.profile;
    containers[container].slices.push_back(
        {card.uuid, card.vendor, profile.memory, profile.cores, {{profile.name, placement.span}}});
  }
  return verdict;
}

Verdict Fitter::Run(const NodeState& node, bool assign) {
  if (steps_.empty()) return {};
  if (node.cards().empty()) return {.outcome = Verdict::Outcome::kNodeUnregistered};
  node_ = &node;
  charged_ = {};
  shares_.assign(node.cards().size(), {});
  order_.clear();
  instances_.clear();
  has_mig_ = false;
  bool ours = false;
  bool accepted = false;
  for (size_t card = 0; card < node.cards().size(); ++card) {
    if (card == 0 || !node.uniform()) {
      ours = node.vendor(card) == request_.vendor;
      accepted = ours && AcceptsKind(node.cards()[card]);
    }
    if (!ours) continue;
    order_.push_back(card);
    has_mig_ |= node.rooms()[card].mode == Mode::kMig;
    shares_[card].unsuitable = TestKind(node.rooms()[card], accepted);
    if (request_.swappable && !shares_[card].unsuitable && !Parks(node, card)) {
      shares_[card].unsuitable = Reason::kCardNotSwappable;
    }
  }
  for (const size_t container : steps_) {
    Verdict verdict = request_.rule != nullptr
                          ? FitByRule(container)
                          : FitContainer(container, assign || container != steps_.back());
    if (verdict.fits()) continue;
    verdict.container = static_cast<uint32_t>(container);
    return verdict;
  }
  return {};
}

Verdict Fitter::FitContainer(size_t container, bool choice_matters) {
  const Ask& ask = request_.containers[container];
  const CardPolicy& policy = request_.card_policy;
  // One MIG card can serve a container more than once.
  if (ask.cards > std::ssize(order_) * (has_mig_ ? kMaxSegments : 1)) {
    return {.outcome = Verdict::Outcome::kTooFewCards};
  }
  if (ask.role == Role::kInit) RewindTo(container);
  // Otherwise each card passes or fails whatever was picked before it, and any order will do.
  if (choice_matters || (ask.cards > 1 && (policy.numa_bind || limited_ || has_mig_))) SortCards();

  std::vector<size_t>& picks = picks_[container];
  const bool held_only = ask.role == Role::kInit && Pick(ask, true, picks).fits();
  if (!held_only) {
    Verdict verdict = Pick(ask, false, picks);
    if (!verdict.fits()) {
      picks.clear();
      return has_mig_ && FitInstances(container, verdict) ? Verdict{} : verdict;
    }
  }
  if (!choice_matters) return {};
  if (policy.topology) PickByLinks(ask, held_only, picks);
  for (const size_t card : picks) {
    Share& share = shares_[card];
    charged_ += Cost(card, ask);
    share.now += Wanted(card, ask);
    share.peak = Max(share.peak, share.now);
  }
  return {};
}

void Fitter::RewindTo(size_t init_container) {
  for (Share& share : shares_) share.now = {};
  for (size_t container = 0; container < init_container; ++container) {
    const Ask& ask = request_.containers[container];
    if (ask.role != Role::kSidecar) continue;
    for (const size_t card : picks_[container]) shares_[card].now += Wanted(card, ask);
  }
}

void Fitter::SortCards() {
  using Key = CardPolicy::Key;
  const std::span<const Room> cards = node_->rooms();
  for (const size_t card : order_) {
    shares_[card].fullness =
        Fullness(cards[card].booked + shares_[card].now, cards[card].capacity, request_.weights);
  }
  std::sort(order_.begin(), order_.end(), [&](size_t left, size_t right) {
    for (const Key key : request_.card_policy.keys) {
      if (key == Key::kFullest || key == Key::kEmptiest) {
        if (shares_[left].fullness == shares_[right].fullness) continue;
        return (shares_[left].fullness > shares_[right].fullness) == (key == Key::kFullest);
      }
      if (cards[left].numa == cards[right].numa) continue;
      return (cards[left].numa > cards[right].numa) == (key == Key::kHighestNuma);
    }
    return left > right;
  });
}

Verdict Fitter::Pick(const Ask& ask, bool held_only, std::vector<size_t>& picks) const {
  const std::span<const Room> cards = node_->rooms();
  Verdict verdict{.outcome = Verdict::Outcome::kCardsRefused,
                  .cards = static_cast<uint16_t>(order_.size())};
  Load picked;
  picks.clear();
  for (const size_t card : order_) {
    if (cards[card].mode == Mode::kMig || (held_only && shares_[card].peak.slots == 0)) continue;
    std::optional<Reason> reason = shares_[card].unsuitable;
    if (!reason) {
      if (request_.card_policy.numa_bind && !picks.empty() &&
          cards[picks.front()].numa != cards[card].numa) {
        verdict[Reason::kNumaNotFit] += static_cast<uint16_t>(picks.size());
        picks.clear();
        picked = {};
      }
      reason = TestRoom(card, ask, picked);
    }
    if (reason) {
      ++verdict[*reason];
      continue;
    }
    picks.push_back(card);
    if (std::ssize(picks) == ask.cards) return {};
    if (limited_) picked += Cost(card, ask);
  }
  verdict[Reason::kAllocatedCardsInsufficientRequest] = static_cast<uint16_t>(picks.size());
  return verdict;
}

// `picks` already holds cards that would do, so this changes the choice but never the verdict.
void Fitter::PickByLinks(const Ask& ask, bool held_only, std::vector<size_t>& picks) {
  const std::span<const Room> cards = node_->rooms();
  candidates_.clear();
  for (const size_t card : order_) {
    if (cards[card].mode == Mode::kMig || (held_only && shares_[card].peak.slots == 0)) continue;
    if (!shares_[card].unsuitable && !TestRoom(card, ask, {}))
      candidates_.push_back({card, Cost(card, ask)});
  }
  if (candidates_.size() == picks.size()) return;
  const Allowance left{allowance_.memory - charged_.memory, allowance_.cores - charged_.cores};
  const bool by_numa = request_.card_policy.numa_bind && ask.cards > 1;
  std::optional<int64_t> best;
  for (auto first = candidates_.begin(); first != candidates_.end();) {
    const auto last = std::find_if(first, candidates_.end(), [&](const Candidate& other) {
      return by_numa && cards[other.card].numa != cards[first->card].numa;
    });
    auto found = ChooseByLinks(*node_, {first, last}, static_cast<size_t>(ask.cards), left);
    if (found && (!best || found->score > *best)) {
      best = found->score;
      picks = std::move(found->cards);
    }
    first = last;
  }
}

bool Fitter::AcceptsKind(const Card& card) {
  if (!filters_kind_) return true;
  if (!last_kind_ || last_kind_->mode != card.mode || last_kind_->type != card.type) {
    last_kind_ = {card.type, card.mode, request_.filter.AcceptsKind(card)};
  }
  return last_kind_->accepted;
}

// `picked` is the cost of the cards that this container has picked so far.
std::optional<Reason> Fitter::TestRoom(size_t card, const Ask& ask, const Load& picked) const {
  const Room& tested = node_->rooms()[card];
  const Load& capacity = tested.capacity;
  const Load used = tested.booked + shares_[card].now;
  const Load wanted = ask.On(capacity);
  if (filters_uuid_ && !request_.filter.AcceptsUuid(node_->cards()[card])) {
    return Reason::kCardUuidMismatch;
  }
  if (used.slots >= capacity.slots) return Reason::kCardTimeSlicingExhausted;
  if (request_.card_policy.mutex && used.slots > 0) return Reason::kExclusiveDeviceAllocateConflict;
  if (limited_ && !allowance_.Covers(charged_ + picked + Cost(card, ask))) {
    return Reason::kResourceQuotaNotFit;
  }
  if (request_.swappable || tested.has_swappable) {
    if (const std::optional<Reason> reason = TestMemory(card, wanted.memory)) return reason;
  } else if (wanted.memory > capacity.memory - used.memory) {
    return Reason::kCardInsufficientMemory;
  }
  if (wanted.cores > std::max<int64_t>(capacity.cores - used.cores, 0))
    return Reason::kCardInsufficientCore;
  if (wanted.cores == 100 && capacity.cores == 100 && used.slots > 0) {
    return Reason::kExclusiveDeviceAllocateConflict;
  }
  if (wanted.cores == 0 && capacity.cores > 0 && used.cores >= capacity.cores) {
    return Reason::kCardComputeUnitsExhausted;
  }
  return std::nullopt;
}

std::optional<Reason> Fitter::TestMemory(size_t card, int64_t wanted) const {
  const MemoryBook book = node_->Memory(card);
  const int64_t more = shares_[card].now.memory + wanted;
  return request_.swappable ? book.TestSwappable(more, wanted, request_.swap_factor)
                            : book.TestFixed(more, request_.swap_factor);
}

Load Fitter::Cost(size_t card, const Ask& ask) const {
  const Share& share = shares_[card];
  return Max(share.peak, share.now + Wanted(card, ask)) - share.peak;
}

}  // namespace aliquot::placement
