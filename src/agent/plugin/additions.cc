#include "agent/plugin/additions.h"

#include <algorithm>
#include <filesystem>

#include "agent/store/store.h"
#include "identity/identity.h"
#include "tenant/environment.h"
#include "tenant/folder.h"

namespace aliquot::agent::plugin {
namespace {

using kubelet::Additions;

constexpr const char* kVisibleDevices = "NVIDIA_VISIBLE_DEVICES";
constexpr const char* kListFolder = "/var/run/nvidia-container-devices";

std::string FolderOf(const char* file) { return std::filesystem::path(file).parent_path(); }

void AddDeviceNodes(const std::vector<std::string>& nodes, const std::string& dev_root,
                    Additions& additions) {
  for (const std::filesystem::path node : nodes) {
    using Node = Additions::DeviceNode;
    // On WSL all cards have the same one.
    if (std::ranges::count(additions.devices, node.string(), &Node::container_path) != 0) continue;
    additions.devices.push_back({node, std::filesystem::path(dev_root) / node.relative_path()});
  }
}

// HAMi's, for programs that read them. Under the grant they limit nothing, so that it can grow.
void AddLimitVariables(const store::Record& record, Additions& additions) {
  std::map<std::string, std::string> copies;
  for (size_t index = 0; index < record.slices.size(); ++index) {
    copies["CUDA_DEVICE_MEMORY_LIMIT_" + std::to_string(index)] =
        std::to_string(record.slices[index].memory) + "m";
  }
  copies["CUDA_DEVICE_SM_LIMIT"] = std::to_string(record.slices.front().cores);
  if (record.policy != Policy::kBorrow) {
    copies["GPU_CORE_UTILIZATION_POLICY"] = ToString(record.policy);
  }
  if (record.priority != kDefaultPriority) {
    copies["CUDA_TASK_PRIORITY"] = std::to_string(record.priority);
  }
  additions.variables[tenant::kCopiesVariable] =
      placement::Join(copies, ",", [](const auto& copy) { return copy.first + "=" + copy.second; });
  additions.variables.merge(copies);
}

}  // namespace

std::vector<std::string> CardNames(const store::Record& record, const cards::Snapshot& cards,
                                   const Options& options) {
  // NVIDIA's runtime has no NVML on Tegra to look a UUID up.
  const bool by_index =
      options.settings.name_cards_by_index || cards.platform == cards::Platform::kTegra;
  std::vector<std::string> names;
  for (size_t position = 0; position < record.slices.size(); ++position) {
    const cards::Card& card = *cards.Find(record.slices[position].uuid);
    const bool is_card = record.devices.empty() && card.static_profile.empty();
    names.push_back(by_index && is_card ? std::to_string(card.offer.index)
                                        : record.uuid_inside(position));
  }
  return names;
}

void AddCards(const store::Record& record, const cards::Snapshot& cards, const Options& options,
              Additions& additions) {
  const settings::Settings& settings = options.settings;
  if (!settings.list_in_variable && !settings.list_as_mounts) {
    additions.variables[kVisibleDevices] = "void";  // The image may ask for all.
    return;
  }
  const std::vector<std::string> names = CardNames(record, cards, options);
  for (const std::string& name : names) {
    if (settings.list_as_mounts) {
      additions.mounts.push_back({kListFolder + ("/" + name), "/dev/null"});
    }
  }
  for (const placement::Slice& slice : record.slices) {
    const cards::Card& card = *cards.Find(slice.uuid);
    if (options.pass_device_specs) AddDeviceNodes(card.device_nodes, options.dev_root, additions);
  }
  additions.variables[kVisibleDevices] =
      settings.list_as_mounts ? kListFolder : placement::Join(names, ",");
  if (options.pass_device_specs) AddDeviceNodes(cards.control_nodes, options.dev_root, additions);
  if (options.gds) additions.variables["NVIDIA_GDS"] = "enabled";
  if (options.mofed) additions.variables["NVIDIA_MOFED"] = "enabled";
  if (options.gdrcopy) additions.variables["NVIDIA_GDRCOPY"] = "enabled";
}

void AddCdiDevices(const store::Record& record, const std::vector<std::string>& names,
                   const Options& options, Additions& additions) {
  if (options.settings.list_as_cdi_devices) additions.cdi_devices = names;
  if (options.settings.list_in_cdi_annotation) {
    const std::string key = options.cdi_annotation_prefix + "nvidia-device-plugin_" + record.uid;
    additions.annotations[key] = placement::Join(names, ",");
  }
}

cdi::Offer CdiOfferOf(const cards::Snapshot& cards, const std::vector<store::Record>& records) {
  cdi::Offer offer = cdi::OfferOf(cards);
  for (const store::Record& record : records) {
    for (size_t position = 0; position < record.devices.size(); ++position) {
      const cards::Card* card = cards.Find(record.slices[position].uuid);
      if (card != nullptr) cdi::AddMigDevice(*card, record.devices[position], offer);
    }
  }
  return offer;
}

void AddLimits(const store::Record& record, const store::Library& library, const Options& options,
               Additions& additions) {
  const tenant::Folder outside(Path(record.runtime_dir), record.tenant_name().view());
  const tenant::Folder inside(Path(store::kRuntimeInside), record.tenant_name().view());
  const std::string home = outside.home_of_pod().c_str();
  const std::string home_inside = FolderOf(tenant::kFixedGrantPath);
  additions.mounts.insert(additions.mounts.end(),
                          {{store::kLibraryInside, record.library},
                           {"/etc/ld.so.preload", library.preload_file()},
                           {home_inside, home},
                           {home_inside + "/ledger", home + "/ledger", false},
                           {store::kRuntimeInside, record.runtime_dir},
                           {inside.board().c_str(), outside.board().c_str(), false}});
  if (record.broker) {
    additions.mounts.push_back({FolderOf(identity::kBrokerSocket), options.broker_dir});
  }

  AddLimitVariables(record, additions);
  auto& variables = additions.variables;
  variables["CUDA_DEVICE_MEMORY_SHARED_CACHE"] = home_inside + "/ledger";
  if (options.settings.memory_scaling > 1) variables["CUDA_OVERSUBSCRIBE"] = "true";
  if (const auto level = options.settings.library_log_level) {
    variables["LIBCUDA_LOG_LEVEL"] = std::to_string(*level);
  }
}

void AddSimulator(const cards::Injection& injection, Additions& additions) {
  for (const cards::Injection::Mount& mount : injection.mounts) {
    additions.mounts.push_back({mount.container_path, mount.host_path, mount.read_only});
  }
  additions.variables.insert(injection.variables.begin(), injection.variables.end());
}

}  // namespace aliquot::agent::plugin
