// Who uses how much of each card, worked out from two looks at the machine. No I/O.
#pragma once

#include "census/census.h"
#include "census/totals.h"
#include "identity/identity.h"

namespace aliquot::census {

// A process that NVML lists on a card.
struct ListedProcess {
  uint32_t pid = 0;
  std::optional<uint64_t> bytes;
  std::optional<ProcessFacts> facts;
};

struct SeenCard {
  Uuid uuid;
  unsigned index = 0;
  std::string name;
  uint64_t total_bytes = 0;
  uint64_t used_bytes = 0;
  std::vector<ListedProcess> processes;
};

// By tenant::MemoryKind.
inline constexpr std::array<const char*, tenant::kMemoryKinds> kKindNames = {
    "buffers", "managed", "pools", "modules", "contexts"};

struct Use {
  std::array<uint64_t, tenant::kMemoryKinds> held = {};
  Nanos last_active = 0;  // 0 until the first launch.

  // Percent of the time between the two looks.
  double compute = 0;
  double borrowed = 0;
  double waiting = 0;  // Of several processes, that of the one which waited longest.

  // Of the processes that still live: since they began, and between the two looks.
  Totals totals;
  Totals gained;

  uint64_t memory() const;
};

struct ProcessUse {
  uint32_t pid = 0;
  uint32_t driver_pid = 0;
  identity::Tier tier = identity::Tier::kUnknown;
  Use use;
};

// One tenant on one card.
struct SliceUse {
  CardGrant grant;
  std::optional<unsigned> card_index;  // Empty if NVML does not show the card.
  Use use;
  std::vector<ProcessUse> processes;
};

struct ParkingUse {
  bool parked = false;
  bool attended = false;  // It has a warden.
  std::string obstacle;   // See ParkingObstacle.

  // Since that warden started.
  uint64_t parkings = 0;
  uint64_t wakings = 0;
  double parking_seconds = 0;
  double waking_seconds = 0;

  bool pinned() const { return !parked && !obstacle.empty(); }
};

struct TenantUse {
  std::string name;
  std::string label;
  std::optional<tenant::PodTag> pod;
  uid_t owner = 0;
  Policy policy = Policy::kForce;
  int priority = kDefaultPriority;
  RunState state = RunState::kRunning;  // A tenant is as paused as any that it is nested in.
  std::string within;
  size_t depth = 0;  // How many tenants it is nested in.
  bool from_environment = false;
  std::string damage;
  std::optional<ParkingUse> parking;  // If it is swappable, or nested in one that is.
  std::vector<SliceUse> slices;

  // The name of `state`, or "parked" or "damaged".
  const char* StateName() const;
};

struct CardUse {
  SeenCard card;  // With only the processes that belong to no tenant.

  // The outermost tenant of each of the others, by the PID that NVML lists.
  std::map<uint32_t, std::string> members = {};

  // Without nested tenants, which are part of their outer one, or the memory of swapped ones. A
  // pod's init container runs before the others, so only what it has beyond them counts.
  uint64_t memory_granted = 0;
  int compute_granted = 0;
  double compute = 0;
};

struct Usage {
  Nanos interval = 0;
  std::vector<CardUse> cards;
  std::vector<TenantUse> tenants;  // By label, each followed by those nested in it.
  std::string card_problem;        // Why cards are missing.
};

// `cards` should be read between the two censuses, so that a process which starts or ends
// meanwhile is not taken for one of no tenant. An init container is left out unless it uses a card.
Usage MeasureUsage(const Census& before, std::vector<SeenCard> cards, const Census& after,
                   uint64_t own_pid_namespace);

// The part of that which tells the tenants' processes on a card from the others.
CardUse SortOutProcesses(SeenCard card, const Census& before, const Census& after,
                         uint64_t own_pid_namespace);

}  // namespace aliquot::census
