#include "cli/paths.h"

namespace aliquot::cli {

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/')); }
std::string FileNameOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::vector<std::string> Split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

}  // namespace aliquot::cli
