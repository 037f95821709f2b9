// How cards are connected to each other and to the machine's memory.
#include "sim/nvml/library.h"

namespace aliquot::nvml {

using namespace sim;

namespace {

// A count of 0 asks only how many there are.
nvmlReturn_t ListCards(const Library& library, unsigned* count, nvmlDevice_t* devices,
                       const std::function<bool(unsigned card)>& matches) {
  const unsigned room = *count;
  if (room != 0 && devices == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  *count = 0;
  for (const unsigned card : library.settings().visible) {
    if (matches(card) && (*count)++ < room) devices[*count - 1] = HandleOf(card);
  }
  return room == 0 || *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t WithLink(nvmlDevice_t device, unsigned link, const void* output,
                      const std::function<void(unsigned peer)>& body) {
  return WithCard(device, {output}, [&](Library& library, unsigned card) {
    if (link >= kMaxNvLinks) return NVML_ERROR_INVALID_ARGUMENT;
    const std::vector<unsigned>& peers = library.conditions.cards[card].nvlinks;
    if (link >= peers.size()) return NVML_ERROR_NOT_SUPPORTED;
    body(peers[link]);
    return NVML_SUCCESS;
  });
}

}  // namespace

// Every card is equally near to every CPU.
nvmlReturn_t nvmlSystemGetTopologyGpuSet(unsigned /*cpu*/, unsigned* count, nvmlDevice_t* devices) {
  return WithLibrary({count}, [&](Library& library) {
    return ListCards(library, count, devices, [](unsigned) { return true; });
  });
}

nvmlReturn_t nvmlDeviceGetTopologyNearestGpus(nvmlDevice_t device, nvmlGpuTopologyLevel_t level,
                                              unsigned* count, nvmlDevice_t* devices) {
  return WithQuery(Query::kTopology, device, {count}, [&](Library& library, unsigned card) {
    return ListCards(library, count, devices, [&](unsigned other) {
      return other != card && level >= library.conditions.cards[card].PathTo(other);
    });
  });
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t first, nvmlDevice_t second,
                                                 nvmlGpuTopologyLevel_t* level) {
  unsigned other = 0;
  const nvmlReturn_t result = WithQuery(Query::kTopology, second, {}, [&](Library&, unsigned card) {
    other = card;
    return NVML_SUCCESS;
  });
  if (result != NVML_SUCCESS) return result;
  return WithQuery(Query::kTopology, first, {level}, [&](Library& library, unsigned card) {
    *level = library.conditions.cards[card].PathTo(other);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetMemoryAffinity(nvmlDevice_t device, unsigned words, unsigned long* nodes,
                                         nvmlAffinityScope_t /*scope*/) {
  return WithCard(device, {nodes}, [&](Library& library, unsigned card) {
    const std::optional<unsigned> node = library.conditions.cards[card].numa_node;
    if (words == 0) return NVML_ERROR_INVALID_ARGUMENT;
    if (!node) return NVML_ERROR_NOT_SUPPORTED;
    std::fill_n(nodes, words, 0);
    nodes[0] = 1UL << *node;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t* state) {
  return WithLink(device, link, state, [&](unsigned) { *state = NVML_FEATURE_ENABLED; });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t* info) {
  return WithLink(device, link, info,
                  [&](unsigned peer) { *info = PciInfoOfBus(CardPciBus(peer)); });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t* type) {
  return WithLink(device, link, type, [&](unsigned peer) {
    *type = peer == kNvSwitch ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
  });
}

}  // namespace aliquot::nvml
