// The layout of the file that all processes of a simulated machine map.
//
// Nothing here needs repair after a SIGKILL. Each process writes figures only into its own column,
// totals are summed afresh over the living, and each shared value changes in one atomic step.
#pragma once

#include <atomic>
#include <cstdint>

#include "sim/settings.h"
#include "sim/time_slicing.h"

namespace aliquot::sim {

inline constexpr uint32_t kStateVersion = 2;
inline constexpr unsigned kMaxProcesses = 8192;
inline constexpr unsigned kUsageWindows = 4;

struct StateHeader {
  char magic[16];
  uint32_t version;
  uint32_t cards;
  uint64_t card_bytes;
  char boot_id[40];
};

// Names one process for ever: its slot in the low bits, and above them how often that slot was
// taken. Never 0.
using MemberId = uint64_t;

inline unsigned SlotOf(MemberId id) { return static_cast<unsigned>(id % kMaxProcesses); }

enum class Phase : uint32_t { kRunning, kLocked, kCheckpointed };

struct alignas(64) Slot {
  // A robust futex, held by a thread that lives as long as the process. The kernel clears the
  // thread's ID from it on death and on exec, so liveness is one load, in any PID namespace.
  std::atomic<uint32_t> life;
  std::atomic<Phase> phase;
  std::atomic<MemberId> id;
  std::atomic<MemberId> locker;  // Is waiting in cuCheckpointProcessLock for this process.
  uint64_t pid_namespace;
  uint32_t local_pid;
  uint32_t host_pid;
  uint32_t user;
  std::atomic<uint32_t> unmovable;  // Managed and IPC allocations, which forbid a checkpoint.
  std::atomic<bool> initialised;
  std::atomic<bool> in_call;
  std::atomic<bool> has_waiting_work;
  std::atomic<bool> restore_failed;
};

struct Holding {
  std::atomic<uint64_t> listed;    // NVML's figure for the process.
  std::atomic<uint64_t> unlisted;  // Managed memory, which only the card's figure includes.
  std::atomic<uint32_t> contexts;
  std::atomic<uint32_t> instance;  // The ID of the GPU instance that it has opened, or 0.
};

struct UsageWindow {
  std::atomic<uint64_t> number_and_busy;  // The window's number above 32 bits of busy time.
  std::atomic<MemberId> credited;
};

__extension__ using PackedMoment = unsigned __int128;

struct CardState {
  PackedMoment clock;
  std::atomic<uint64_t> peak_bytes;
  std::atomic<MigLayout> mig_layout;
  std::atomic<bool> mig_mode;
  UsageWindow windows[kUsageWindows];
  std::atomic<Nanos> work_ends[kMaxProcesses];  // On the service clock.
  Holding holdings[kMaxProcesses];
};

struct State {
  StateHeader header;
  std::atomic<uint32_t> slots_in_use;  // No slot from here on was ever taken.
  std::atomic<MemberId> admitting;     // Holds the right to take memory.
  Slot slots[kMaxProcesses];
  CardState cards[kMaxCards];
};

}  // namespace aliquot::sim
