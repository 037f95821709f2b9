// Swappable tenants that cannot be parked now.
#pragma once

#include "census/census.h"

namespace aliquot::census {

// Why a swappable tenant cannot be parked or, if it is parked, come back. Empty if it can. That it
// has no warden just now is not counted.
std::string ParkingObstacle(const SeenTenant& tenant);

// What such tenants hold, by the text of the card's UUID.
std::map<std::string, uint64_t> PinnedBytes(const Path& runtime);

}  // namespace aliquot::census
