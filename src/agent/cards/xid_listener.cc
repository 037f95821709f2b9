#include "agent/cards/xid_listener.h"

#include "agent/cards/diagnosis.h"
#include "agent/log.h"

namespace aliquot::agent::cards {

using namespace nvml;

XidListener::XidListener(const driver::NvmlApi& api) : api_(api) {}

XidListener::~XidListener() {
  if (events_ != nullptr) api_.nvmlEventSetFree(events_);
}

void XidListener::Follow(const std::vector<SeenCard>& cards) {
  for (const SeenCard& card : cards) {
    nvmlDevice_t device = HandleOf(api_, card.uuid);
    if (device == nullptr || followed_.contains(device)) continue;
    nvmlReturn_t result = events_ != nullptr ? NVML_SUCCESS : api_.nvmlEventSetCreate(&events_);
    if (result == NVML_SUCCESS) result = api_.nvmlDeviceRegisterEvents(device, kXidEvent, events_);
    if (result == NVML_SUCCESS) {
      followed_[device] = card.uuid;
    } else if (logged_.insert(card.uuid).second) {
      Log(card.uuid + " cannot report Xids (" + Describe(result) + "), so it is only probed");
    }
  }
}

std::vector<Xid> XidListener::Take() {
  constexpr int kMostAtOnce = 256;  // A storm of them must not starve the thread's other work.
  std::vector<Xid> xids;
  for (int taken = 0; taken < kMostAtOnce && !followed_.empty(); ++taken) {
    nvmlEventData_t event = {};
    if (api_.nvmlEventSetWait_v2(events_, &event, 0) != NVML_SUCCESS) break;
    if (event.eventType != kXidEvent) continue;
    // One that names no card we know may concern any.
    for (const auto& [device, uuid] : followed_) {
      if (device == event.device || !followed_.contains(event.device)) {
        xids.push_back({uuid, event.eventData});
      }
    }
  }
  return xids;
}

}  // namespace aliquot::agent::cards
