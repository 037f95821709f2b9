// Reading a card's scene from the runtime directory and NVML.
#pragma once

#include "driver/api.h"
#include "parking/standing.h"

namespace aliquot::parking {

struct Stage {
  const Path& runtime;
  Uuid card;
  const driver::NvmlApi& nvml;
  nvml::nvmlDevice_t device;
};

enum class Bells { kLeave, kRing };

// Has a waiter, who looks often, ring only now and then.
class Ringer {
 public:
  Bells At(Nanos now) {
    if (now - rung_at_ <= kInterval) return Bells::kLeave;
    rung_at_ = now;
    return Bells::kRing;
  }

 private:
  static constexpr Nanos kInterval = 250 * kMillisecond;
  Nanos rung_at_ = 0;
};

// Party::key of the tenant whose folder has this name.
inline uint64_t KeyOfTenant(std::string_view name) { return Hash(name); }

// False if the card has no swappable tenant, or NVML cannot tell what is free on it.
bool ReadScene(const Stage& stage, Bells bells, Scene& scene);

// What keeps the driver from checkpointing a process.
enum class Obstacle { kNone, kManagedMemory, kSharedMemory };
Obstacle FindObstacle(const tenant::Record& record);

// The same in words, or null.
const char* ObstacleIn(const tenant::Record& record);

}  // namespace aliquot::parking
