#include "agent/cdi/generate.h"

#include <set>

#include "agent/cdi/driver_files.h"
#include "agent/cdi/mig_capabilities.h"

namespace aliquot::agent::cdi {
namespace {

DriverFiles FindDriver(const Offer& offer, const Host& host) {
  if (offer.platform == cards::Platform::kWsl) return FindWslDriver(host);
  if (offer.platform == cards::Platform::kTegra) return FindTegraDriver(host);
  return FindLinuxDriver(host, offer.driver_version);
}

void AddHook(const std::string& program, const char* command, const char* flag,
             const std::set<std::string>& values, Edits& edits) {
  if (values.empty()) return;
  Hook hook = {program, {BaseName(program)}};
  if (BaseName(program) == "nvidia-ctk") hook.arguments.emplace_back("hook");
  hook.arguments.emplace_back(command);
  for (const std::string& value : values)
    hook.arguments.insert(hook.arguments.end(), {flag, value});
  edits.hooks.push_back(std::move(hook));
}

// Each file is mounted once. The hooks make its links, and put it in the loader's cache.
void ShowWithHooks(const DriverFiles& driver, const std::string& program, Edits& edits) {
  std::set<std::string> links;
  std::set<std::string> folders;
  for (const auto& [path, file] : driver.files) {
    edits.mounts[path] = file.on_host;
    if (file.for_loader) folders.insert(FolderName(path));
    for (const std::string& link : file.links) {
      std::string target = FolderName(link) == FolderName(path) ? BaseName(path) : path;
      links.insert(target.append("::").append(link));
    }
  }
  AddHook(program, "create-symlinks", "--link", links, edits);
  AddHook(program, "update-ldcache", "--folder", folders, edits);
}

// Each file is mounted under all its names, and a library also where loaders look without a cache.
void ShowWithMounts(const DriverFiles& driver, Edits& edits) {
  for (const auto& [path, file] : driver.files) {
    std::vector<std::string> names = file.links;
    names.push_back(path);
    for (const std::string& name : names) {
      edits.mounts[name] = file.on_host;
      if (!file.for_loader) continue;
      for (const char* folder : {kDebianLibraries, "/usr/lib64"}) {
        edits.mounts.emplace(folder + ("/" + BaseName(name)), file.on_host);
      }
    }
  }
}

Paths NodesOf(const Device& device, const Host& host) {
  if (device.nodes.empty()) throw Missing("a device node of " + device.name + ": NVML names none");
  Paths nodes;
  for (const std::string& node : device.nodes) {
    nodes.merge(host.RequiredNodes(node, "Run nvidia-smi there, or set --nvidia-dev-root"));
  }
  return nodes;
}

}  // namespace

Offer OfferOf(const cards::Snapshot& cards) {
  Offer offer = {cards.platform, cards.driver_version, {}};
  // A card that the driver has lost keeps its last index and node, which another may have by now.
  std::set<std::vector<std::string>> taken;
  for (const bool healthy : {true, false}) {
    for (const cards::Card& card : cards.cards) {
      if (card.offer.healthy != healthy || !card.static_profile.empty()) continue;
      const bool is_first = taken.insert(card.device_nodes).second;
      if (!healthy && !is_first && cards.platform == cards::Platform::kLinux) continue;
      offer.devices.push_back({card.offer.uuid, card.device_nodes, healthy});
      offer.devices.push_back({std::to_string(card.offer.index), card.device_nodes, healthy});
    }
  }
  for (const cards::Card& card : cards.split_cards) {
    if (!card.static_instances) continue;
    for (const cards::GpuInstance& instance : *card.static_instances) {
      for (const cards::MigDevice& device : instance.devices) AddMigDevice(card, device, offer);
    }
  }
  return offer;
}

void AddMigDevice(const cards::Card& card, const cards::MigDevice& device, Offer& offer) {
  offer.devices.push_back({device.uuid, card.device_nodes, card.offer.healthy, device});
}

Spec GpuSpec(const Offer& offer, const Options& options) {
  const Host host(options);
  const DriverFiles driver = FindDriver(offer, host);
  Spec spec = {options.vendor + "/gpu", {}, {}, driver.warnings};
  // Or NVIDIA's runtime would add the cards that the image asks for.
  spec.common.variables = {"NVIDIA_VISIBLE_DEVICES=void"};
  if (options.hook.empty()) {
    ShowWithMounts(driver, spec.common);
  } else if (host.whole.Resolve(options.hook)) {
    ShowWithHooks(driver, options.hook, spec.common);
  } else {
    throw Missing("the hook " + options.hook +
                  " on the host. Install NVIDIA's container toolkit, or set "
                  "--nvidia-cdi-hook-path to its place or to none");
  }

  const bool tegra = offer.platform == cards::Platform::kTegra;
  if (!tegra) spec.common.nodes = driver.nodes;
  for (const Device& device : offer.devices) {
    try {
      Edits edits = {.nodes = tegra ? driver.nodes : NodesOf(device, host)};
      if (device.mig) edits.made_nodes = MigCapabilities(device.nodes.front(), *device.mig, host);
      spec.devices.emplace(device.name, std::move(edits));
    } catch (const Missing&) {
      if (device.required) throw;
    }
  }
  if (spec.devices.empty()) throw Missing("a card that has a device node");
  return spec;
}

const std::vector<Extra>& Extras() {
  static const std::vector<Extra> extras = {
      {"gds", &Options::gds, {"/dev/nvidia-fs*"}, {"/run/udev", "/etc/cufile.json"}},
      {"mofed", &Options::mofed, {"/dev/infiniband/uverbs*", "/dev/infiniband/rdma_cm"}, {}},
      {"gdrcopy", &Options::gdrcopy, {"/dev/gdrdrv"}, {}}};
  return extras;
}

Spec ExtraSpec(const Extra& extra, const Options& options) {
  const Host host(options);
  Edits all = {.nodes = host.RequiredNodes(extra.nodes.front(), "Load its kernel module")};
  for (const std::string& pattern : extra.nodes) all.nodes.merge(host.Nodes(pattern));
  for (const std::string& file : extra.files) {
    for (const Tree* tree : {&host.driver, &host.whole}) {
      if (const auto on_host = tree->OnHost(file)) all.mounts.emplace(file, *on_host);
    }
  }
  return {options.vendor + "/" + extra.name, {{"all", all}}, {}};
}

}  // namespace aliquot::agent::cdi
