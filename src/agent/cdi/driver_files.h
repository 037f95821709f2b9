// What every container needs of the driver, on each platform.
#pragma once

#include "agent/cdi/host.h"

namespace aliquot::agent::cdi {

// A file or folder.
struct DriverFile {
  std::string on_host;
  std::vector<std::string> links = {};  // Its other paths in a container.
  bool for_loader = false;              // Programs load it by its name alone.
};

struct DriverFiles {
  std::map<std::string, DriverFile> files;  // By their path in a container.
  Paths nodes;
  std::vector<std::string> warnings;
};

// Where the loader of a Debian or Ubuntu image looks, even without its cache.
#ifdef __aarch64__
inline constexpr const char* kDebianLibraries = "/usr/lib/aarch64-linux-gnu";
#else
inline constexpr const char* kDebianLibraries = "/usr/lib/x86_64-linux-gnu";
#endif

// Each throws Missing if CUDA could not work with what there is.
DriverFiles FindLinuxDriver(const Host& host, const std::string& version);
DriverFiles FindWslDriver(const Host& host);
DriverFiles FindTegraDriver(const Host& host);

inline std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string FolderName(const std::string& path) { return path.substr(0, path.rfind('/')); }

inline bool IsLibraryName(const std::string& name) {
  return name.starts_with("lib") && name.find(".so") != std::string::npos;
}

}  // namespace aliquot::agent::cdi
