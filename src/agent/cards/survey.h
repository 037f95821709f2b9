// One look at the driver, as plain data. Nothing here decides anything.
#pragma once

#include <map>
#include <optional>

#include "agent/cards/mig.h"
#include "agent/cards/nvml.h"
#include "agent/cards/snapshot.h"

namespace aliquot::agent::cards {

// What one card says about its connections.
struct Wiring {
  std::map<std::string, nvml::nvmlGpuTopologyLevel_t> pci_paths;  // By the other card's UUID.
  std::map<std::string, int> nvlinks;                             // By the far end's PCI address.
  int switch_links = 0;
};

struct SeenCard {
  int index = 0;
  std::string silence;  // Why it does not answer. All that follows may then be missing.
  std::string uuid;
  std::string name;
  std::optional<uint64_t> memory_bytes;
  bool memory_is_hosts = false;  // Then the administrator may say how much of it is offered.
  std::optional<int> numa_node;
  std::string pci_address;
  std::vector<std::string> device_nodes;
  bool can_mig = false;
  bool mig = false;
  bool switch_pending = false;  // Its next reset changes `mig`.
  MigLayout layout;             // From ReadLayouts.
  bool remap_failed = false;    // A card in MIG mode does not tell.
  std::map<unsigned, uint64_t> process_bytes;
};

struct Survey {
  Platform platform = Platform::kLinux;
  std::string driver_version;
  std::vector<SeenCard> cards;
  std::vector<std::string> control_nodes;
  std::map<std::string, Wiring> wiring;  // By UUID.
};

// All but the wiring and the layouts. Throws DriverMissing if the driver has failed, or has no
// cards.
Survey TakeSurvey(const driver::NvmlApi& api, const DriverPlaces& places);

// Adds them to the cards that are in MIG mode. One whose layout cannot be read falls silent.
void ReadLayouts(const Nvml& nvml, std::vector<SeenCard>& cards);

// It takes some hundred calls on a large machine.
std::map<std::string, Wiring> ReadWiring(const driver::NvmlApi& api,
                                         const std::vector<SeenCard>& cards);

// Null if the card does not answer.
nvml::nvmlDevice_t HandleOf(const driver::NvmlApi& api, const std::string& uuid);

}  // namespace aliquot::agent::cards
