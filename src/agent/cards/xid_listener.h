// Receives the driver's reports of faults.
#pragma once

#include <set>

#include "agent/cards/survey.h"

namespace aliquot::agent::cards {

struct Xid {
  std::string uuid;
  uint64_t number = 0;
};

class XidListener {
 public:
  // `api` must outlive it.
  explicit XidListener(const driver::NvmlApi& api);
  XidListener(const XidListener&) = delete;
  ~XidListener();

  // Starts on those of the cards that are new. One that cannot report faults is logged.
  void Follow(const std::vector<SeenCard>& cards);

  // Does not wait.
  std::vector<Xid> Take();

 private:
  // Each card has a set of its own, since an error of one can leave a set unusable.
  struct Followed {
    std::string uuid;
    nvml::nvmlEventSet_t events;
  };

  const driver::NvmlApi& api_;
  std::map<nvml::nvmlDevice_t, Followed> followed_;
  std::set<std::string> logged_;
};

}  // namespace aliquot::agent::cards
