#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace aliquot {

// `width` cells: '#' up to `first`, '+' from there up to `second`, and '.' for the rest of
// `capacity`. Only nothing draws as empty, and only all as full.
inline std::string Bar(int64_t first, int64_t second, int64_t capacity, int64_t width) {
  const auto cells = [&](int64_t amount) {
    if (amount == 0) return size_t{0};
    if (amount >= capacity) return static_cast<size_t>(width);
    return static_cast<size_t>(std::max<int64_t>(amount * width / capacity, 1));
  };
  std::string bar(cells(first), '#');
  bar.resize(std::max(bar.size(), cells(second)), '+');
  bar.resize(static_cast<size_t>(width), '.');
  return bar;
}

}  // namespace aliquot
