#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "agent/cdi/driver_files.h"
#include "placement/words.h"

namespace aliquot::agent::cdi {
namespace {

// NVIDIA's board support package lists what a container needs, as lines of "TYPE, PATH".
constexpr const char* kListFolder = "/etc/nvidia-container-runtime/host-files-for-container.d";
constexpr const char* kLists[] = {"devices.csv", "drivers.csv", "l4t.csv"};

struct Listed {
  std::vector<std::string> nodes;
  std::vector<std::string> files = {"/etc/nv_tegra_release"};
  std::vector<std::string> links;
  std::vector<std::string> warnings;
};

void ReadList(const Tree& tree, const std::string& list, Listed& listed) {
  const std::optional<std::string> path = tree.Resolve(list);
  if (!path || !std::filesystem::is_regular_file(tree.Outside(*path))) return;
  std::ifstream file(tree.Outside(*path));
  int number = 0;
  for (std::string whole; std::getline(file, whole);) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (++number == 1 && whole.starts_with(kByteOrderMark)) whole.erase(0, kByteOrderMark.size());
    const std::string_view line = placement::Trim(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t comma = line.find(',');
    const std::string_view type = placement::Trim(line.substr(0, comma));
    const std::string_view entry = placement::Trim(line.substr(comma + 1));
    std::vector<std::string>* entries = type == "dev"                    ? &listed.nodes
                                        : type == "lib" || type == "dir" ? &listed.files
                                        : type == "sym"                  ? &listed.links
                                                                         : nullptr;
    if (entries == nullptr || !entry.starts_with('/')) {
      listed.warnings.push_back(fmt::format(
          "{}:{}: {} is ignored: it must be dev, dir, lib or sym, a comma and an absolute path",
          list, number, placement::Quoted(line)));
    } else {
      entries->emplace_back(entry);
    }
  }
}

void AddListed(const Tree& tree, const std::string& pattern, bool is_link, DriverFiles& found) {
  for (const std::string& path : tree.Match(pattern)) {
    const std::optional<std::string> on_host = tree.OnHost(path);
    if (!on_host || found.files.contains(path)) continue;
    const auto target = std::ranges::find_if(
        found.files, [&](const auto& entry) { return entry.second.on_host == *on_host; });
    if (!is_link || target == found.files.end()) {
      found.files[path] = {*on_host, {}, IsLibraryName(BaseName(path))};
    } else if (std::ranges::count(target->second.links, path) == 0) {
      target->second.links.push_back(path);
    }
  }
}

}  // namespace

// The lists serve several boards, so what this one lacks is left out.
DriverFiles FindTegraDriver(const Host& host) {
  Listed listed;
  for (const char* list : kLists) {
    ReadList(host.driver, fmt::format("{}/{}", kListFolder, list), listed);
  }
  DriverFiles found;
  found.warnings = listed.warnings;
  for (const std::string& node : listed.nodes) found.nodes.merge(host.Nodes(node));
  for (const std::string& file : listed.files) AddListed(host.driver, file, false, found);
  for (const std::string& link : listed.links) AddListed(host.driver, link, true, found);

  const bool has_cuda = std::ranges::any_of(found.files, [](const auto& entry) {
    return BaseName(entry.first).starts_with("libcuda.so");
  });
  if (!has_cuda || found.nodes.empty()) {
    throw Missing(fmt::format("a list in {} that leads to {}. Install JetPack's container support",
                              kListFolder, has_cuda ? "a device node" : "libcuda.so"));
  }
  return found;
}

}  // namespace aliquot::agent::cdi
