#include "manual/manual.h"

#include <iostream>

namespace aliquot::manual {

std::optional<int> Answer(const Words& words, int section,
                          const std::function<Command()>& describe) {
  if (words.empty()) return std::nullopt;
  if (words.front() == kManualWord) {
    std::cout << ManPage(describe(), section);
  } else if (words.front() == kCompleteWord) {
    std::cout << Complete(describe(), std::span(words).subspan(1));
  } else {
    return std::nullopt;
  }
  return std::cout.flush() ? 0 : 1;
}

}  // namespace aliquot::manual
