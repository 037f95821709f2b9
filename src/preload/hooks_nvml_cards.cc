// NVML's cards and their memory: only the granted ones, numbered as in the grant, each the size of
// its slice.
#include "preload/gate.h"
#include "preload/hook_table.h"
#include "preload/nvml_list.h"
#include "preload/nvml_view.h"

namespace aliquot::preload {
namespace {

// The granted cards that the machine has. A grant may name one that has fallen off the bus.
class GrantedCards {
 public:
  explicit GrantedCards(std::span<const Uuid> granted) {
    for (const Uuid& uuid : granted) {
      if (nvmlDevice_t device = FindNvmlDevice(uuid)) devices_[count_++] = device;
    }
  }

  unsigned count() const { return count_; }
  nvmlDevice_t operator[](unsigned index) const { return devices_[index]; }

  std::optional<unsigned> IndexOf(nvmlDevice_t device) const {
    for (unsigned index = 0; index < count_; ++index) {
      if (devices_[index] == device) return index;
    }
    return std::nullopt;
  }

 private:
  std::array<nvmlDevice_t, kMaxCards> devices_ = {};
  unsigned count_ = 0;
};

// `narrowed(cards)` answers where a grant hides cards.
template <typename Bare, typename Narrowed>
nvmlReturn_t AnswerForGranted(Bare bare, Narrowed narrowed) {
  return AnswerNvml(bare, [&](Process& process) {
    const auto granted = process.tenancy.visible_cards();
    unsigned count = 0;
    // If NVML has not been started, it says so itself.
    if (!granted || Nvml().nvmlDeviceGetCount_v2(&count) != NVML_SUCCESS) return bare();
    return narrowed(GrantedCards(*granted));
  });
}

nvmlReturn_t Count(nvml::signature::nvmlDeviceGetCount* real, unsigned* count) {
  return AnswerForGranted([&] { return real(count); },
                          [&](const GrantedCards& cards) {
                            if (count == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
                            *count = cards.count();
                            return NVML_SUCCESS;
                          });
}

nvmlReturn_t ByIndex(nvml::signature::nvmlDeviceGetHandleByIndex* real, unsigned index,
                     nvmlDevice_t* device) {
  return AnswerForGranted([&] { return real(index, device); },
                          [&](const GrantedCards& cards) {
                            if (device == nullptr || index >= cards.count()) {
                              return NVML_ERROR_INVALID_ARGUMENT;
                            }
                            *device = cards[index];
                            return NVML_SUCCESS;
                          });
}

template <typename Name>
nvmlReturn_t ByName(nvmlReturn_t (*real)(Name, nvmlDevice_t*), Name name, nvmlDevice_t* device) {
  const auto bare = [&] { return real(name, device); };
  return AnswerForGranted(bare, [&](const GrantedCards& cards) {
    const nvmlReturn_t result = bare();
    if (result != NVML_SUCCESS || cards.IndexOf(*device)) return result;
    *device = nullptr;
    return NVML_ERROR_NOT_FOUND;
  });
}

// These lists give their length, without an error, to a caller that has no room at all.
template <typename Ask>
nvmlReturn_t ListCards(Ask ask, unsigned* count, nvmlDevice_t* devices) {
  const auto bare = [&] { return ask(count, devices); };
  return AnswerForGranted(bare, [&](const GrantedCards& cards) {
    if (count == nullptr || (*count != 0 && devices == nullptr)) return bare();
    NvmlList<nvmlDevice_t> list;
    if (const nvmlReturn_t result = list.Fetch(ask)) return result;
    list.Filter([&](nvmlDevice_t device) { return cards.IndexOf(device).has_value(); });
    const bool only_length = *count == 0;
    const nvmlReturn_t result = list.Deliver(count, devices);
    return only_length ? NVML_SUCCESS : result;
  });
}

template <typename Memory, typename Show>
nvmlReturn_t ShowSlice(nvmlReturn_t (*real)(nvmlDevice_t, Memory*), nvmlDevice_t device,
                       Memory* memory, Show show) {
  const auto bare = [&] { return real(device, memory); };
  return AnswerNvml(bare, [&](Process& process) {
    if (const nvmlReturn_t result = bare()) return result;
    Card* card = process.KnownCard(device);
    if (const auto uuid = card == nullptr ? UuidOf(device) : std::nullopt)
      card = process.FindCard(*uuid, 0);
    if (card == nullptr) return NVML_SUCCESS;
    const GateVisit visit(process);
    const auto slice = card->budget.View(memory->total, memory->free, visit.may_call_cuda());
    if (slice) {
      memory->total = slice->total;
      memory->free = slice->free;
      show(*slice);
    }
    return NVML_SUCCESS;
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) { return Count(Nvml().nvmlDeviceGetCount, count); }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  return Count(Nvml().nvmlDeviceGetCount_v2, count);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  const auto bare = [&] { return Nvml().nvmlDeviceGetIndex(device, index); };
  return AnswerForGranted(bare, [&](const GrantedCards& cards) {
    const nvmlReturn_t result = bare();
    if (result == NVML_SUCCESS) *index = cards.IndexOf(device).value_or(*index);
    return result;
  });
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  return ByIndex(Nvml().nvmlDeviceGetHandleByIndex, index, device);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return ByIndex(Nvml().nvmlDeviceGetHandleByIndex_v2, index, device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return ByName(Nvml().nvmlDeviceGetHandleByUUID, uuid, device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUIDV(const nvmlUUID_t* uuid, nvmlDevice_t* device) {
  return ByName(Nvml().nvmlDeviceGetHandleByUUIDV, uuid, device);
}

nvmlReturn_t nvmlDeviceGetHandleBySerial(const char* serial, nvmlDevice_t* device) {
  return ByName(Nvml().nvmlDeviceGetHandleBySerial, serial, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* id, nvmlDevice_t* device) {
  return ByName(Nvml().nvmlDeviceGetHandleByPciBusId, id, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* id, nvmlDevice_t* device) {
  return ByName(Nvml().nvmlDeviceGetHandleByPciBusId_v2, id, device);
}

nvmlReturn_t nvmlSystemGetTopologyGpuSet(unsigned cpu, unsigned* count, nvmlDevice_t* devices) {
  const auto ask = [&](unsigned* length, nvmlDevice_t* found) {
    return Nvml().nvmlSystemGetTopologyGpuSet(cpu, length, found);
  };
  return ListCards(ask, count, devices);
}

nvmlReturn_t nvmlDeviceGetTopologyNearestGpus(nvmlDevice_t device, nvmlGpuTopologyLevel_t level,
                                              unsigned* count, nvmlDevice_t* devices) {
  const auto ask = [&](unsigned* length, nvmlDevice_t* found) {
    return Nvml().nvmlDeviceGetTopologyNearestGpus(device, level, length, found);
  };
  return ListCards(ask, count, devices);
}

// What is neither used by the tenant nor to be had is "reserved", which version 1 counts as used.
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return ShowSlice(Nvml().nvmlDeviceGetMemoryInfo, device, memory,
                   [&](const Slice& slice) { memory->used = slice.total - slice.free; });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  return ShowSlice(Nvml().nvmlDeviceGetMemoryInfo_v2, device, memory, [&](const Slice& slice) {
    memory->used = slice.used;
    memory->reserved = slice.total - slice.used - slice.free;
  });
}

}  // namespace aliquot::preload
