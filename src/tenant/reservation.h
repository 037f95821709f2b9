// Room on a card that is kept free for a moment, while a swapped tenant is brought back.
#pragma once

#include "core/uuid.h"
#include "tenant/liveness.h"

namespace aliquot::tenant {

// An allocation that began before a reservation was placed has landed by then.
inline constexpr Nanos kReservationSettleTime = 100 * kMillisecond;

// A swappable tenant's room is never granted, so that its reservation keeps no newcomer out.
enum class ReservedFor { kGranted, kSwappable };

// Other tenants' allocations leave the room alone for as long as this object and its process live.
class Reservation {
 public:
  Reservation() = default;
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

  Status Place(const Path& runtime, const Uuid& card, uint64_t bytes,
               ReservedFor holder = ReservedFor::kGranted);

 private:
  Path path_;
  Mapping lock_;
};

// The live reservations on a card.
struct Reserved {
  uint64_t bytes = 0;
  uint64_t for_swappable = 0;  // A part of `bytes`.
};
Reserved ReservedOn(const Path& runtime, const Uuid& card);

// The same for those who ask often. It remembers, so keep one for each card.
class ReservationWatch {
 public:
  // One stat while there are none.
  uint64_t ReservedBytes(const Path& runtime, const Uuid& card);

 private:
  ChangeWatch runtime_;
  uint64_t bytes_ = 0;
};

}  // namespace aliquot::tenant
