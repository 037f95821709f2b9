// Who gets a card's memory next, and who is parked for it (docs/parking.md). No I/O.
//
// Nobody is in charge. Each process that waits for memory, and each warden, works this out from the
// same public files and does only its own part.
#pragma once

#include <array>
#include <span>

#include "core/clock.h"

namespace aliquot::parking {

enum class Whereabouts : uint32_t { kResident, kLeaving, kParked, kReturning };

// Whether a swappable tenant could be parked.
enum class Mobility {
  kMovable,
  kSlow,        // It did not come to rest in time. Another try is worth it only to keep a grant.
  kUnattended,  // Its warden is away, and may be back soon.
  kPinned,
};

// A tenant on one card.
struct Party {
  uint64_t key = 0;
  bool swappable = false;
  Whereabouts whereabouts = Whereabouts::kResident;
  Mobility mobility = Mobility::kMovable;

  uint64_t granted = 0;  // 0: no limit.
  uint64_t held = 0;     // On the card, or on its way to or from it.
  uint64_t taking = 0;   // By calls that are under way.

  uint64_t wanted = 0;
  uint64_t margin = 0;  // What must be free beyond that, and will not be taken.
  Nanos wanted_since = 0;
  bool served = false;  // It is taking what it wanted, which may already count as taken.

  Nanos last_active = 0;
  Nanos arrived_at = 0;
  Nanos min_residency = 0;
  Nanos move_time = 0;  // Of its last parking and waking together.
};

inline constexpr size_t kMaxParties = 256;

struct Scene {
  Nanos now = 0;
  uint64_t total = 0;
  uint64_t free = 0;
  uint64_t reserved = 0;  // For a tenant that is on its way back.
  std::array<Party, kMaxParties> party_storage;
  size_t party_count = 0;

  std::span<Party> parties() { return {party_storage.data(), party_count}; }
  std::span<const Party> parties() const { return {party_storage.data(), party_count}; }
  Party* Find(uint64_t key);
  bool HasSwappable() const;
};

enum class Verdict {
  kGo,
  kWait,
  kWaitForWarden,  // Only an unattended tenant has the room.
  kHopeless,       // Parking all that can be parked would not do, so nobody is.
};

struct Ruling {
  Verdict verdict = Verdict::kWait;
  uint64_t spare = 0;    // With kGo: how much more would have been allowed.
  bool borrows = false;  // It fits only in memory that is granted to others, who do not use it yet.
};

// On what `asker`, one of the scene's parties, wants.
Ruling Decide(const Scene& scene, const Party& asker);

// The tenant that should start to leave now, if any. With `clear_grants`, swappable tenants also
// leave memory that is granted to others before those ask for it.
const Party* NextToPark(const Scene& scene, bool clear_grants);

// What parking others could add to the card's free memory.
uint64_t Parkable(const Scene& scene, uint64_t except_key);

}  // namespace aliquot::parking
