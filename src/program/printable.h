#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace aliquot {

// `text` with '?' for each byte that a terminal might act on. For whatever another user chose.
inline std::string Printable(std::string_view text) {
  std::string printable(text);
  std::ranges::replace_if(
      printable, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return printable;
}

}  // namespace aliquot
