#include <fmt/core.h>

#include <algorithm>

#include "agent/cdi/driver_files.h"

namespace aliquot::agent::cdi {
namespace {

// The driver's libraries that do not carry its version.
constexpr const char* kUnversionedLibraries[] = {"libnvidia-nvvm70.so.*", "libnvidia-api.so.*",
                                                 "libnvidia-egl-*.so.*.*"};

constexpr const char* kPrograms[] = {"nvidia-smi",
                                     "nvidia-debugdump",
                                     "nvidia-persistenced",
                                     "nvidia-cuda-mps-control",
                                     "nvidia-cuda-mps-server",
                                     "nvidia-imex",
                                     "nvidia-imex-ctl"};
constexpr const char* kProgramFolders[] = {"/usr/bin", "/bin", "/usr/local/bin", "/usr/sbin"};

constexpr const char* kFirmwareFolders[] = {"/lib/firmware/updates", "/lib/firmware",
                                            "/usr/lib/firmware", "/firmware"};

// They lead the loaders of Vulkan, EGL and OpenCL to the driver.
constexpr std::pair<const char*, const char*> kDataFiles[] = {
    {"/etc", "/vulkan/icd.d/nvidia_icd*.json"},
    {"/etc", "/vulkan/implicit_layer.d/nvidia_layers.json"},
    {"/etc", "/OpenCL/vendors/nvidia.icd"},
    {"/usr/share", "/glvnd/egl_vendor.d/*_nvidia.json"},
    {"/usr/share", "/egl/egl_external_platform.d/*_nvidia_*.json"},
    {"/usr/share", "/nvidia/nvoptix.bin"}};
constexpr const char* kDataFolders[] = {"/etc", "/usr/share", "/usr/local/share", "/share"};

constexpr const char* kSockets[] = {"/nvidia-persistenced/socket", "/nvidia-fabricmanager/socket"};

// What matches in `folder` goes to the same place under `inside`, unless an earlier find has.
void AddMatches(const Tree& tree, const std::string& folder, const std::string& pattern,
                const std::string& inside, DriverFiles& found) {
  for (const std::string& path : tree.Match(folder + pattern)) {
    if (const auto on_host = tree.OnHost(path)) {
      found.files.insert({inside + path.substr(folder.size()), {*on_host}});
    }
  }
}

void AddLibrary(const Tree& tree, const std::string& path, DriverFiles& found) {
  const auto inside = [](const std::string& file) {
    return kDebianLibraries + ("/" + BaseName(file));
  };
  const std::optional<std::string> on_host = tree.OnHost(path);
  if (!on_host) return;
  // Of two with one name the first counts: 64-bit folders come before those that may be 32-bit.
  const auto [entry, is_new] = found.files.insert({inside(*on_host), {*on_host, {}, true}});
  if (!is_new) return;
  const std::string stem = path.substr(0, path.rfind(".so"));
  for (const std::string& link : tree.Match(stem + ".so*")) {
    if (inside(link) != entry->first && tree.OnHost(link) == on_host) {
      entry->second.links.push_back(inside(link));
    }
  }
}

// The usual ones, and any other that a link to CUDA's library leads to.
std::vector<std::string> LibraryFolders(const Tree& tree) {
  std::vector<std::string> folders;
  const auto add = [&](const std::string& folder) {
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  };
  for (const std::string usual : cards::kLibraryFolders) {
    if (const auto cuda = tree.Resolve(usual + "/libcuda.so.1")) add(FolderName(*cuda));
    if (const auto folder = tree.Resolve(usual)) add(*folder);
  }
  return folders;
}

void AddLibraries(const Tree& tree, const std::string& version, DriverFiles& found) {
  std::vector<std::string> patterns = {"lib*.so." + version, "vdpau/lib*.so." + version};
  std::ranges::copy(kUnversionedLibraries, std::back_inserter(patterns));
  for (const std::string& folder : LibraryFolders(tree)) {
    for (const std::string& pattern : patterns) {
      for (const std::string& path : tree.Match(fmt::format("{}/{}", folder, pattern))) {
        AddLibrary(tree, path, found);
      }
    }
  }
  for (const char* needed : {"libcuda", "libnvidia-ml"}) {
    if (!found.files.contains(fmt::format("{}/{}.so.{}", kDebianLibraries, needed, version))) {
      throw Missing(
          fmt::format("{}.so.{} in a library folder under {} of the host. Install it, or set "
                      "--nvidia-driver-root",
                      needed, version, tree.name()));
    }
  }
}

}  // namespace

DriverFiles FindLinuxDriver(const Host& host, const std::string& version) {
  DriverFiles found;
  const Tree& tree = host.driver;
  AddLibraries(tree, version, found);
  for (const std::string program : kPrograms) {
    for (const char* folder : kProgramFolders) {
      AddMatches(tree, folder, "/" + program, "/usr/bin", found);
    }
  }
  for (const char* folder : kFirmwareFolders) {
    AddMatches(tree, folder, "/nvidia/" + version + "/gsp*.bin", "/lib/firmware", found);
  }
  for (const auto& [inside, pattern] : kDataFiles) {
    for (const char* folder : kDataFolders) AddMatches(tree, folder, pattern, inside, found);
  }
  for (const char* socket : kSockets) {
    for (const char* folder : {"/run", "/var/run"}) AddMatches(tree, folder, socket, "/run", found);
  }

  // NVIDIA's runtime would make these on demand. With CDI nothing does.
  found.nodes =
      host.RequiredNodes("/dev/nvidiactl", "Run nvidia-smi there, or set --nvidia-dev-root");
  found.nodes.merge(host.RequiredNodes("/dev/nvidia-uvm", "Run nvidia-modprobe -u -c 0 there"));
  found.nodes.merge(host.Nodes("/dev/nvidia-uvm-tools"));
  found.nodes.merge(host.Nodes("/dev/nvidia-modeset"));
  return found;
}

}  // namespace aliquot::agent::cdi
