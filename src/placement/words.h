// The small grammar that labels and annotations share.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace aliquot::placement {

using StringMap = std::map<std::string, std::string, std::less<>>;

// Empty if the key is absent.
std::string_view Lookup(const StringMap& map, std::string_view key);

std::string_view Trim(std::string_view text);
std::string Lowercase(std::string_view text);

// Every piece, trimmed, the empty ones included.
std::vector<std::string_view> Split(std::string_view text, char separator);

// The items of a comma list that are not blank.
std::vector<std::string> CommaList(std::string_view text);

// The items, or what `text_of` makes of each, with `separator` between them.
template <typename Items = std::vector<std::string>, typename TextOf = std::identity>
std::string Join(const Items& items, std::string_view separator, TextOf text_of = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text.append(before).append(std::invoke(text_of, item));
    before = separator;
  }
  return text;
}

// Go's spellings: 1, t, T, true, TRUE, True, and their opposites.
std::optional<bool> ParseBoolean(std::string_view text);

// For messages: in quotes, and cut if it is long.
std::string Quoted(std::string_view text);

}  // namespace aliquot::placement
