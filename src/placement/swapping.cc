#include "placement/swapping.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace aliquot::placement {

std::optional<SwapFactor> ParseSwapFactor(std::string_view text) {
  double factor = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, factor, std::chars_format::fixed);
  const bool in_range = factor >= 1 && factor <= 100;  // False for "nan" too.
  if (error != std::errc() || end != last || !in_range) return std::nullopt;
  return SwapFactor{std::llround(factor * 100)};
}

std::optional<Reason> MemoryBook::TestFixed(int64_t more, SwapFactor factor) const {
  const int64_t left = capacity - fixed - more;
  if (left < 0) return Reason::kCardInsufficientMemory;
  if (largest > left) return Reason::kCardMemoryKeptForSwappable;
  if (swappable * 100 > left * factor.percent) return Reason::kCardSwapFactorExceeded;
  // The agent's word may be older than a tenant's end.
  if (std::min(pinned, swappable) > left) return Reason::kCardMemoryPinned;
  return std::nullopt;
}

std::optional<Reason> MemoryBook::TestSwappable(int64_t more, int64_t container,
                                                SwapFactor factor) const {
  const int64_t left = capacity - fixed;
  if (container > left) return Reason::kCardInsufficientMemory;
  if (largest > left) return Reason::kCardMemoryKeptForSwappable;
  if ((swappable + more) * 100 > left * factor.percent) return Reason::kCardSwapFactorExceeded;
  return std::nullopt;
}

}  // namespace aliquot::placement
