// This process's view of the memory that swappable tenants share on one card (docs/parking.md).
#pragma once

#include "parking/scene.h"
#include "preload/seat.h"

namespace aliquot::preload {

class Commons {
 public:
  explicit Commons(const Seat& seat) : seat_(seat) {}

  bool HasSwappableTenants();

  // The ruling on a wish for `bytes` more. Empty if the card has no swappable tenant.
  std::optional<parking::Ruling> Ask(uint64_t bytes, Nanos since, parking::Bells bells);

  enum class Shown { kAsTaking, kAsHeld };

  // For a swappable tenant whose record already shows `bytes`: whether it may have them. Of two
  // that race, at least one sees the other. `since` is 0 unless it has waited for them.
  bool Permits(uint64_t bytes, Shown shown, Nanos since);

  // What parking others could add to the card's free memory, as of a moment ago.
  uint64_t Parkable();

 private:
  template <typename Use>
  void WithScene(parking::Bells bells, Use use);

  const Seat& seat_;
  Mutex mutex_;

  // A little may be taken without another look, where the last one found much room.
  uint64_t allowance_ = 0;
  Nanos allowed_at_ = 0;

  uint64_t parkable_ = 0;
  Nanos counted_at_ = 0;
};

}  // namespace aliquot::preload
