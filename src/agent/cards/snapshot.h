// What is known of the node's cards at one moment.
#pragma once

#include <optional>

#include "agent/cards/mig.h"

namespace aliquot::agent::cards {

enum class Platform : uint8_t { kLinux, kWsl, kTegra };

struct Card {
  // As it is registered: uuid, index, type, numa, healthy, and the capacity after scaling.
  placement::Card offer;

  int64_t memory_mib = 0;                 // The card's total, before scaling.
  std::optional<int> numa_node;           // Unknown on many machines. offer.numa is then 0.
  std::vector<std::string> device_nodes;  // As "/dev/nvidia0". Simulated cards have none.
  std::string pci_address;                // As "0000:3b:00.0", or empty.
  std::string fault;                      // Why it is not healthy.
  int64_t unmanaged_mib = 0;              // Held by processes of no tenant. Rounded and damped.

  std::optional<bool> switch_mig_to;  // While it is not in the mode that was chosen for it.
  std::optional<std::vector<GpuInstance>> static_instances;  // If the administrator has split it.
  std::string static_profile;  // If this is no card, but a MIG device of such a card.

  bool operator==(const Card&) const = default;
};

// Segments of MIG cards that are not to be offered, by UUID.
using Withheld = std::map<std::string, placement::Segments>;

struct Snapshot {
  // Empty while the driver is in use, else what is missing or why the driver was let go. Cards
  // that were known before are then still listed, as unhealthy.
  std::string waiting_for = "the first look at the driver";
  bool starting = true;  // The driver has not been tried yet, so waiting is no news.

  Platform platform = Platform::kLinux;
  std::string driver_version;
  std::vector<Card> cards;                    // By index. Hidden and skipped ones are left out.
  std::vector<std::string> skipped;           // A line for each card that cannot be offered.
  std::vector<std::string> control_nodes;     // Those of /dev/nvidiactl and the like that exist.
  placement::Links links;                     // Empty unless link scores are on.
  std::vector<std::string> asymmetric_links;  // A line for each such pair.
  std::vector<std::string> pending_switches;  // Of MIG mode, which the agent does not want.

  // Cards with static_instances are not in `cards`. Their devices are, under the single strategy.
  std::vector<Card> split_cards;
  std::vector<Card> mixed_devices;

  bool ready() const { return waiting_for.empty(); }

  std::vector<Card> PhysicalCards() const {
    std::vector<Card> all = split_cards;
    std::ranges::copy_if(cards, std::back_inserter(all),
                         [](const Card& card) { return card.static_profile.empty(); });
    return all;
  }

  const Card* Find(std::string_view uuid) const {
    for (const Card& card : cards) {
      if (card.offer.uuid == uuid) return &card;
    }
    return nullptr;
  }

  bool operator==(const Snapshot&) const = default;
};

}  // namespace aliquot::agent::cards
