#include "placement/mig.h"

#include <cmath>
#include <tuple>

namespace aliquot::placement {
namespace {

// Instances come a little short of their nominal part, so a percentage goes by how many would fit.
bool HasMemory(const Profile& profile, const Ask& ask, const Card& card) {
  if (ask.memory > 0) return profile.memory >= ask.memory;
  return ask.memory_percent * (card.capacity.memory / profile.memory) <= 100;
}

double Loss(const Card& card, Segments taken, Segments wanted) {
  // More than the compute slices of all placements of one size add up to.
  constexpr int kBitsPerSize = 6;
  double loss = 0;
  for (const Profile& profile : card.profiles) {
    for (const Span& span : profile.placements) {
      if ((span.segments() & taken) != 0 || (span.segments() & wanted) == 0) continue;
      loss += std::ldexp(std::max<int64_t>(profile.compute_slices, 1), kBitsPerSize * span.size);
    }
  }
  return loss;
}

}  // namespace

bool Placement::BetterThan(const Placement& other) const {
  return std::tie(profile->memory, profile->cores, loss) <
         std::tie(other.profile->memory, other.profile->cores, other.loss);
}

bool Suffices(const Profile& profile, const Ask& ask, const Card& card) {
  return HasMemory(profile, ask, card) && profile.cores >= ask.cores;
}

std::variant<Placement, Reason> PlaceInstance(const Card& card, Segments taken, const Ask& ask) {
  bool has_memory = card.profiles.empty();
  bool suffices = card.profiles.empty();
  std::optional<Placement> best;
  for (const Profile& profile : card.profiles) {
    has_memory |= HasMemory(profile, ask, card);
    if (!Suffices(profile, ask, card)) continue;
    suffices = true;
    if (best && best->BetterThan({&profile, {}, best->loss})) continue;
    for (const Span& span : profile.placements) {
      if ((span.segments() & taken) != 0) continue;
      const Placement candidate{&profile, span, Loss(card, taken, span.segments())};
      if (!best || candidate.BetterThan(*best)) best = candidate;
    }
  }
  if (best) return *best;
  if (suffices) return Reason::kCardMigTopologyInfeasible;
  return has_memory ? Reason::kCardInsufficientCore : Reason::kCardInsufficientMemory;
}

}  // namespace aliquot::placement
