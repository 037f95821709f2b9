#include "cli/control/wording.h"

namespace aliquot::cli::control {

std::string Printable(std::string_view text) {
  std::string printable(text);
  std::ranges::replace_if(
      printable, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return printable;
}

}  // namespace aliquot::cli::control
