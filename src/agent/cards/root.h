// A file tree that has a root of its own: the host's, or a driver container's.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace aliquot::agent::cards {

// Where drivers are installed: by distributions and the GPU Operator, then on GKE, WSL and Tegra.
inline constexpr const char* kLibraryFolders[] = {"/usr/lib64",
                                                  "/usr/lib/x86_64-linux-gnu",
                                                  "/usr/lib/aarch64-linux-gnu",
                                                  "/lib/x86_64-linux-gnu",
                                                  "/lib/aarch64-linux-gnu",
                                                  "/usr/lib",
                                                  "/usr/local/lib",
                                                  "/lib64",
                                                  "/usr/lib/wsl/lib",
                                                  "/usr/lib/aarch64-linux-gnu/nvidia",
                                                  "/usr/lib/aarch64-linux-gnu/tegra"};

// Paths in it start with a slash, and no link leads out of it.
class Root {
 public:
  // `folder` is where this process sees it.
  explicit Root(const std::string& folder);

  // The path by which this process reaches `path`, if that has no links.
  std::string Outside(const std::string& path) const { return folder_ + path; }

  // The same file's path without links. None if it does not exist.
  std::optional<std::string> Resolve(const std::string& path) const;

  // The paths that match, with a shell's wildcards in any part, and that exist. Sorted.
  std::vector<std::string> Match(const std::string& pattern) const;

 private:
  std::string folder_;  // With no slash at its end.
};

}  // namespace aliquot::agent::cards
