#include "agent/cards/root.h"

#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "tenant/files.h"

namespace aliquot::agent::cards {
namespace {

std::deque<std::string> PartsOf(const std::filesystem::path& path) {
  std::deque<std::string> parts;
  for (const std::filesystem::path& part : path.relative_path()) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

}  // namespace

Root::Root(const std::string& folder)
    : folder_(folder.substr(0, folder.find_last_not_of('/') + 1)) {}

std::optional<std::string> Root::Resolve(const std::string& path) const {
  constexpr int kMostLinks = 40;
  std::string reached;
  int links = 0;
  for (std::deque<std::string> parts = PartsOf(path); !parts.empty();) {
    const std::string part = std::move(parts.front());
    parts.pop_front();
    if (part == "..") {
      if (!reached.empty()) reached.erase(reached.rfind('/'));
      continue;
    }
    std::string next = reached;
    next.append("/").append(part);
    std::error_code error;
    const std::filesystem::path target = std::filesystem::read_symlink(Outside(next), error);
    if (error == std::errc::invalid_argument) {  // It exists, and is no link.
      reached = std::move(next);
      continue;
    }
    if (error || ++links > kMostLinks) return std::nullopt;
    if (target.is_absolute()) reached.clear();
    const std::deque<std::string> more = PartsOf(target);
    parts.insert(parts.begin(), more.begin(), more.end());
  }
  return reached.empty() ? "/" : reached;
}

std::vector<std::string> Root::Match(const std::string& pattern) const {
  std::vector<std::string> paths = {""};
  for (const std::string& part : PartsOf(pattern)) {
    std::vector<std::string> longer;
    for (const std::string& path : paths) {
      const auto add = [&](std::string_view name) { longer.push_back(path + "/" += name); };
      if (part.find_first_of("*?[") == std::string::npos) {
        add(part);
      } else if (const auto folder = Resolve(path)) {
        tenant::ForEachEntry(Path(Outside(*folder)), [&](std::string_view name) {
          if (fnmatch(part.c_str(), std::string(name).c_str(), 0) == 0) add(name);
          return true;
        });
      }
    }
    paths = std::move(longer);
  }
  std::erase_if(paths, [&](const std::string& path) { return path.empty() || !Resolve(path); });
  std::ranges::sort(paths);
  return paths;
}

}  // namespace aliquot::agent::cards
