// cuInit, and the entry points that describe cards.
#include <algorithm>
#include <cstring>

#include "sim/cuda/process.h"

namespace aliquot::cuda {

using namespace sim;

namespace {

std::optional<unsigned> CardNamed(std::string_view entry, const Settings& settings) {
  std::optional<unsigned> found;
  for (unsigned index = 0; index < settings.visible.size(); ++index) {
    const unsigned card = settings.visible[index];
    if (ParseInteger(entry) != index && !settings.UuidOf(card).StartsWith(entry)) continue;
    if (found) return std::nullopt;
    found = card;
  }
  return found;
}

std::vector<unsigned> VisibleCards(const char* list, const Settings& settings) {
  if (list == nullptr) return settings.visible;
  std::vector<unsigned> cards;
  for (std::string_view rest = list; !rest.empty();) {
    const auto card = CardNamed(Trim(TakeUntil(rest, ',')), settings);
    if (!card) break;
    Require(std::ranges::count(cards, *card) == 0, CUDA_ERROR_INVALID_DEVICE);
    cards.push_back(*card);
  }
  return cards;
}

unsigned Attribute(CUdevice_attribute attribute, unsigned card) {
  const std::pair<CUdevice_attribute, unsigned> values[] = {
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, kMultiprocessors},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, kThreadsPerMultiprocessor},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kThreadsPerBlock},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, CardPciBus(card)},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, kComputeMajor},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, kComputeMinor},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
      {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
      {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
  };
  for (const auto& [known, value] : values) {
    if (known == attribute) return value;
  }
  return 0;
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return Catch([&] {
    Require(flags == 0);
    Process& process = Process::Joined();
    const std::lock_guard lock(process);
    if (process.slot().initialised) return;
    auto cards = VisibleCards(getenv("CUDA_VISIBLE_DEVICES"), process.settings());
    std::erase_if(cards, [&](unsigned card) { return !process.machine.CanOpen(card); });
    Require(!cards.empty(), CUDA_ERROR_NO_DEVICE);
    for (const unsigned card : cards) {
      process.machine.card(card).holdings[SlotOf(process.id)].instance =
          process.settings().seats[card].tag();
      const auto ordinal = static_cast<CUdevice>(process.devices.size());
      Device& device = process.devices.emplace_back();
      device.primary = process.Create<Context>();
      device.ordinal = device.primary->device = ordinal;
      device.card = device.primary->card = card;
      device.graph_memory = std::make_unique<Charge>(process, card);
    }
    process.slot().initialised = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return Catch([&] { NotNull(version) = kCudaVersion; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Call([&](Process& process) { NotNull(device) = process.DeviceAt(ordinal).ordinal; });
}

CUresult cuDeviceGetCount(int* count) {
  return Call([&](Process& process) { NotNull(count) = static_cast<int>(process.devices.size()); });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return Call([&](Process& process) {
    process.DeviceAt(device);
    Require(name != nullptr && size > 0);
    const std::string_view text = process.settings().card_name();
    name[text.copy(name, static_cast<size_t>(size - 1))] = '\0';
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return Call([&](Process& process) {
    const Uuid own = process.settings().UuidOf(process.DeviceAt(device).card);
    memcpy(NotNull(uuid).bytes, own.bytes.data(), sizeof *uuid);
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return Call([&](Process& process) {
    NotNull(value) = static_cast<int>(Attribute(attribute, process.DeviceAt(device).card));
  });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return Call([&](Process& process) {
    NotNull(bytes) = process.settings().usable_bytes(process.DeviceAt(device).card);
  });
}

CUresult cuDeviceGetPCIBusId(char* text, int size, CUdevice device) {
  return Call([&](Process& process) {
    const unsigned bus = CardPciBus(process.DeviceAt(device).card);
    Require(text != nullptr && size > 0);
    Require(snprintf(text, static_cast<size_t>(size), "0000:%02X:00.0", bus) < size);
  });
}

CUresult cuDeviceGetByPCIBusId(CUdevice* found, const char* text) {
  return Call([&](Process& process) {
    for (const Device& device : process.devices) {
      if (!IsPciAddressOf(device.card, &NotNull(text))) continue;
      NotNull(found) = device.ordinal;
      return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return Call([&](Process& process) {
    NotNull(can) = process.DeviceAt(device).card != process.DeviceAt(peer).card ? 1 : 0;
  });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice device,
                                 CUdevice peer) {
  return Call([&](Process& process) {
    Require(process.DeviceAt(device).card != process.DeviceAt(peer).card,
            CUDA_ERROR_INVALID_DEVICE);
    NotNull(value) = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ? 1 : 0;
  });
}

}  // namespace aliquot::cuda
