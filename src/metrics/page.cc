#include "metrics/page.h"

#include <charconv>
#include <cmath>
#include <cstdint>

namespace aliquot::metrics {
namespace {

// The length of the UTF-8 sequence that starts `text`, or 0 if it is not one (RFC 3629).
size_t SequenceLength(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned first = byte(0);
  if (first < 0x80) return 1;
  const size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  if (first < 0xC2 || first > 0xF4 || length > text.size()) return 0;
  const unsigned least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
  const unsigned most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < least || byte(1) > most) return 0;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

enum class Quotes { kPlain, kEscaped };

void AppendEscaped(std::string& out, std::string_view text, Quotes quotes) {
  while (!text.empty()) {
    const size_t length = SequenceLength(text);
    const char first = text.front();
    if (length == 0) {
      out += "\xEF\xBF\xBD";
    } else if (length > 1) {
      out += text.substr(0, length);
    } else if (first == '\n') {
      out += "\\n";
    } else {
      if (first == '\\' || (first == '"' && quotes == Quotes::kEscaped)) out += '\\';
      out += first;
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
}

void AppendNumber(std::string& out, double value) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
    return;
  }
  char digits[32];
  const bool whole = std::abs(value) < 0x1p63 && value == std::trunc(value);
  const auto written = whole ? std::to_chars(digits, std::end(digits), static_cast<int64_t>(value))
                             : std::to_chars(digits, std::end(digits), value);
  out.append(digits, written.ptr);
}

}  // namespace

Labels& Labels::Add(std::string_view name, std::string_view value) {
  if (!text_.empty()) text_ += ',';
  text_.append(name).append("=\"");
  AppendEscaped(text_, value, Quotes::kEscaped);
  text_ += '"';
  return *this;
}

Page& Page::Begin(std::string_view name, std::string_view help, std::string_view type) {
  family_ = name;
  text_.append("# HELP ").append(name) += ' ';
  AppendEscaped(text_, help, Quotes::kPlain);
  text_.append("\n# TYPE ").append(name).append(" ").append(type) += '\n';
  return *this;
}

Page& Page::AddPart(std::string_view suffix, const Labels& labels, const Labels& more,
                    double value) {
  text_.append(family_).append(suffix);
  if (!labels.text().empty() || !more.text().empty()) {
    (text_ += '{') += labels.text();
    if (!labels.text().empty() && !more.text().empty()) text_ += ',';
    text_.append(more.text()) += '}';
  }
  text_ += ' ';
  AppendNumber(text_, value);
  text_ += '\n';
  return *this;
}

std::string FormatNumber(double value) {
  std::string text;
  AppendNumber(text, value);
  return text;
}

}  // namespace aliquot::metrics
