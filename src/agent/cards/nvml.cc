#include "agent/cards/nvml.h"

#include <dlfcn.h>

#include <filesystem>

#include "agent/cards/diagnosis.h"

namespace aliquot::agent::cards {
namespace {

namespace fs = std::filesystem;

// Those of the common distributions and the GPU Operator, then of GKE and WSL.
constexpr const char* kLibraryFolders[] = {"usr/lib64",
                                           "usr/lib/x86_64-linux-gnu",
                                           "usr/lib/aarch64-linux-gnu",
                                           "lib/x86_64-linux-gnu",
                                           "lib/aarch64-linux-gnu",
                                           "usr/lib",
                                           "usr/local/lib",
                                           "lib64",
                                           "usr/lib/wsl/lib"};

// An absolute link under a root means a file under that root. The file's own name holds the
// driver's version, so after an upgrade the loader cannot take it for one that it still has.
fs::path FollowLinks(const fs::path& root, fs::path file) {
  constexpr int kMostLinks = 16;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(file, not_a_link);
    if (not_a_link) break;
    file = target.is_absolute() ? root / target.relative_path() : file.parent_path() / target;
  }
  return file;
}

std::vector<std::string> Candidates(const DriverPlaces& places) {
  if (!places.only_library.empty()) return {places.only_library};
  std::vector<std::string> files;
  for (const fs::path root : places.roots) {
    if (root.empty()) continue;
    for (const char* folder : kLibraryFolders) {
      const fs::path file = FollowLinks(root, root / folder / driver::kNvmlLibrary);
      if (std::error_code absent; fs::is_regular_file(file, absent)) files.push_back(file);
    }
  }
  files.emplace_back(driver::kNvmlLibrary);
  return files;
}

}  // namespace

std::unique_ptr<Nvml> Nvml::Open(const DriverPlaces& places) {
  std::string first_problem;
  for (const std::string& file : Candidates(places)) {
    std::string problem;
    if (void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
      std::unique_ptr<Nvml> opened(new Nvml(library));
      const nvml::nvmlReturn_t result = opened->api_.nvmlInit_v2();
      opened->initialised_ = result == nvml::NVML_SUCCESS;
      if (opened->initialised_) return opened;
      problem = WhyNotInitialised(file, result);
    } else if (const std::string error = dlerror(); file == driver::kNvmlLibrary) {
      problem = WhyNoLibrary(places.roots, places.system_root);
    } else {
      problem = "a library that can be loaded: " + error;
    }
    if (first_problem.empty()) first_problem = problem;
  }
  throw DriverMissing(first_problem);
}

Nvml::Nvml(void* library) : library_(library) { api_.Resolve(library, dlsym); }

Nvml::~Nvml() {
  if (initialised_) api_.nvmlShutdown();
  dlclose(library_);
}

}  // namespace aliquot::agent::cards
