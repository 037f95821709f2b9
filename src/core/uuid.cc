#include "core/uuid.h"

#include <charconv>

namespace aliquot {
namespace {

constexpr std::string_view kPrefix = "GPU-";

bool DashBefore(size_t byte) { return byte == 4 || byte == 6 || byte == 8 || byte == 10; }

}  // namespace

std::optional<Uuid> Uuid::Parse(std::string_view text) {
  if (text.size() != kPrefix.size() + 36) return std::nullopt;
  Uuid uuid;
  const char* digits = text.data() + kPrefix.size();
  for (size_t i = 0; i < uuid.bytes.size(); ++i, digits += 2) {
    if (DashBefore(i)) ++digits;
    std::from_chars(digits, digits + 2, uuid.bytes[i], 16);
  }
  // Writing it back checks the prefix, the dashes and every digit.
  if (!uuid.StartsWith(text)) return std::nullopt;
  return uuid;
}

Text<48> Uuid::ToText() const {
  constexpr const char* kDigits = "0123456789abcdef";
  Text<48> text(kPrefix);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (DashBefore(i)) text.Append("-");
    text.Append({kDigits + bytes[i] / 16, 1}).Append({kDigits + bytes[i] % 16, 1});
  }
  return text;
}

bool Uuid::StartsWith(std::string_view text) const {
  const Text<48> whole = ToText();
  return text.size() > kPrefix.size() && text.size() <= whole.view().size() &&
         EqualsIgnoringCase(text, {whole.c_str(), text.size()});
}

uint64_t Uuid::Key() const {
  return Hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()}) | 1U;
}

}  // namespace aliquot
