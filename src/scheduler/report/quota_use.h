#pragma once

#include "scheduler/report/mirror.h"

namespace aliquot::report {

struct QuotaUse {
  std::string name_space;
  std::string resource;
  int64_t used;
  int64_t limit;
};

// One for each namespace and capped resource. Of several quotas, it is the one with least left.
std::vector<QuotaUse> QuotaUsesOf(const Snapshot& snapshot, const placement::Vendor& vendor);

}  // namespace aliquot::report
