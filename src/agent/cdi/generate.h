// Makes specs from what the host has now. It writes nothing.
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/cdi/host.h"

namespace aliquot::agent::cdi {

// A card, or a part of one.
struct Device {
  std::string name;
  std::vector<std::string> nodes;  // As "/dev/nvidia0". On Tegra the platform's lists give them.
  bool required = true;            // If not, it is left out while one of its nodes is missing.
  std::optional<cards::MigDevice> mig = {};  // Its nodes are then its card's.

  bool operator==(const Device&) const = default;
};

struct Offer {
  cards::Platform platform = cards::Platform::kLinux;
  std::string driver_version;
  std::vector<Device> devices;

  bool operator==(const Offer&) const = default;
};

// Each card under its UUID and under its index. A container that restarts asks for the name that it
// was first given, whichever the agent hands out by then.
Offer OfferOf(const cards::Snapshot& cards);

// Under its UUID. OfferOf has added the static ones.
void AddMigDevice(const cards::Card& card, const cards::MigDevice& device, Offer& offer);

// The kind VENDOR/gpu. Throws Missing.
Spec GpuSpec(const Offer& offer, const Options& options);

// What containers may get beside their cards: the kind VENDOR/NAME, with the one device "all".
struct Extra {
  const char* name;
  bool Options::*enabled;
  std::vector<std::string> nodes;  // Patterns. The first must match.
  std::vector<std::string> files;
};

const std::vector<Extra>& Extras();

// Throws Missing.
Spec ExtraSpec(const Extra& extra, const Options& options);

}  // namespace aliquot::agent::cdi
