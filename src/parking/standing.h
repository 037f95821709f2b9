// What a swappable tenant's warden tells its neighbours, and how they call it (docs/formats.md).
#pragma once

#include "parking/rules.h"
#include "tenant/board.h"
#include "tenant/folder.h"

namespace aliquot::parking {

inline constexpr Nanos kDefaultMinResidency = 10 * kSecond;
inline constexpr Nanos kLongestMinResidency = 3600 * kSecond;

// What a parked tenant needs on one card to come back.
struct Need {
  uint64_t card = 0;  // Uuid::Key().
  uint64_t bytes = 0;
  uint64_t margin = 0;
};

// Later releases only add fields at the end.
struct Standing {
  std::array<char, 4> magic = {'A', 'L', 'Q', 'W'};
  uint32_t version = 1;
  Whereabouts whereabouts = Whereabouts::kResident;
  uint32_t only_slow = 0;  // 1 if the obstacle is that the tenant did not come to rest in time.

  Nanos looked_at = 0;
  Nanos min_residency = 0;
  Nanos woke_at = 0;
  Nanos move_time = 0;  // Of the last parking and waking together.
  Nanos wanted_since = 0;
  Nanos wanted_until = 0;  // A lease: it is parked, and waits for `needs`.

  // Since the warden started.
  uint64_t parkings = 0;
  uint64_t wakings = 0;
  Nanos parking_time = 0;
  Nanos waking_time = 0;

  Nanos obstacle_until = 0;
  std::array<char, 256> obstacle = {};  // Why it cannot be parked or, if it is, woken.
  std::array<Need, kMaxCards> needs = {};

  std::string_view ObstacleAt(Nanos now) const;
};
static_assert(sizeof(Standing) == 1128);

// `aliquot resume` has a standing too, while it waits for room for a swapped tenant.
enum class Speaker { kWarden, kResume };

// Empty unless a live process keeps it.
std::optional<Standing> ReadStanding(const tenant::Folder& folder,
                                     Speaker speaker = Speaker::kWarden);

// The same, also if it is what a dead warden left.
std::optional<Standing> ReadLastStanding(const tenant::Folder& folder);

void RemoveStanding(const tenant::Folder& folder, Speaker speaker);

// The warden's end. It counts for as long as this object and its process live.
class OwnStanding {
 public:
  OwnStanding() = default;
  OwnStanding(const OwnStanding&) = delete;
  OwnStanding& operator=(const OwnStanding&) = delete;

  // A warden's stays, for what it tells about a move that was cut short.
  ~OwnStanding();

  Status Publish(const tenant::Folder& folder, const Standing& first,
                 Speaker speaker = Speaker::kWarden);
  void Update(const Standing& standing) const;

 private:
  tenant::Fd file_;
  Path to_remove_;
};

// The warden watches this file, and looks at the card when it is opened. That takes no right to
// write, and cannot block or raise a signal.
Path BellOf(const tenant::Folder& folder);
void Ring(const tenant::Folder& folder);

}  // namespace aliquot::parking
