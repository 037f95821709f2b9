// The part of Fitter that serves a request with a Rule.
#include "placement/fit.h"

namespace aliquot::placement {

Verdict Fitter::FitByRule(size_t container) {
  const Ask& ask = request_.containers[container];
  if (ask.cards > std::ssize(order_)) return {.outcome = Verdict::Outcome::kTooFewCards};
  if (ask.role == Role::kInit) {
    for (Share& share : shares_) share.now = {};
    for (size_t earlier = 0; earlier < container; ++earlier) {
      if (request_.containers[earlier].role != Role::kSidecar) continue;
      for (const Seat& seat : seats_[earlier]) shares_[seat.position].now += seat.load;
    }
  }
  SortCards();
  std::vector<Seat>& seats = seats_[container];
  if (ask.role != Role::kInit || !PickByRule(ask, true, seats).fits()) {
    if (const Verdict verdict = PickByRule(ask, false, seats); !verdict.fits()) return verdict;
  }
  for (const Seat& seat : seats) {
    Share& share = shares_[seat.position];
    share.now += seat.load;
    charged_ += Max(share.peak, share.now) - share.peak;
    share.peak = Max(share.peak, share.now);
  }
  return {};
}

Verdict Fitter::PickByRule(const Ask& ask, bool held_only, std::vector<Seat>& seats) const {
  Verdict refusal{.outcome = Verdict::Outcome::kCardsRefused,
                  .cards = static_cast<uint16_t>(order_.size())};
  const auto refuse = [&](Reason reason, size_t cards) {
    refusal[reason] += static_cast<uint16_t>(cards);
    return refusal;
  };
  const auto is_held = [](const Share& share) { return share.peak.slots > 0; };
  const auto held = std::ranges::count_if(shares_, is_held);
  seats.clear();
  for (const size_t card : order_) {
    const Share& share = shares_[card];
    if (held_only && !is_held(share)) continue;
    Seat seat{node_, &node_->cards()[card], card, node_->rooms()[card].booked + share.now,
              held > (is_held(share) ? 1 : 0)};
    if (const std::optional<Reason> reason = TestSeat(ask, seat)) {
      ++refusal[*reason];
    } else {
      seats.push_back(seat);
    }
  }
  const size_t wanted = static_cast<size_t>(ask.cards);
  const size_t passed = seats.size();
  if (passed < wanted) return refuse(Reason::kAllocatedCardsInsufficientRequest, passed);
  request_.rule->Arrange(request_, ask, seats);
  if (seats.size() < wanted) return refuse(Reason::kNumaNotFit, passed);
  seats.resize(wanted);
  std::ranges::sort(seats, {}, &Seat::position);

  Load total = charged_;
  for (const Seat& seat : seats) {
    const Share& share = shares_[seat.position];
    total += Max(share.peak, share.now + seat.load) - share.peak;
  }
  return allowance_.Covers(total) ? Verdict{} : refuse(Reason::kResourceQuotaNotFit, passed);
}

std::optional<Reason> Fitter::TestSeat(const Ask& ask, Seat& seat) const {
  if (const std::optional<Reason> reason = shares_[seat.position].unsuitable) return reason;
  if (!request_.filter.AcceptsUuid(*seat.card)) return Reason::kCardUuidMismatch;
  if (seat.used.slots >= seat.card->capacity.slots) return Reason::kCardTimeSlicingExhausted;
  if (request_.card_policy.mutex && seat.used.slots > 0) {
    return Reason::kExclusiveDeviceAllocateConflict;
  }
  const Rule::Size size = request_.rule->Measure(request_, ask, seat);
  if (const Reason* reason = std::get_if<Reason>(&size)) return *reason;
  seat.load = std::get<Load>(size);
  return std::nullopt;
}

double Fitter::Preference(const NodeState& node) {
  if (!Judge(node).fits()) return 0;
  double sum = 0;
  for (const size_t container : steps_) {
    sum += request_.rule->Prefer(request_, seats_[container]);
  }
  return sum;
}

}  // namespace aliquot::placement
