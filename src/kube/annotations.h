// The annotations in which HAMi keeps a node's cards and a pod's booking, both ways. Each decoder
// throws BadInput with the annotation's key, and changes nothing.
#pragma once

#include "kube/reservation.h"
#include "kube/resize.h"
#include "placement/booking.h"
#include "placement/request.h"

namespace aliquot::kube {

// On nodes.
inline constexpr const char* kRegisterKey = "hami.io/node-nvidia-register";
inline constexpr const char* kLinksKey = "hami.io/node-nvidia-score";
inline constexpr const char* kCordonKey = "hami.io/device-cordon";
inline constexpr const char* kNodeLockKey = "hami.io/mutex.lock";

// On pods.
inline constexpr const char* kAllocatedKey = "hami.io/vgpu-devices-allocated";
inline constexpr const char* kToAllocateKey = "hami.io/vgpu-devices-to-allocate";
inline constexpr const char* kInstancesKey = "hami.io/vgpu-mig-allocations";
inline constexpr const char* kAssignedNodeKey = "hami.io/vgpu-node";  // A label too.
inline constexpr const char* kAssignedTimeKey = "hami.io/vgpu-time";
inline constexpr const char* kBindTimeKey = "hami.io/bind-time";
inline constexpr const char* kBindPhaseKey = "hami.io/bind-phase";

// The owner's wish that the pod may be parked, and "true" where the scheduler has booked it so.
// Only the second counts for a pod that is bound.
using placement::kSwappableKey;
inline constexpr const char* kBookedSwappableKey = "aliquot.io/booked-swappable";

// Those that only a scheduler may write.
inline constexpr const char* kAssignmentKeys[] = {
    kAllocatedKey, kToAllocateKey, kInstancesKey,       kAssignedNodeKey, kAssignedTimeKey,
    kBindTimeKey,  kBindPhaseKey,  kBookedSwappableKey, kResizeStatusKey, kReservationKey};

// Reads the JSON form and the older one of comma-separated records. Under another vendor's `key`
// a card has no mode, and its custominfo becomes its facts.
std::vector<placement::Card> DecodeCards(std::string_view text, const std::string& vendor,
                                         const char* key = kRegisterKey);
std::string EncodeCards(const std::vector<placement::Card>& cards);

// Warnings about a kRegisterKey that DecodeCards has read. That passes over keys it does not know.
std::vector<std::string> MisspeltCardKeys(std::string_view text);

placement::Links DecodeLinks(std::string_view text);
std::string EncodeLinks(const placement::Links& links);

// One entry for each of the pod's containers. HAMi leaves out the entries of containers without
// cards, and its older releases those of init containers, so entries are matched to the containers
// that want cards where their numbers agree, and by position otherwise.
std::vector<placement::ContainerSlices> DecodeSlices(std::string_view text,
                                                     const placement::Pod& pod,
                                                     const placement::Vendor& vendor,
                                                     const char* key = kAllocatedKey);

// With an entry for every container, empty or not.
std::string EncodeSlices(const std::vector<placement::ContainerSlices>& containers);

// Adds their MIG instances to the slices that DecodeSlices gave.
void DecodeInstances(std::string_view text, std::vector<placement::ContainerSlices>& containers);

// Empty if there is none.
std::string EncodeInstances(const std::vector<placement::ContainerSlices>& containers);

}  // namespace aliquot::kube
