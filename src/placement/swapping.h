// How far a card's memory may be booked when some of its tenants can be parked in host memory
// (docs/plan.md#swappable-pods). Swappable tenants take turns in what the others have not booked,
// so no other pod ever depends on a parking.
#pragma once

#include <optional>
#include <string_view>

#include "placement/verdict.h"

namespace aliquot::placement {

// How many times over swappable pods may book what the others leave.
struct SwapFactor {
  int64_t percent = 300;
};

inline constexpr const char* kSwapFactorRule = "a number from 1 to 100, as in 3 or 1.5";
std::optional<SwapFactor> ParseSwapFactor(std::string_view text);

// One card's memory, in MiB.
struct MemoryBook {
  int64_t capacity = 0;
  int64_t fixed = 0;      // Booked by pods that are not swappable.
  int64_t swappable = 0;  // Booked by the others.
  int64_t largest = 0;    // The most that one of their containers has.
  int64_t pinned = 0;     // What of theirs cannot be parked now.

  // Why the card cannot take `more` of either kind, or none. `container` is what the swappable
  // container would have in all.
  std::optional<Reason> TestFixed(int64_t more, SwapFactor factor) const;
  std::optional<Reason> TestSwappable(int64_t more, int64_t container, SwapFactor factor) const;
};

}  // namespace aliquot::placement
