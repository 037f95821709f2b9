// Xid events. An event set gets those that are added to the conditions after it was made.
#include <unistd.h>

#include "sim/nvml/library.h"

namespace aliquot::nvml {

using namespace sim;

struct nvmlEventSet_st {
  std::set<unsigned> cards;
  std::vector<Xid> seen;
};

namespace {

constexpr useconds_t kPollMicroseconds = 10'000;

nvmlReturn_t TakeEvent(const std::vector<Xid>& xids, nvmlEventSet_st& set, nvmlEventData_t& event) {
  // The file may have been written anew.
  set.seen.erase(std::ranges::mismatch(set.seen, xids).in1, set.seen.end());
  while (set.seen.size() < xids.size()) {
    const Xid xid = set.seen.emplace_back(xids[set.seen.size()]);
    if (!set.cards.contains(xid.card)) continue;
    event = {HandleOf(xid.card), kXidEvent, xid.number, ~0U, ~0U};
    return NVML_SUCCESS;
  }
  return NVML_ERROR_TIMEOUT;
}

}  // namespace

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  return WithLibrary({set}, [&](Library& library) {
    *set = new nvmlEventSet_st{{}, library.conditions.xids};
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
  delete set;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set) {
  return WithQuery(Query::kEvents, device, {set}, [&](Library& library, unsigned card) {
    if (library.conditions.cards[card].spoils_events) {
      set->cards.clear();
      return NVML_ERROR_UNKNOWN;
    }
    if ((types & kXidEvent) != 0) set->cards.insert(card);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* event,
                                 unsigned milliseconds) {
  for (const Nanos deadline = Now() + milliseconds * kMillisecond;; usleep(kPollMicroseconds)) {
    const nvmlReturn_t result = WithLibrary({set, event}, [&](Library& library) {
      return TakeEvent(library.conditions.xids, *set, *event);
    });
    if (result != NVML_ERROR_TIMEOUT || Now() >= deadline) return result;
  }
}

}  // namespace aliquot::nvml
