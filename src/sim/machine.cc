#include "sim/machine.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "sim/procfs.h"
#include "sim/state_file.h"

namespace aliquot::sim {
namespace {

// Has the kernel clear `word` when the calling thread ends.
void HoldUntilDeath(std::atomic<uint32_t>& word) {
  static thread_local robust_list_head head;
  static thread_local robust_list entry;
  head.list.next = &entry;
  entry.next = &head.list;
  head.futex_offset = reinterpret_cast<intptr_t>(&word) - reinterpret_cast<intptr_t>(&entry);
  if (syscall(SYS_set_robust_list, &head, sizeof head) != 0) {
    SetupError("no robust futexes here, so this process's memory will outlive it").Print();
  }
  word = static_cast<uint32_t>(syscall(SYS_gettid));
}

uint32_t WindowNumber(Nanos time) { return static_cast<uint32_t>(time / kUsagePeriod); }

}  // namespace

Machine::Machine(Settings settings)
    : settings_(std::move(settings)), state_(StateFile(settings_).Map()) {}

Machine::~Machine() { munmap(state_, sizeof(State)); }

MemberId Machine::Join() {
  const uint64_t pid_namespace = PidNamespaceOf("/proc/self");
  const std::vector<uint32_t> pids = PidsOf(settings_.host_proc + "/self");

  const StateFile one_at_a_time(settings_);
  unsigned index = 0;
  while (index < kMaxProcesses && IsAlive(index)) ++index;
  if (index == kMaxProcesses) {
    throw SetupError("the machine already has " + std::to_string(kMaxProcesses) + " processes");
  }

  for (unsigned number = 0; number < settings_.cards; ++number) {
    card(number).work_ends[index] = 0;
    Holding& holding = card(number).holdings[index];
    holding.listed = holding.unlisted = holding.contexts = holding.instance = 0;
  }
  Slot& mine = slot(index);
  mine.id = (mine.id / kMaxProcesses + 1) * kMaxProcesses + index;
  mine.phase = Phase::kRunning;
  mine.locker = mine.unmovable = 0;
  mine.initialised = mine.in_call = mine.has_waiting_work = mine.restore_failed = false;
  mine.pid_namespace = pid_namespace;
  mine.local_pid = static_cast<uint32_t>(getpid());
  mine.host_pid = pids.empty() ? mine.local_pid : pids.front();
  mine.user = geteuid();
  state_->slots_in_use = std::max(slots_in_use(), index + 1);
  HoldUntilDeath(mine.life);
  return mine.id;
}

bool Machine::IsAlive(unsigned index) const { return (slot(index).life & FUTEX_TID_MASK) != 0; }

bool Machine::IsResident(unsigned index) const {
  return IsAlive(index) && slot(index).phase != Phase::kCheckpointed;
}

bool Machine::CanOpen(unsigned number) const {
  const MigSeat& seat = settings_.seats[number];
  if (seat.profile == nullptr) return !IsSplit(number);
  const MigPlace place = card(number).mig_layout.load()[seat.start];
  return place.has_compute && place.profile_id == seat.profile->id;
}

uint64_t Machine::UsedBytes(unsigned number) const {
  const uint32_t own = settings_.seats[number].tag();
  uint64_t used = 0;
  for (unsigned index = 0, end = slots_in_use(); index < end; ++index) {
    const Holding& holding = card(number).holdings[index];
    if (own != 0 && holding.instance != own) continue;
    if (IsResident(index)) used += holding.listed + holding.unlisted;
  }
  return std::min(used, settings_.usable_bytes(number));
}

bool Machine::Admit(MemberId taker, std::span<const uint64_t> bytes,
                    const std::function<void()>& take) {
  for (unsigned attempt = 0;; ++attempt) {
    MemberId holder = state_->admitting;
    if (holder == 0 || !IsMember(holder)) {
      if (state_->admitting.compare_exchange_strong(holder, taker)) break;
    } else {
      usleep(std::min(attempt, 100U) * 20);
    }
  }

  uint64_t totals[kMaxCards] = {};
  bool fits = true;
  for (unsigned number = 0; number < bytes.size(); ++number) {
    if (bytes[number] != 0) totals[number] = UsedBytes(number) + bytes[number];
    fits &= totals[number] <= settings_.usable_bytes(number);
  }
  if (fits) {
    for (unsigned number = 0; number < bytes.size(); ++number) {
      if (totals[number] > card(number).peak_bytes) card(number).peak_bytes = totals[number];
    }
    take();
  }
  state_->admitting = 0;
  return fits;
}

void Machine::Settle(unsigned number, Timeline& timeline) const {
  CardState& shared = card(number);
  std::vector<Nanos>& ends = timeline.ends;
  for (;;) {
    const PackedMoment seen = __sync_val_compare_and_swap(&shared.clock, 0, 0);
    const auto from = std::bit_cast<Moment>(seen);
    const Nanos wall = std::max(Now(), from.wall);

    ends.clear();
    MemberId credited = 0;
    for (unsigned index = 0, end = slots_in_use(); index < end; ++index) {
      const Nanos work_end = shared.work_ends[index];
      if (work_end <= from.service || !IsAlive(index)) continue;
      ends.push_back(work_end);
      if (WindowNumber(wall) % ends.size() == 0) credited = slot(index).id;
    }
    std::sort(ends.begin(), ends.end());

    timeline.now = {wall, ServiceAt(from, ends, wall)};
    const auto next = std::bit_cast<PackedMoment>(timeline.now);
    if (!__sync_bool_compare_and_swap(&shared.clock, seen, next)) continue;

    if (!ends.empty()) {
      RecordBusy(number, from.wall, std::min(wall, WallAt(from, ends, ends.back())), credited);
    }
    ends.erase(ends.begin(), std::upper_bound(ends.begin(), ends.end(), timeline.now.service));
    return;
  }
}

void Machine::RecordBusy(unsigned number, Nanos from, Nanos to, MemberId credited) const {
  for (from = std::max(from, to - 2 * kUsagePeriod); from < to;) {
    const Nanos until = std::min(to, (from / kUsagePeriod + 1) * kUsagePeriod);
    const uint64_t fresh = uint64_t{WindowNumber(from)} << 32U;
    UsageWindow& window = card(number).windows[WindowNumber(from) % kUsageWindows];
    uint64_t seen = window.number_and_busy;
    while (!window.number_and_busy.compare_exchange_weak(
        seen, std::max(seen, fresh) + static_cast<uint64_t>(until - from))) {
    }
    window.credited = credited;
    from = until;
  }
}

Usage Machine::LastUsage(unsigned number) const {
  Timeline timeline;
  Settle(number, timeline);
  Usage usage = {.ended = timeline.now.wall / kUsagePeriod * kUsagePeriod};
  const uint32_t last = WindowNumber(usage.ended) - 1;
  const UsageWindow& window = card(number).windows[last % kUsageWindows];
  const uint64_t seen = window.number_and_busy;
  if (seen >> 32U != last) return usage;
  const Nanos busy = std::min<Nanos>(static_cast<uint32_t>(seen), kUsagePeriod);
  usage.percent = static_cast<unsigned>((busy * 100 + kUsagePeriod / 2) / kUsagePeriod);
  usage.credited = window.credited;
  return usage;
}

void SleepPrecisely(Nanos duration) {
  const int slack = prctl(PR_GET_TIMERSLACK);
  prctl(PR_SET_TIMERSLACK, 1UL);
  const timespec time = ToTimespec(duration);
  nanosleep(&time, nullptr);
  prctl(PR_SET_TIMERSLACK, static_cast<unsigned long>(slack));
}

}  // namespace aliquot::sim
