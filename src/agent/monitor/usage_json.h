#pragma once

#include "agent/monitor/report.h"

namespace aliquot::agent::monitor {

// The body of /usage (docs/metrics.md).
std::string RenderUsage(const Report& report);

}  // namespace aliquot::agent::monitor
