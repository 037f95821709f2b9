// The board: one small public record for each process and card, which says what the process holds
// and whether it is busy (docs/formats.md).
//
// Only its process writes a record, through a mapping. Everyone else reads it with pread and
// believes it only within bounds, so a record that is cut, replaced or scribbled on harms nobody
// but its writer.
#pragma once

#include <atomic>

#include "core/grant.h"
#include "tenant/liveness.h"

namespace aliquot::tenant {

enum class MemoryKind : uint8_t {
  kBuffers,   // Plain and pitched buffers, arrays and virtual memory.
  kManaged,   // Managed memory, wherever it lies at the moment.
  kPools,     // Stream-ordered pools and graph memory.
  kModules,   // Loaded code and its variables.
  kContexts,  // Contexts, with their stacks, heaps and all else that the driver takes for them.
};
inline constexpr size_t kMemoryKinds = 5;

// The longest that one claim to be busy or waiting stands. A live process renews it.
inline constexpr Nanos kLease = 200 * kMillisecond;

// The most records of one tenant and card that a reader looks at.
inline constexpr size_t kMaxRecords = 4096;

// Later releases only add fields at the end. A reader takes those that it knows.
struct Record {
  std::array<char, 4> magic = {'A', 'L', 'Q', 'B'};
  uint32_t version = 1;
  Uuid card;
  uint64_t tenant_key = 0;     // Ledger::key() of the tenant in whose folder the record lies.
  uint64_t pid_namespace = 0;  // The inode of /proc/self/ns/pid, or 0 if that is unknown.
  uint32_t pid = 0;            // In that namespace.
  uint32_t driver_pid = 0;     // As NVML lists the process, or 0 if that is unknown.
  uint32_t identity_tier = 0;  // An identity::Tier.
  uint32_t shares_memory = 0;  // 1 once the process has exported or imported memory.

  Nanos busy_until = 0;      // A lease: it has work in flight.
  Nanos waiting_until = 0;   // A lease: it holds a launch back, for the sake of the card's rules.
  Nanos sampling_until = 0;  // A lease: its sampler may call the driver.
  Nanos paid_until = 0;      // These two are the tenant's pacing::Account.
  Nanos borrow_clock = 0;
  Nanos last_active = 0;

  // Totals since the process began to use the card.
  Nanos card_time = 0;      // Its part of the card's time,
  Nanos borrowed_time = 0;  // of which this much was beyond the tenant's share.
  Nanos waiting_time = 0;
  uint64_t refusals = 0;

  std::array<uint64_t, kMemoryKinds> held = {};  // Bytes, by MemoryKind.

  // The innermost tenant, if the process is in one nested within the folder's. Else empty.
  std::array<char, kMaxNameLength + 1> inner_name = {};

  // Counts only where it is less urgent than the grant's, as an inner grant can make it.
  int32_t priority = -kMaxPriority;

  // 1 while the process pays nothing for the card, whatever `busy_until` says. That lease is taken
  // at a launch but ends only at a sample, so it overstates short work, and this does not.
  uint32_t uncharged = 0;

  // For parking. A record of kShortestRecord bytes has zeros here.
  Nanos arrived_at = 0;
  Nanos last_call = 0;  // Only in a swappable tenant, and only roughly.
  Nanos wanted_since = 0;
  Nanos wanted_until = 0;  // A lease: it waits for `wanted` bytes that the card does not have.
  uint64_t wanted = 0;
  uint64_t taking = 0;  // Bytes that calls under way have reserved.
  uint64_t served = 0;  // 1 once `wanted` is there, and the call is being made again.

  uint64_t TotalHeld() const;
};
static_assert(sizeof(Record) == 304);
inline constexpr size_t kShortestRecord = 248;

// Whether a lease stands. One that ends later than any honest process would set does not.
inline bool InForce(Nanos lease, Nanos now) { return lease > now && lease <= now + 2 * kLease; }

// A process's own record. Until Publish succeeds it is kept in private memory.
class OwnRecord {
 public:
  OwnRecord() = default;
  OwnRecord(const OwnRecord&) = delete;
  OwnRecord& operator=(const OwnRecord&) = delete;

  // Puts the record on a tenant's board for as long as this object and the process live, and
  // removes some records of dead processes. Call it once, before other threads use the record.
  Status Publish(const Path& board, const Record& initial);

  // Fields may be set from any thread, through Store and Add.
  Record* operator->() { return record_; }

  template <typename Field>
  static void Store(Field& field, Field value) {
    std::atomic_ref(field).store(value, std::memory_order_relaxed);
  }

  template <typename Field>
  static void Add(Field& field, Field amount) {
    std::atomic_ref(field).fetch_add(amount, std::memory_order_relaxed);
  }

 private:
  Record private_;
  Record* record_ = &private_;
  Mapping mapping_;
};

// Empty if the file is not a whole record of a version that we know.
std::optional<Record> ReadRecord(const Fd& file);

// Whether the process that wrote the record still lives.
bool IsAlive(const Fd& file);

// The start of the names of all records for one card.
Text<24> RecordPrefix(const Uuid& card);

// Calls visit(name, file, record) for each record of a live process on one tenant's board, of one
// card or, if `card` is null, of all. `visit` may take the Fd.
template <typename Visit>
void ForEachRecord(const Path& board, const Uuid* card, Visit visit) {
  const Text<24> prefix = card != nullptr ? RecordPrefix(*card) : Text<24>();
  size_t entries = 0;
  ForEachEntry(board, [&](std::string_view name) {
    if (name.starts_with(prefix.view())) {
      Fd file = OpenRegular(Join(board, name), O_RDONLY);
      const auto record = file.valid() && IsAlive(file) ? ReadRecord(file) : std::nullopt;
      if (record && (card == nullptr || record->card == *card)) visit(name, file, *record);
    }
    return ++entries < 2 * kMaxRecords;
  });
}

}  // namespace aliquot::tenant
