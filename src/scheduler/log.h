#pragma once

#include <cstdio>
#include <string>

namespace aliquot::scheduler {

// One line on standard error. Whoever collects it adds the time.
inline void Log(std::string line) {
  for (char& letter : line) {
    if (static_cast<unsigned char>(letter) < ' ') letter = ' ';  // It may quote an annotation.
  }
  std::fprintf(stderr, "aliquot-scheduler: %s\n", line.c_str());
}

}  // namespace aliquot::scheduler
