#include "agent/cards/xid_listener.h"

#include "agent/cards/diagnosis.h"
#include "agent/log.h"

namespace aliquot::agent::cards {

using namespace nvml;

XidListener::XidListener(const driver::NvmlApi& api) : api_(api) {}

XidListener::~XidListener() {
  for (const auto& [device, card] : followed_) api_.nvmlEventSetFree(card.events);
}

void XidListener::Follow(const std::vector<SeenCard>& cards) {
  for (const SeenCard& card : cards) {
    nvmlDevice_t device = HandleOf(api_, card.uuid);
    if (device == nullptr || followed_.contains(device)) continue;
    nvmlEventSet_t events = nullptr;
    nvmlReturn_t result = api_.nvmlEventSetCreate(&events);
    if (result == NVML_SUCCESS) {
      result = api_.nvmlDeviceRegisterEvents(device, kXidEvent, events);
      if (result != NVML_SUCCESS) api_.nvmlEventSetFree(events);
    }
    if (result == NVML_SUCCESS) {
      followed_[device] = {card.uuid, events};
    } else if (logged_.insert(card.uuid).second) {
      Log(card.uuid + " cannot report Xids (" + Describe(result) + "), so it is only probed");
    }
  }
}

std::vector<Xid> XidListener::Take() {
  constexpr int kMostAtOnce = 64;  // A storm of them must not starve the thread's other work.
  std::vector<Xid> xids;
  for (const auto& [device, card] : followed_) {
    for (int taken = 0; taken < kMostAtOnce; ++taken) {
      nvmlEventData_t event = {};
      if (api_.nvmlEventSetWait_v2(card.events, &event, 0) != NVML_SUCCESS) break;
      if (event.eventType == kXidEvent) xids.push_back({card.uuid, event.eventData});
    }
  }
  return xids;
}

}  // namespace aliquot::agent::cards
