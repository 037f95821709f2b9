#pragma once

#include "metrics/page.h"
#include "scheduler/report/routes.h"
#include "scheduler/report/tenants.h"

namespace aliquot::report {

// The series of HAMi's scheduler, under its names and labels. `nodes` are those of `snapshot`.
void AddHamiSeries(const Snapshot& snapshot, const std::vector<NodeLoad>& nodes,
                   const Options& options, metrics::Page& page);

}  // namespace aliquot::report
