#pragma once

#include "metrics/page.h"

namespace aliquot::metrics {

// The label that HAMi puts on all its series but hami_build_info.
inline constexpr Labels::Pair kZone = {"zone", "vGPU"};

// Adds the family hami_build_info.
void AddBuildInfo(Page& page);

}  // namespace aliquot::metrics
