// The ledger file, byte for byte (docs/formats.md). All zeros after the description is an empty
// ledger. Fields are only ever added, in the reserved space or by larger strides.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/clock.h"
#include "core/grant.h"

namespace aliquot::tenant {

inline constexpr uint32_t kLedgerVersion = 1;
inline constexpr uint32_t kMaxProcesses = 4096;

// Written once. Readers take every position from it, not from their own constants.
struct LedgerDescription {
  std::array<char, 8> magic = {'A', 'L', 'Q', 'L', 'E', 'D', 'G', 'R'};
  uint32_t version = kLedgerVersion;
  uint32_t card_capacity = kMaxCards;
  uint32_t cards_offset = 128;
  uint32_t card_stride = 128;
  uint32_t slot_capacity = kMaxProcesses;
  uint32_t slots_offset = 8192;
  uint32_t slot_stride = 64 + 8 * kMaxCards;
  uint32_t held_offset = 64;  // Within a slot: one 64-bit count of bytes for each card.
  std::array<uint32_t, 6> reserved = {};

  size_t FileSize() const { return slots_offset + size_t{slot_capacity} * slot_stride; }
};

struct LedgerHeader {
  LedgerDescription description;
  std::atomic<uint32_t> grant_epoch;  // Raised after the grant changes. A futex.
  std::atomic<uint32_t> slots_used;   // No slot from this one on was ever taken.
  std::atomic<uint32_t> probe_cursor;

  // How a process whose work makes no progress tells the others, on whatever card.
  std::atomic<uint32_t> stalls_ended;
  std::atomic<Nanos> stalled_until;    // A lease.
  std::atomic<uint64_t> stalled_by;    // Any number that is the writer's own.
  std::atomic<uint64_t> stalled_card;  // Uuid::Key().
};

struct LedgerCard {
  std::atomic<uint64_t> key;            // Uuid::Key(), or 0 while unused.
  std::atomic<uint64_t> admissions;     // Raised by each admission, which orders them.
  std::atomic<uint64_t> context_bytes;  // The least that a context was seen to take, or 0.
  std::atomic<uint64_t> refusals;
  std::atomic<Nanos> paid_until;  // These two are the tenant's pacing::Account.
  std::atomic<Nanos> borrow_clock;
  std::atomic<int32_t> priced_share;  // The share at which paid_until was reckoned, or 0.

  // As in Record, but of all the processes that the tenant and those nested in it ever had. Each
  // is raised before the record's.
  std::atomic<Nanos> card_time;
  std::atomic<Nanos> borrowed_time;
  std::atomic<Nanos> waiting_time;
};

// The process that owns slot N holds an exclusive lock on byte N of the file.
struct LedgerSlot {
  std::atomic<uint32_t> taken;  // Only a hint of where to look; the lock decides.
  std::atomic<uint32_t> pid;    // In the process's own namespace, for people.

  // Only in a swappable tenant: its threads that are in a CUDA call, and that wait to make one.
  std::atomic<uint32_t> calling;
  std::atomic<uint32_t> waiting;
};

static_assert(sizeof(LedgerDescription) == 64 && sizeof(LedgerHeader) <= 128);
static_assert(sizeof(LedgerCard) <= 128 && std::atomic<uint64_t>::is_always_lock_free);

}  // namespace aliquot::tenant
