#include "http/message.h"

#include <algorithm>
#include <charconv>

#include "core/text.h"

namespace aliquot::http {
namespace {

// A percent sign that starts no escape stands for itself.
std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    if (text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      plain += static_cast<char>(byte);
      i += 2;
    } else {
      plain += text[i] == '+' ? ' ' : text[i];
    }
  }
  return plain;
}

}  // namespace

Response Response::Text(int status, std::string line) {
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return {status, std::move(line) + "\n"};
}

std::string_view Request::Header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key == name) return value;
  }
  return {};
}

std::optional<std::string> Request::Parameter(std::string_view name) const {
  for (std::string_view rest = query; !rest.empty();) {
    std::string_view pair = TakeUntil(rest, '&');
    if (Unescape(TakeUntil(pair, '=')) == name) return Unescape(pair);
  }
  return std::nullopt;
}

}  // namespace aliquot::http
