// One screenful of the cluster, as the page draws it (docs/page.md#json).
#pragma once

#include "kube/value.h"
#include "scheduler/report/mirror.h"

namespace aliquot::report {

inline constexpr int kViewVersion = 1;
inline constexpr size_t kNodesPerView = 24;
inline constexpr size_t kWaitingPerView = 50;

struct Window {
  std::vector<std::string> words;  // In lower case. Each must occur in what is shown.
  size_t page = 1;                 // One past the end shows the last.
};

kube::Value View(const Snapshot& snapshot, const Window& window);

}  // namespace aliquot::report
