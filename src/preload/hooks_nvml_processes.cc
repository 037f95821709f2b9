// NVML's lists of processes: only the tenant's own, by the PIDs that it knows them by.
#include "preload/hook_table.h"
#include "preload/log.h"
#include "preload/members.h"
#include "preload/nvml_list.h"
#include "preload/nvml_view.h"

namespace aliquot::preload {
namespace {

// `ask(count, entries)` is the NVML function.
template <typename Entry, typename Ask>
nvmlReturn_t ListMembers(nvmlDevice_t device, unsigned* count, Entry* entries, Ask ask) {
  const auto bare = [&] { return ask(count, entries); };
  return AnswerNvml(bare, [&](Process& process) {
    if (count == nullptr) return bare();
    NvmlList<Entry> list;
    if (const nvmlReturn_t result = list.Fetch(ask)) return result;
    const Members members(process, device);
    list.Filter([&](Entry& entry) { return members.Localise(entry.pid); });
    return list.Deliver(count, entries);
  });
}

template <typename Entry>
nvmlReturn_t ListRunning(nvmlReturn_t (*real)(nvmlDevice_t, unsigned*, Entry*), nvmlDevice_t device,
                         unsigned* count, Entry* entries) {
  return ListMembers(device, count, entries,
                     [&](unsigned* length, Entry* found) { return real(device, length, found); });
}

// For the functions that take their buffer inside a versioned structure.
template <typename Request, typename Entry>
nvmlReturn_t ListInto(nvmlReturn_t (*real)(nvmlDevice_t, Request*), nvmlDevice_t device,
                      Request* request, unsigned Request::*count, Entry* Request::*entries) {
  if (request == nullptr || request->version != StructVersion<Request>(1)) {
    return real(device, request);
  }
  return ListMembers(device, &(request->*count), request->*entries,
                     [&](unsigned* length, Entry* found) {
                       Request own = *request;
                       own.*count = *length;
                       own.*entries = found;
                       const nvmlReturn_t result = real(device, &own);
                       *length = own.*count;
                       return result;
                     });
}

// The driver's private table and our copy of it, which lists only the tenant's processes.
std::atomic<const PrivateTable*> real_table = nullptr;
std::atomic<const PrivateTable*> filtering_table = nullptr;

template <size_t kIndex>
nvmlReturn_t ListPrivately(nvmlDevice_t device, unsigned* count, PrivateProcess* processes) {
  return ListRunning(real_table.load()->list_processes[kIndex], device, count, processes);
}

const PrivateTable* FilteringTable(const PrivateTable& real) {
  if (const PrivateTable* made = filtering_table.load()) return made;
  auto* copy = New<PrivateTable>(real);
  if (copy == nullptr) return &real;
  copy->list_processes = {ListPrivately<0>, ListPrivately<1>, ListPrivately<2>};
  real_table = &real;
  return filtering_table = copy;
}

}  // namespace

#define ALIQUOT_DEFINE_LIST(name, Entry)                                    \
  nvmlReturn_t name(nvmlDevice_t device, unsigned* count, Entry* entries) { \
    return ListRunning(Nvml().name, device, count, entries);                \
  }

#define ALIQUOT_DEFINE_LISTS(name)                     \
  ALIQUOT_DEFINE_LIST(name, nvmlProcessInfo_v1_t)      \
  ALIQUOT_DEFINE_LIST(name##_v2, nvmlProcessInfo_v2_t) \
  ALIQUOT_DEFINE_LIST(name##_v3, nvmlProcessInfo_v2_t)

ALIQUOT_DEFINE_LISTS(nvmlDeviceGetComputeRunningProcesses)
ALIQUOT_DEFINE_LISTS(nvmlDeviceGetGraphicsRunningProcesses)
ALIQUOT_DEFINE_LISTS(nvmlDeviceGetMPSComputeRunningProcesses)

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t device,
                                                   nvmlProcessDetailList_v1_t* list) {
  return ListInto(Nvml().nvmlDeviceGetRunningProcessDetailList, device, list,
                  &nvmlProcessDetailList_v1_t::numProcArrayEntries,
                  &nvmlProcessDetailList_v1_t::procArray);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* samples,
                                             unsigned* count, unsigned long long since) {
  const nvmlReturn_t result =
      ListMembers(device, count, samples, [&](unsigned* length, auto* found) {
        return Nvml().nvmlDeviceGetProcessUtilization(device, found, length, since);
      });
  return result == NVML_SUCCESS && *count == 0 ? NVML_ERROR_NOT_FOUND : result;
}

nvmlReturn_t nvmlDeviceGetProcessesUtilizationInfo(nvmlDevice_t device,
                                                   nvmlProcessesUtilizationInfo_v1_t* samples) {
  const nvmlReturn_t result =
      ListInto(Nvml().nvmlDeviceGetProcessesUtilizationInfo, device, samples,
               &nvmlProcessesUtilizationInfo_v1_t::processSamplesCount,
               &nvmlProcessesUtilizationInfo_v1_t::procUtilArray);
  return result == NVML_SUCCESS && samples->processSamplesCount == 0 ? NVML_ERROR_NOT_FOUND
                                                                     : result;
}

nvmlReturn_t nvmlInternalGetExportTable(const PrivateTable** table, const PrivateTableId* id) {
  const nvmlReturn_t result = Nvml().nvmlInternalGetExportTable(table, id);
  if (result != NVML_SUCCESS || *id != kSmiTableId || Process::Limited() == nullptr) return result;
  if ((*table)->size == sizeof(PrivateTable)) {
    *table = FilteringTable(**table);
  } else {
    Log(LogLevel::kWarning, "with this driver, nvidia-smi lists other tenants' processes too");
  }
  return result;
}

}  // namespace aliquot::preload
