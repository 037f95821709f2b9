// The geometry of one MIG card: which instance to make, and where.
#pragma once

#include <variant>

#include "placement/request.h"
#include "placement/verdict.h"

namespace aliquot::placement {

struct Placement {
  const Profile* profile = nullptr;
  Span span;

  // Weighs the free places that it rules out. A larger instance outweighs all smaller ones.
  double loss = 0;

  Load load() const { return {1, profile->memory, profile->cores}; }

  // A smaller instance, or the same at less loss.
  bool BetterThan(const Placement& other) const;
};

// Whether an instance of the profile gives at least what was asked for.
bool Suffices(const Profile& profile, const Ask& ask, const Card& card);

// The best placement beside what is `taken`, or why there is none. It points into `card`.
std::variant<Placement, Reason> PlaceInstance(const Card& card, Segments taken, const Ask& ask);

}  // namespace aliquot::placement
