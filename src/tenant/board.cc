#include "tenant/board.h"

#include <sys/mman.h>

#include "core/crash_point.h"
#include "core/size.h"
#include "tenant/draft.h"

namespace aliquot::tenant {
namespace {

// How many records a newcomer tests for a dead writer. Names are random, so each newcomer sees
// other ones, and the dead stay a small part of the board.
constexpr int kRecordsSwept = 32;

void RemoveDeadRecords(const Path& board) {
  const int first = static_cast<int>(Hash(RandomName().view()) % kMaxRecords);
  int count = 0;
  ForEachEntry(board,
               [&](std::string_view) { return ++count < 2 * static_cast<int>(kMaxRecords); });
  int position = 0;
  ForEachEntry(board, [&](std::string_view name) {
    if (count > kRecordsSwept && (first + position) % count >= kRecordsSwept) {
      return ++position < count;
    }
    const Path path = Join(board, name);
    if (IsDraftName(name)) {
      RemoveIfAbandoned(path);
    } else if (const Fd file = OpenRegular(path, O_RDONLY); file.valid() && !IsAlive(file)) {
      unlink(path.c_str());
    }
    return ++position < count;
  });
}

}  // namespace

uint64_t Record::TotalHeld() const {
  uint64_t total = 0;
  for (const uint64_t bytes : held) total += bytes;
  return total;
}

Status OwnRecord::Publish(const Path& board, const Record& initial) {
  private_ = initial;
  RemoveDeadRecords(board);

  const ForkBarrier barrier;
  Draft draft(Join(board, RecordPrefix(initial.card).view()).Append(RandomName().view()));
  if (draft.WriteWithoutSweep({reinterpret_cast<const char*>(&initial), sizeof initial}).ok() &&
      SetLock(draft.descriptor(), 0, LockMode::kExclusive)) {
    CrashPoint("record-drafted");
    mapping_ = Mapping(draft.descriptor(), sizeof(Record), PROT_READ | PROT_WRITE);
  }
  if (!mapping_.valid() || !draft.Commit(0644).ok()) {
    return Status::SystemError("cannot write to the board %s", board.c_str());
  }
  record_ = &mapping_.At<Record>(0);
  CrashPoint("record-published");
  return {};
}

std::optional<Record> ReadRecord(const Fd& file) {
  const Record expected;
  Record record;
  if (pread(file.get(), &record, sizeof record, 0) < static_cast<ssize_t>(kShortestRecord) ||
      record.magic != expected.magic || record.version != expected.version) {
    return std::nullopt;
  }
  // Within these bounds no sum or difference that a reader makes can overflow.
  constexpr Nanos kLatest = Nanos{1} << 60U;
  for (Nanos* time :
       {&record.busy_until, &record.waiting_until, &record.sampling_until, &record.paid_until,
        &record.borrow_clock, &record.last_active, &record.card_time, &record.borrowed_time,
        &record.waiting_time, &record.arrived_at, &record.last_call, &record.wanted_since,
        &record.wanted_until}) {
    *time = std::clamp<Nanos>(*time, 0, kLatest);
  }
  for (uint64_t& bytes : record.held) bytes = std::min(bytes, kMaxSize / kMemoryKinds);
  for (uint64_t* bytes : {&record.wanted, &record.taking}) *bytes = std::min(*bytes, kMaxSize);
  record.inner_name.back() = '\0';
  if (!IsValidTenantName(record.inner_name.data())) record.inner_name = {};
  return record;
}

bool IsAlive(const Fd& file) { return IsLockBlocked(file, 0, LockMode::kShared); }

Text<24> RecordPrefix(const Uuid& card) { return Text<24>::Format("%016lx-", card.Key()); }

}  // namespace aliquot::tenant
