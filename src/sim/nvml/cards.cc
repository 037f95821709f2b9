// Finding cards, and what NVML says about a whole card.
#include <cstring>

#include "sim/nvml/library.h"

namespace aliquot::nvml {

using namespace sim;

namespace {

std::string SerialOf(unsigned card) { return std::to_string(1'000'000'000'000 + card); }

unsigned IndexOf(const Settings& settings, unsigned card) {
  return static_cast<unsigned>(std::ranges::find(settings.visible, card) -
                               settings.visible.begin());
}

nvmlReturn_t FindCard(const void* key, nvmlDevice_t* device,
                      const std::function<bool(const Settings&, unsigned card)>& matches) {
  return WithLibrary({key, device}, [&](Library& library) {
    for (const unsigned card : library.settings().visible) {
      if (!matches(library.settings(), card)) continue;
      if (const nvmlReturn_t failure = library.conditions.cards[card].failure) return failure;
      *device = HandleOf(card);
      return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_FOUND;
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  return WithLibrary({count}, [&](Library& library) {
    *count = static_cast<unsigned>(library.settings().visible.size());
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  const nvmlReturn_t result = FindCard(
      &index, device,
      [&](const Settings& settings, unsigned card) { return IndexOf(settings, card) == index; });
  return result == NVML_ERROR_NOT_FOUND ? NVML_ERROR_INVALID_ARGUMENT : result;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}

// The search may start any card, and fails with it.
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* text, nvmlDevice_t* device) {
  const nvmlReturn_t failure = WithLibrary({text, device}, [](Library& library) {
    for (const unsigned card : library.settings().visible) {
      if (const nvmlReturn_t of_card = library.conditions.cards[card].failure) return of_card;
    }
    return NVML_SUCCESS;
  });
  if (failure != NVML_SUCCESS) return failure;
  return FindCard(text, device, [&](const Settings& settings, unsigned card) {
    return Uuid::Parse(text) == settings.UuidOf(card);
  });
}

nvmlReturn_t nvmlDeviceGetHandleByUUIDV(const nvmlUUID_t* uuid, nvmlDevice_t* device) {
  if (uuid != nullptr && uuid->version != StructVersion<nvmlUUID_t>(1)) {
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  }
  return FindCard(uuid, device, [&](const Settings& settings, unsigned card) {
    const Uuid own = settings.UuidOf(card);
    if (uuid->type == NVML_UUID_TYPE_BINARY) {
      return memcmp(uuid->value, own.bytes.data(), own.bytes.size()) == 0;
    }
    return uuid->type == NVML_UUID_TYPE_ASCII &&
           Uuid::Parse({uuid->value, strnlen(uuid->value, sizeof uuid->value)}) == own;
  });
}

nvmlReturn_t nvmlDeviceGetHandleBySerial(const char* serial, nvmlDevice_t* device) {
  return FindCard(serial, device,
                  [&](const Settings&, unsigned card) { return SerialOf(card) == serial; });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* address, nvmlDevice_t* device) {
  return FindCard(address, device,
                  [&](const Settings&, unsigned card) { return IsPciAddressOf(card, address); });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* address, nvmlDevice_t* device) {
  return nvmlDeviceGetHandleByPciBusId_v2(address, device);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return WithCard(device, {index}, [&](Library& library, unsigned card) {
    *index = IndexOf(library.settings(), card);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned* number) {
  return WithQuery(Query::kMinor, device, {number}, [&](Library&, unsigned card) {
    *number = card;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* text, unsigned size) {
  if (const auto result = CopyInstanceText(device, InstanceText::kName, text, size)) return *result;
  return WithCard(device, {text}, [&](Library& library, unsigned) {
    return CopyText(library.settings().card_name(), text, size);
  });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned size) {
  if (const auto result = CopyInstanceText(device, InstanceText::kUuid, text, size)) return *result;
  return WithCard(device, {text}, [&](Library& library, unsigned card) {
    return CopyText(library.settings().UuidOf(card).ToText().view(), text, size);
  });
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char* text, unsigned size) {
  return WithCard(device, {text},
                  [&](Library&, unsigned card) { return CopyText(SerialOf(card), text, size); });
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* info) {
  return WithQuery(Query::kPci, device, {info}, [&](Library&, unsigned card) {
    *info = PciInfoOfBus(CardPciBus(card));
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  return WithCard(device, {major, minor}, [&](Library&, unsigned) {
    *major = kComputeMajor;
    *minor = kComputeMinor;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  return WithQuery(Query::kMemory, device, {memory}, [&](Library& library, unsigned card) {
    if (library.conditions.cards[card].unsupported.contains(Query::kReservedMemory)) {
      return NVML_ERROR_NOT_SUPPORTED;
    }
    if (memory->version != StructVersion<nvmlMemory_v2_t>(2)) {
      return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    }
    const Settings& settings = library.machine->settings();
    memory->total = settings.card_bytes;
    memory->reserved = settings.reserved_bytes();
    memory->used = library.machine->UsedBytes(card);
    memory->free = settings.usable_bytes() - memory->used;
    return NVML_SUCCESS;
  });
}

// This version counts the reserved part as used.
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return WithQuery(Query::kMemory, device, {memory}, [&](Library& library, unsigned card) {
    const Settings& settings = library.machine->settings();
    memory->total = settings.card_bytes;
    memory->used = settings.reserved_bytes() + library.machine->UsedBytes(card);
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t aliquotSimPeakMemory(unsigned index, unsigned long long* bytes) {
  return WithLibrary({bytes}, [&](Library& library) {
    if (index >= library.machine->settings().cards) return NVML_ERROR_INVALID_ARGUMENT;
    *bytes = library.machine->card(index).peak_bytes;
    return NVML_SUCCESS;
  });
}

}  // namespace aliquot::nvml
