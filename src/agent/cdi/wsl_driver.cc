#include "agent/cdi/driver_files.h"

namespace aliquot::agent::cdi {

// WSL's libraries only load the real ones, from the folder of Windows's driver store that the
// kernel names to them. Earlier drivers leave their folders behind, so all of NVIDIA's are shown.
DriverFiles FindWslDriver(const Host& host) {
  const Tree& tree = host.whole;
  DriverFiles found;
  for (const std::string& library : tree.Match("/usr/lib/wsl/drivers/*/libcuda.so.1.1")) {
    const std::string store = FolderName(library);
    if (const auto on_host = tree.OnHost(store)) found.files[store] = {*on_host};
  }
  if (found.files.empty()) {
    throw Missing("libcuda.so.1.1 in /usr/lib/wsl/drivers. Install NVIDIA's driver in Windows");
  }
  for (const std::string& path : tree.Match("/usr/lib/wsl/lib/*")) {
    const std::optional<std::string> on_host = tree.OnHost(path);
    if (!on_host) continue;
    found.files[path] = {*on_host, {}, IsLibraryName(BaseName(path))};
    if (BaseName(path) == "nvidia-smi") found.files["/usr/bin/nvidia-smi"] = {*on_host};
  }
  for (const std::string needed :
       {"/usr/lib/wsl/lib/libcuda.so.1", "/usr/lib/wsl/lib/libdxcore.so"}) {
    if (!found.files.contains(needed)) throw Missing(needed + ". Update WSL, and restart it");
  }
  return found;
}

}  // namespace aliquot::agent::cdi
