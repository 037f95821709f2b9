#include "agent/cdi/host.h"

#include <filesystem>

namespace aliquot::agent::cdi {
namespace {

Tree TreeAt(const std::string& folder, const Options& options) {
  const std::string& inside = options.driver_root_inside;
  std::error_code absent;
  if (folder == options.driver_root && std::filesystem::is_directory(inside, absent)) {
    return {folder, inside};
  }
  const cards::Root host(options.host_root_inside);
  return {folder, host.Outside(host.Resolve(folder).value_or(folder))};
}

}  // namespace

std::optional<std::string> Tree::OnHost(const std::string& path) const {
  const std::optional<std::string> resolved = Resolve(path);
  if (!resolved) return std::nullopt;
  return name_ == "/" ? *resolved : name_ + *resolved;
}

Host::Host(const Options& options)
    : whole(TreeAt("/", options)),
      driver(TreeAt(options.driver_root, options)),
      dev(TreeAt(options.dev_root, options)) {}

Paths Host::Nodes(const std::string& pattern) const {
  Paths nodes;
  for (const Tree* tree : {&dev, &whole}) {
    for (const std::string& node : tree->Match(pattern)) {
      const std::optional<std::string> on_host = tree->OnHost(node);
      std::error_code gone;
      if (on_host && !std::filesystem::is_directory(tree->Outside(node), gone)) {
        nodes.emplace(node, *on_host);
      }
    }
  }
  return nodes;
}

Paths Host::RequiredNodes(const std::string& pattern, const std::string& advice) const {
  Paths nodes = Nodes(pattern);
  if (!nodes.empty()) return nodes;
  const std::string place = dev.name() == "/" ? "" : " or under " + dev.name();
  throw Missing("the device node " + pattern + " on the host" + place + ". " + advice);
}

}  // namespace aliquot::agent::cdi
