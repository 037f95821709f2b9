#include "preload/seat.h"

#include "driver/find_card.h"
#include "parking/scene.h"
#include "preload/log.h"
#include "preload/nvml_list.h"

namespace aliquot::preload {

nvmlDevice_t FindNvmlDevice(const Uuid& uuid) {
  nvmlDevice_t device = nullptr;
  return driver::FindCard(Nvml(), uuid.ToText().c_str(), device) == NVML_SUCCESS ? device : nullptr;
}

Seat::Seat(Tenancy& tenancy, const Uuid& uuid, size_t ordinal)
    : tenancy_(tenancy), uuid_(uuid), nvml_index_(ordinal) {
  {
    const Phase phase("nvml");
    nvml_device_ = Nvml().nvmlInit_v2() == NVML_SUCCESS ? FindNvmlDevice(uuid) : nullptr;
  }
  unsigned index = 0;
  if (nvml_device_ != nullptr && Nvml().nvmlDeviceGetIndex(nvml_device_, &index) == NVML_SUCCESS) {
    nvml_index_ = index;
  }
  for (size_t level = 0; level < tenancy.depth(); ++level) {
    const auto column = tenancy.ledger(level).FindOrAddCard(uuid);
    if (!column) {
      Log(LogLevel::kError, "the ledger has no room for card %s, which will share another's budget",
          uuid.ToText().c_str());
    }
    columns_[level] = column.value_or(0);
  }

  struct stat pid_namespace {};
  party_key_ = parking::KeyOfTenant(tenancy.OutermostName().view());
  self_.card = uuid;
  self_.tenant_key = tenancy.ledger(tenancy.depth() - 1).key();
  self_.pid_namespace = stat("/proc/self/ns/pid", &pid_namespace) == 0 ? pid_namespace.st_ino : 0;
  self_.pid = static_cast<uint32_t>(getpid());
  std::ranges::copy(tenancy.InnerName().view(), self_.inner_name.begin());
}

// A ledger can outlive its processes, and even a reboot. A little of their debt stays, so that a
// series of short programs is still held to the share.
void Seat::ForgiveTheDeparted() {
  const Nanos latest = Now() + kSecond;
  for (size_t level = 0; level < tenancy_.depth(); ++level) {
    if (shared(level).paid_until <= latest) continue;
    tenancy_.ledger(level).Reap(column(level));
    if (tenancy_.ledger(level).Total(column(level)) == 0) shared(level).paid_until = latest;
  }
}

void Seat::Publish() {
  if (published_.load(std::memory_order_acquire)) return;
  const Lock lock(publish_mutex_);
  if (published_) return;
  ForgiveTheDeparted();
  const Phase phase("board");
  tenant::Folder folder;
  Status status = tenancy_.EnterFolder(uuid_, LimitsAt(tenancy_.depth() - 1), folder, membership_);
  tenant::Record first = self_;
  first.arrived_at = first.last_call = Now();
  if (status.ok()) status = record_.Publish(folder.board(), first);
  if (status.ok()) {
    const std::string_view path = folder.path().view();
    party_key_ = parking::KeyOfTenant({path.begin() + path.rfind('/') + 1, path.end()});
  } else {
    Log(LogLevel::kError,
        "%s; the limits hold, but this process is charged for its neighbours' time on the card, "
        "and they do not see it",
        status.message());
  }
  published_ = true;
}

void Seat::SetIdentity(identity::Identity identity) {
  driver_pid_ = identity.pid;
  tenant::OwnRecord::Store(record_->driver_pid, identity.pid);
  tenant::OwnRecord::Store(record_->identity_tier, static_cast<uint32_t>(identity.tier));
}

std::optional<uint64_t> Seat::MeasureHeld() const {
  NvmlList<nvmlProcessInfo_v2_t> list;
  if (driver_pid() == 0 || !ListComputeProcesses(nvml_device_, list)) return std::nullopt;
  for (const nvmlProcessInfo_v2_t& process : list.entries()) {
    if (process.pid != driver_pid()) continue;
    if (process.usedGpuMemory == kValueNotAvailable) return std::nullopt;
    return process.usedGpuMemory;
  }
  return 0;
}

}  // namespace aliquot::preload
