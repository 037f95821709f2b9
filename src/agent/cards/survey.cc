#include "agent/cards/survey.h"

#include <unistd.h>

#include <bit>

#include "agent/cards/diagnosis.h"
#include "agent/cards/meter.h"
#include "agent/cards/mig_card.h"
#include "core/text.h"
#include "driver/find_card.h"
#include "placement/inventory.h"

namespace aliquot::agent::cards {
namespace {

using namespace nvml;
using driver::NvmlApi;

constexpr const char* kControlNodes[] = {"/dev/nvidiactl", "/dev/nvidia-uvm",
                                         "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset"};
constexpr const char* kWslNode = "/dev/dxg";

// The GPU Operator makes the nodes under the driver's root.
bool NodeExists(const std::string& node, const DriverPlaces& places) {
  const auto is_under = [&](const std::string& root) {
    return access((root + node).c_str(), F_OK) == 0;
  };
  return is_under(places.system_root) || std::ranges::any_of(places.roots, is_under);
}

// There all cards are reached through one node of Microsoft's, and NVIDIA's driver makes none.
bool IsWsl(const DriverPlaces& places) {
  return places.only_library.empty() && NodeExists(kWslNode, places) &&
         !NodeExists(kControlNodes[0], places);
}

// As sysfs spells it. NVML's own text has a longer domain, and capitals.
std::string AddressOf(const nvmlPciInfo_t& pci) {
  return Text<32>::Format("%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device).c_str();
}

std::optional<int> NumaNodeOf(const NvmlApi& api, nvmlDevice_t device, const std::string& address,
                              const DriverPlaces& places) {
  if (places.only_library.empty() && !address.empty()) {
    const std::string file = places.system_root + "/sys/bus/pci/devices/" + address + "/numa_node";
    if (const auto node = ParseInteger(FirstLine(file))) {
      return *node >= 0 ? std::optional(static_cast<int>(*node)) : std::nullopt;
    }
  }
  unsigned long nodes = 0;
  const bool known =
      api.nvmlDeviceGetMemoryAffinity(device, 1, &nodes, kNumaNodeScope) == NVML_SUCCESS;
  return known && std::has_single_bit(nodes) ? std::optional(std::countr_zero(nodes))
                                             : std::nullopt;
}

// The answers without which a card cannot be offered.
nvmlReturn_t ReadEssentials(const NvmlApi& api, nvmlDevice_t device, SeenCard& card) {
  char text[kUuidBufferSize] = {};
  if (const nvmlReturn_t result = api.nvmlDeviceGetUUID(device, text, sizeof text)) return result;
  card.uuid = text;
  if (const nvmlReturn_t result = api.nvmlDeviceGetName(device, text, sizeof text)) return result;
  card.name = text;
  nvmlMemory_t memory = {};
  const nvmlReturn_t result = api.nvmlDeviceGetMemoryInfo(device, &memory);
  if (result == NVML_SUCCESS && memory.total != 0) card.memory_bytes = memory.total;
  return result == NVML_ERROR_NOT_SUPPORTED ? NVML_SUCCESS : result;
}

void ReadPlace(const NvmlApi& api, nvmlDevice_t device, const DriverPlaces& places,
               SeenCard& card) {
  if (nvmlPciInfo_t pci = {}; api.nvmlDeviceGetPciInfo_v3(device, &pci) == NVML_SUCCESS) {
    card.pci_address = AddressOf(pci);
  }
  card.numa_node = NumaNodeOf(api, device, card.pci_address, places);
  if (!places.only_library.empty()) return;
  if (IsWsl(places)) {
    card.device_nodes = {kWslNode};
  } else if (unsigned minor = 0; api.nvmlDeviceGetMinorNumber(device, &minor) == NVML_SUCCESS) {
    card.device_nodes = {"/dev/nvidia" + std::to_string(minor)};
  }
}

SeenCard SeeCard(const NvmlApi& api, unsigned index, const DriverPlaces& places) {
  SeenCard card;
  card.index = static_cast<int>(index);
  nvmlDevice_t device = nullptr;
  nvmlReturn_t result = api.nvmlDeviceGetHandleByIndex_v2(index, &device);
  if (result == NVML_SUCCESS) result = ReadEssentials(api, device, card);
  if (result != NVML_SUCCESS) {
    card.silence = Describe(result);
    return card;
  }
  ReadPlace(api, device, places, card);
  unsigned mig = 0;
  unsigned next_mig = 0;
  card.can_mig = api.nvmlDeviceGetMigMode(device, &mig, &next_mig) == NVML_SUCCESS;
  card.mig = card.can_mig && mig != 0;
  card.switch_pending = card.can_mig && next_mig != mig;
  unsigned unused = 0;
  unsigned failed = 0;
  result = api.nvmlDeviceGetRemappedRows(device, &unused, &unused, &unused, &failed);
  card.remap_failed = result == NVML_SUCCESS && failed != 0;
  card.process_bytes = ProcessBytes(api, device);
  return card;
}

void ReadNvLinks(const NvmlApi& api, nvmlDevice_t device, Wiring& wiring) {
  for (unsigned link = 0; link < kMaxNvLinks; ++link) {
    nvmlEnableState_t state = NVML_FEATURE_DISABLED;
    if (api.nvmlDeviceGetNvLinkState(device, link, &state) != NVML_SUCCESS) continue;
    if (state != NVML_FEATURE_ENABLED) continue;
    nvmlIntNvLinkDeviceType_t type = NVML_NVLINK_DEVICE_TYPE_GPU;
    nvmlPciInfo_t far_end = {};
    if (api.nvmlDeviceGetNvLinkRemoteDeviceType(device, link, &type) == NVML_SUCCESS &&
        type == NVML_NVLINK_DEVICE_TYPE_SWITCH) {
      ++wiring.switch_links;
    } else if (api.nvmlDeviceGetNvLinkRemotePciInfo_v2(device, link, &far_end) == NVML_SUCCESS) {
      ++wiring.nvlinks[AddressOf(far_end)];
    }
  }
}

}  // namespace

Survey TakeSurvey(const NvmlApi& api, const DriverPlaces& places) {
  unsigned count = 0;
  if (const nvmlReturn_t result = api.nvmlDeviceGetCount_v2(&count)) {
    throw DriverMissing("a driver that can count its cards: " + Describe(result));
  }
  if (count == 0) throw DriverMissing("an NVIDIA card: the driver is loaded, but shows none");

  Survey survey;
  if (IsWsl(places)) survey.platform = Platform::kWsl;
  char version[kUuidBufferSize] = {};
  if (api.nvmlSystemGetDriverVersion(version, sizeof version) == NVML_SUCCESS) {
    survey.driver_version = version;
  }
  for (unsigned index = 0; index < std::min<size_t>(count, placement::kMaxCardsPerNode); ++index) {
    survey.cards.push_back(SeeCard(api, index, places));
  }
  for (const char* node : kControlNodes) {
    if (places.only_library.empty() && NodeExists(node, places)) {
      survey.control_nodes.emplace_back(node);
    }
  }
  return survey;
}

void ReadLayouts(const Nvml& nvml, std::vector<SeenCard>& cards) {
  for (SeenCard& card : cards) {
    try {
      if (card.mig) card.layout = MigCard(nvml, card.uuid).Read();
    } catch (const std::runtime_error& error) {
      card.silence = error.what();
    }
  }
}

std::map<std::string, Wiring> ReadWiring(const NvmlApi& api, const std::vector<SeenCard>& cards) {
  std::map<std::string, nvmlDevice_t> devices;
  for (const SeenCard& card : cards) {
    if (nvmlDevice_t device = HandleOf(api, card.uuid)) devices[card.uuid] = device;
  }
  std::map<std::string, Wiring> all;
  for (const auto& [uuid, device] : devices) {
    Wiring& wiring = all[uuid];
    ReadNvLinks(api, device, wiring);
    for (const auto& [other_uuid, other] : devices) {
      nvmlGpuTopologyLevel_t path = NVML_TOPOLOGY_SYSTEM;
      if (other != device &&
          api.nvmlDeviceGetTopologyCommonAncestor(device, other, &path) == NVML_SUCCESS) {
        wiring.pci_paths[other_uuid] = path;
      }
    }
  }
  return all;
}

nvmlDevice_t HandleOf(const NvmlApi& api, const std::string& uuid) {
  nvmlDevice_t device = nullptr;
  return driver::FindCard(api, uuid.c_str(), device) == NVML_SUCCESS ? device : nullptr;
}

}  // namespace aliquot::agent::cards
