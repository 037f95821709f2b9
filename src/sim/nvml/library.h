// What the simulated NVML's entry points share.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "sim/conditions.h"
#include "sim/entry_points.h"
#include "sim/machine.h"

namespace aliquot::sim {

using namespace nvml;

struct Library {
  std::unique_ptr<Machine> machine;
  unsigned init_count = 0;
  uint64_t pid_namespace = 0;
  std::map<MemberId, uint32_t> foreign_pids;  // 0 for a process that the caller cannot see.
  Conditions conditions;                      // As of the call in progress.
  std::string conditions_text;

  const Settings& settings() const { return machine->settings(); }
};

// These run `body` under the library's lock, once it is initialised and no output is null.
using Outputs = std::initializer_list<const void*>;
nvmlReturn_t WithLibrary(Outputs outputs, const std::function<nvmlReturn_t(Library&)>& body);
nvmlReturn_t WithCard(nvmlDevice_t device, Outputs outputs,
                      const std::function<nvmlReturn_t(Library&, unsigned card)>& body);

// As WithCard, but "not supported" if the conditions say so of this query.
nvmlReturn_t WithQuery(Query query, nvmlDevice_t device, Outputs outputs,
                       const std::function<nvmlReturn_t(Library&, unsigned card)>& body);

nvmlPciInfo_t PciInfoOfBus(unsigned bus);

nvmlDevice_t HandleOf(unsigned card);

nvmlReturn_t CopyText(std::string_view text, char* buffer, unsigned size);

// None unless `device` is a MIG device.
enum class InstanceText { kName, kUuid };
std::optional<nvmlReturn_t> CopyInstanceText(nvmlDevice_t device, InstanceText which, char* text,
                                             unsigned size);

}  // namespace aliquot::sim
