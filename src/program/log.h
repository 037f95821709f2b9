#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>

namespace aliquot {

// One line on standard error, even if it quotes an annotation that has several. Whoever collects it
// adds the time.
inline void LogAs(const char* program, std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' '; }, ' ');
  std::fprintf(stderr, "%s: %s\n", program, line.c_str());
}

}  // namespace aliquot
