// Where the doors of entry points without a hook lead.
#include "preload/gate_doors.h"

#include <dlfcn.h>

#include <algorithm>

#include "core/text.h"
#include "preload/gate.h"
#include "preload/log.h"
#include "preload/real_driver.h"
#include "preload/routes.h"
#include "preload/unhooked_table.h"

namespace aliquot::preload {
namespace {

#define ALIQUOT_NAME(name) #name " "
constexpr std::string_view kUnhookedNames = " " ALIQUOT_UNHOOKED(ALIQUOT_NAME);
#undef ALIQUOT_NAME

constexpr size_t kNamedDoors = std::ranges::count(kUnhookedNames, ' ') - 1;
constexpr size_t kDoors = kNamedDoors + GATE_SPARE_DOORS;

CUresult NotInDriver() { return CUDA_ERROR_NOT_SUPPORTED; }

}  // namespace

extern "C" {
[[gnu::visibility("hidden")]] extern char aliquot_gate_doors[];
constinit std::array<std::atomic<void*>, kDoors> aliquot_gate_slots = {};
}

void* ResolveSlot(void* address) {
  auto* slot = static_cast<std::atomic<void*>*>(address);
  if (void* known = slot->load(std::memory_order_acquire)) return known;
  std::string_view rest = kUnhookedNames.substr(1);
  for (auto* each = aliquot_gate_slots.data(); each != slot; ++each) TakeUntil(rest, ' ');
  const Text<96> name(TakeUntil(rest, ' '));
  void* function = FindPastDoor(name.c_str(), true);
  if (function == nullptr) return reinterpret_cast<void*>(&NotInDriver);
  slot->store(function, std::memory_order_release);
  return function;
}

void* BehindGate(void* function) {
  if (!IsGated() || IsUnhookedDoor(function)) return function;
  const uint64_t start = reinterpret_cast<uint64_t>(function) / 16;
  for (size_t probe = 0; probe < GATE_SPARE_DOORS; ++probe) {
    const size_t index = kNamedDoors + (start + probe) % GATE_SPARE_DOORS;
    void* held = nullptr;
    if (aliquot_gate_slots[index].compare_exchange_strong(held, function) || held == function) {
      return &aliquot_gate_doors[index * GATE_DOOR_BYTES];
    }
  }
  Log(LogLevel::kError,
      "the program uses more than %d of the driver's functions, and a call to "
      "one of the rest does not wake the tenant",
      GATE_SPARE_DOORS);
  return function;
}

bool IsUnhookedDoor(const void* code) {
  const uint64_t offset =
      reinterpret_cast<uint64_t>(code) - reinterpret_cast<uint64_t>(aliquot_gate_doors);
  return offset < kDoors * GATE_DOOR_BYTES;
}

bool IsUnhookedName(std::string_view name) {
  const auto word = Text<96>(" ").Append(name).Append(" ");
  return !word.truncated() && kUnhookedNames.find(word.view()) != std::string_view::npos;
}

}  // namespace aliquot::preload
