// The copies of the library on the host. Each is named for its contents, so a new release never
// changes a file that a container has loaded, or will load again when it restarts.
#pragma once

#include <mutex>
#include <set>
#include <string>

namespace aliquot::agent::store {

inline constexpr const char* kLibraryInside = "/opt/aliquot/lib/libaliquot.so";

// Thread-safe.
class Library {
 public:
  // Installs `source` in `folder`. Throws std::runtime_error if containers could not load it.
  Library(const std::string& source, std::string folder);

  const std::string& file() const { return file_; }

  // For a container's /etc/ld.so.preload. It names kLibraryInside.
  std::string preload_file() const { return folder_ + "/ld.so.preload"; }

  // A runtime mounts an empty folder in place of a missing file, and the container then runs with
  // no limit. So this puts back what is missing, and lets file() stand in for the lost ones among
  // `used`. Throws std::runtime_error.
  void Restore(const std::set<std::string>& used = {}) const;

  // Removes the copies other than file() and these.
  void RemoveAllBut(const std::set<std::string>& used) const;

 private:
  void Install() const;

  const std::string folder_;
  const std::string contents_;
  const std::string file_;
  mutable std::mutex mutex_;
};

}  // namespace aliquot::agent::store
