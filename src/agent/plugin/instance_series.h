// HAMi's series about the instances that containers were given (docs/mig.md).
#pragma once

#include "agent/cards/snapshot.h"
#include "agent/store/record.h"
#include "metrics/page.h"

namespace aliquot::agent::plugin {

void AddInstanceSeries(metrics::Page& page, const std::vector<store::Record>& records,
                       const cards::Snapshot& cards, const std::string& node, bool legacy_names);

}  // namespace aliquot::agent::plugin
