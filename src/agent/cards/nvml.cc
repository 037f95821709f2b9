#include "agent/cards/nvml.h"

#include <dlfcn.h>

#include <algorithm>

#include "agent/cards/diagnosis.h"
#include "agent/cards/root.h"

namespace aliquot::agent::cards {

// A file's own name holds the driver's version, so after an upgrade the loader cannot take it for
// one that it still has.
std::vector<std::string> LibraryFiles(const std::vector<std::string>& roots, const char* name) {
  std::vector<std::string> files;
  for (const std::string& folder : roots) {
    if (folder.empty()) continue;
    const Root root(folder);
    for (const std::string libraries : kLibraryFolders) {
      const std::optional<std::string> file = root.Resolve(libraries + "/" + name);
      if (file && std::ranges::count(files, root.Outside(*file)) == 0) {
        files.push_back(root.Outside(*file));
      }
    }
  }
  files.emplace_back(name);
  return files;
}

std::unique_ptr<Nvml> Nvml::Open(const DriverPlaces& places) {
  std::string first_problem;
  const std::vector<std::string> files = places.only_library.empty()
                                             ? LibraryFiles(places.roots, driver::kNvmlLibrary)
                                             : std::vector{places.only_library};
  for (const std::string& file : files) {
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

Nvml::Nvml(void* library) : library_(library) {
  api_.Resolve(library, dlsym);
  mig_.Resolve(library, dlsym);
}

Nvml::~Nvml() {
  if (initialised_) api_.nvmlShutdown();
  dlclose(library_);
}

}  // namespace aliquot::agent::cards
