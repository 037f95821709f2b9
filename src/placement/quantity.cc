#include "placement/quantity.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <string>

namespace aliquot::placement {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr size_t kLongestText = 128;

struct Scale {
  int64_t tens = 0;
  int64_t kibis = 0;
};

std::optional<Scale> ParseSuffix(std::string_view suffix) {
  constexpr std::string_view kBinary = "KMGTPE";
  constexpr std::string_view kDecimal = "num kMGTPE";
  if (suffix.empty()) return Scale{};
  if (suffix.size() == 2 && suffix[1] == 'i') {
    const size_t step = kBinary.find(suffix[0]);
    if (step == std::string_view::npos) return std::nullopt;
    return Scale{.kibis = static_cast<int64_t>(step) + 1};
  }
  if (suffix.size() == 1) {
    const size_t step = kDecimal.find(suffix[0]);
    if (step == std::string_view::npos || suffix[0] == ' ') return std::nullopt;
    return Scale{.tens = 3 * static_cast<int64_t>(step) - 9};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const std::optional<int64_t> exponent = ParseInteger(suffix.substr(1));
  if (!exponent) return std::nullopt;
  // Beyond this, every number of kLongestText digits has saturated or is a fraction of one.
  constexpr auto kFarthest = static_cast<int64_t>(2 * kLongestText);
  return Scale{.tens = std::clamp(*exponent, -kFarthest, kFarthest)};
}

void Multiply(std::string& digits, int factor) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * factor;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

}  // namespace

// The arithmetic is done on decimal digits, which keeps it exact at any size.
std::optional<Quantity> ParseQuantity(std::string_view text) {
  if (text.size() > kLongestText) return std::nullopt;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  std::string digits(TakeDigits(text));
  int64_t decimals = 0;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    const std::string_view fraction = TakeDigits(text);
    digits += fraction;
    decimals = std::ssize(fraction);
  }
  const std::optional<Scale> scale = ParseSuffix(text);
  if (digits.empty() || !scale) return std::nullopt;

  for (int64_t step = 0; step < scale->kibis; ++step) Multiply(digits, 1024);
  decimals -= scale->tens;
  if (decimals < 0) digits.append(static_cast<size_t>(-decimals), '0');
  const auto point = static_cast<size_t>(
      std::clamp<int64_t>(std::ssize(digits) - decimals, 0, std::ssize(digits)));

  Quantity quantity{.whole = digits.find_first_not_of('0', point) == std::string::npos,
                    .binary = scale->kibis > 0};
  if (point > 0) quantity.value = ParseInteger(digits.substr(0, point)).value_or(kLargest);
  if (!quantity.whole && quantity.value < kLargest) ++quantity.value;
  if (negative) quantity.value = -quantity.value;
  return quantity;
}

int64_t ToMiB(const Quantity& quantity, int64_t factor) {
  constexpr int64_t kBytesPerMiB = int64_t{1} << 20;
  if (quantity.binary) {
    const int64_t begun = quantity.value % kBytesPerMiB != 0 ? 1 : 0;
    return std::min(quantity.value / kBytesPerMiB + begun, kMaxAmount);
  }
  return quantity.value > kMaxAmount / factor ? kMaxAmount : quantity.value * factor;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace aliquot::placement
