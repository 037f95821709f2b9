// The copies of the library on the host. Each is named for its contents, so a new release never
// changes a file that a container has loaded, or will load again when it restarts.
#pragma once

#include <set>
#include <string>

namespace aliquot::agent::plugin {

inline constexpr const char* kLibraryInside = "/opt/aliquot/lib/libaliquot.so";

class Library {
 public:
  // Installs `source` in `folder`. Throws std::runtime_error if containers could not load it.
  Library(const std::string& source, std::string folder);

  const std::string& file() const { return file_; }

  // For a container's /etc/ld.so.preload. It names kLibraryInside.
  std::string preload_file() const { return folder_ + "/ld.so.preload"; }

  // Removes the copies other than file() and these.
  void RemoveAllBut(const std::set<std::string>& used) const;

 private:
  std::string folder_;
  std::string file_;
};

}  // namespace aliquot::agent::plugin
