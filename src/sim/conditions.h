// What the file ALIQUOT_SIM_CONDITIONS says of the machine: its wiring, and what is wrong with it.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>

#include "driver/nvml_types.h"
#include "sim/settings.h"

namespace aliquot::sim {

// Stands for a card at the far end of an NVLink.
inline constexpr unsigned kNvSwitch = kMaxCards;

enum class Query : uint8_t { kMemory, kReservedMemory, kPci, kMinor, kTopology, kEvents, kVideo };

struct CardConditions {
  nvml::nvmlReturn_t failure = nvml::NVML_SUCCESS;  // Of every call that needs the card.
  bool spoils_events = false;
  bool mig = false;
  bool mig_pending = false;
  bool no_reset = false;
  bool remap_failed = false;
  std::set<Query> unsupported;
  std::optional<unsigned> numa_node;
  std::map<unsigned, nvml::nvmlGpuTopologyLevel_t> pci_paths;
  std::vector<unsigned> nvlinks;  // The far end of each.
  unsigned encoder_percent = 0;
  unsigned decoder_percent = 0;

  nvml::nvmlGpuTopologyLevel_t PathTo(unsigned card) const;
};

struct Xid {
  unsigned card = 0;
  unsigned number = 0;

  bool operator==(const Xid&) const = default;
};

struct Conditions {
  bool no_driver = false;
  bool mismatch = false;
  bool hang = false;
  std::array<CardConditions, kMaxCards> cards;
  std::vector<Xid> xids;

  // Passes over each line that is wrong, and gives `complain` "LINE: problem" for it.
  static Conditions Parse(std::string_view text, unsigned card_count,
                          const std::function<void(const std::string&)>& complain);
};

}  // namespace aliquot::sim
