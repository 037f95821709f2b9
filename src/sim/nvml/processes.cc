// What NVML says about the processes on a card.
#include <utility>

#include "sim/nvml/library.h"
#include "sim/procfs.h"

namespace aliquot::nvml {

using namespace sim;

namespace {

constexpr unsigned kNoInstance = ~0U;

enum class Kind : unsigned { kCompute, kGraphics, kMps };

struct Listed {
  MemberId id;
  uint32_t pid;
  uint64_t bytes;
  uint32_t instance;
};

// A namespace also contains the processes of the namespaces below it, under other PIDs.
class LocalPids {
 public:
  explicit LocalPids(Library& library) : library_(library) {}

  // 0 if the caller cannot see the process.
  uint32_t Of(const Slot& slot) {
    if (slot.pid_namespace == library_.pid_namespace) return slot.local_pid;
    const auto [known, is_new] = library_.foreign_pids.try_emplace(slot.id);
    if (!is_new) return known->second;
    const ProcessKey key = {slot.pid_namespace, slot.local_pid};
    if (KeyOf(slot.host_pid) == key && PidsOf("/proc/self").size() == 1) {
      return known->second = slot.host_pid;
    }
    if (!std::exchange(scanned_, true)) {
      for (const uint32_t pid : VisiblePids()) visible_[KeyOf(pid)] = pid;
    }
    return known->second = visible_[key];
  }

 private:
  Library& library_;
  bool scanned_ = false;
  std::map<ProcessKey, uint32_t> visible_;
};

std::vector<Listed> ProcessesOn(Library& library, unsigned card, Kind kind) {
  const Machine& machine = *library.machine;
  const PidView view = machine.settings().pids;
  std::vector<Listed> processes;
  if (kind != Kind::kCompute || view == PidView::kHidden) return processes;

  std::erase_if(library.foreign_pids,
                [&](const auto& known) { return !machine.IsMember(known.first); });
  std::vector<unsigned> present;
  for (unsigned index = 0; index < machine.slots_in_use(); ++index) {
    // Without a context a process is not listed, even if it still has pools or virtual memory.
    if (machine.IsResident(index) && machine.card(card).holdings[index].contexts != 0) {
      present.push_back(index);
    }
  }
  LocalPids local_pids(library);
  for (const unsigned index : present) {
    const Slot& slot = machine.slot(index);
    const MemberId id = slot.id;
    const uint32_t pid = view == PidView::kHost ? slot.host_pid : local_pids.Of(slot);
    const Holding& held = machine.card(card).holdings[index];
    if (pid != 0 && machine.IsMember(id))
      processes.push_back({id, pid, held.listed, held.instance});
  }
  return processes;
}

template <typename Info>
nvmlReturn_t Report(const std::vector<Listed>& processes, unsigned& count, Info* infos) {
  const unsigned room = std::exchange(count, static_cast<unsigned>(processes.size()));
  if (count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  if (count != 0 && infos == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  for (const Listed& process : processes) {
    Info& info = *infos++ = {};
    info.pid = process.pid;
    info.usedGpuMemory = process.bytes;
    if constexpr (requires { info.gpuInstanceId; }) {
      info.gpuInstanceId = process.instance != 0 ? process.instance : kNoInstance;
      info.computeInstanceId = process.instance != 0 ? 0 : kNoInstance;
    }
  }
  return NVML_SUCCESS;
}

template <typename Info>
nvmlReturn_t List(nvmlDevice_t device, Kind kind, unsigned* count, Info* infos) {
  return WithCard(device, {count}, [&](Library& library, unsigned card) {
    return Report(ProcessesOn(library, card, kind), *count, infos);
  });
}

template <Kind kKind>
nvmlReturn_t ListPrivately(nvmlDevice_t device, unsigned* count, PrivateProcess* processes) {
  return List(device, kKind, count, processes);
}

// Like the real one, a sample gives the whole period to one process, however many shared it.
template <typename Sample>
nvmlReturn_t ReportUsage(Library& library, unsigned card, unsigned long long last_seen,
                         unsigned& count, Sample* samples) {
  const Usage usage = library.machine->LastUsage(card);
  const Nanos to_real_time = Now(CLOCK_REALTIME) - Now();
  const auto stamp = static_cast<unsigned long long>((usage.ended + to_real_time) / kMicrosecond);
  // The two clocks are not read at one instant, so a period's stamp varies a little.
  const bool is_new = stamp - kUsagePeriod / 2 / kMicrosecond > last_seen;
  const CardConditions& conditions = library.conditions.cards[card];
  std::vector<Sample> found;
  bool is_first = true;  // It is taken to do all of the card's encoding and decoding.
  for (const Listed& process : ProcessesOn(library, card, Kind::kCompute)) {
    Sample sample = {};
    sample.pid = process.pid;
    sample.timeStamp = stamp;
    if (process.id == usage.credited) sample.smUtil = std::min(usage.percent, 99U);
    if (std::exchange(is_first, false)) {
      sample.encUtil = conditions.encoder_percent;
      sample.decUtil = conditions.decoder_percent;
    }
    const bool was_active = process.id == usage.credited || sample.encUtil + sample.decUtil > 0;
    if (was_active && is_new) found.push_back(sample);
  }
  const unsigned room = std::exchange(count, static_cast<unsigned>(found.size()));
  if (found.empty()) return NVML_ERROR_NOT_FOUND;
  if (room < count || samples == nullptr) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::ranges::copy(found, samples);
  return NVML_SUCCESS;
}

}  // namespace

#define ALIQUOT_DEFINE_LIST(name, Info, kind)                            \
  nvmlReturn_t name(nvmlDevice_t device, unsigned* count, Info* infos) { \
    return List(device, kind, count, infos);                             \
  }
#define ALIQUOT_DEFINE_LISTS(name, kind)                     \
  ALIQUOT_DEFINE_LIST(name, nvmlProcessInfo_v1_t, kind)      \
  ALIQUOT_DEFINE_LIST(name##_v2, nvmlProcessInfo_v2_t, kind) \
  ALIQUOT_DEFINE_LIST(name##_v3, nvmlProcessInfo_v2_t, kind)

ALIQUOT_DEFINE_LISTS(nvmlDeviceGetComputeRunningProcesses, Kind::kCompute)
ALIQUOT_DEFINE_LISTS(nvmlDeviceGetGraphicsRunningProcesses, Kind::kGraphics)
ALIQUOT_DEFINE_LISTS(nvmlDeviceGetMPSComputeRunningProcesses, Kind::kMps)

nvmlReturn_t nvmlInternalGetExportTable(const PrivateTable** table, const PrivateTableId* id) {
  static constexpr PrivateTable kTable = {
      sizeof(PrivateTable),
      {},
      {ListPrivately<Kind::kCompute>, ListPrivately<Kind::kGraphics>, ListPrivately<Kind::kMps>},
      {}};
  if (table == nullptr || id == nullptr || *id != kSmiTableId) return NVML_ERROR_INVALID_ARGUMENT;
  *table = &kTable;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t device,
                                                   nvmlProcessDetailList_v1_t* list) {
  return WithCard(device, {list}, [&](Library& library, unsigned card) {
    if (list->version != StructVersion<nvmlProcessDetailList_v1_t>(1)) {
      return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    }
    const Kind kind{list->mode};
    if (kind > Kind::kMps) return NVML_ERROR_INVALID_ARGUMENT;
    return Report(ProcessesOn(library, card, kind), list->numProcArrayEntries, list->procArray);
  });
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* samples,
                                             unsigned* count, unsigned long long last_seen) {
  return WithCard(device, {count}, [&](Library& library, unsigned card) {
    return ReportUsage(library, card, last_seen, *count, samples);
  });
}

nvmlReturn_t nvmlDeviceGetProcessesUtilizationInfo(nvmlDevice_t device,
                                                   nvmlProcessesUtilizationInfo_v1_t* info) {
  return WithCard(device, {info}, [&](Library& library, unsigned card) {
    if (info->version != StructVersion<nvmlProcessesUtilizationInfo_v1_t>(1)) {
      return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    }
    return ReportUsage(library, card, info->lastSeenTimeStamp, info->processSamplesCount,
                       info->procUtilArray);
  });
}

}  // namespace aliquot::nvml
