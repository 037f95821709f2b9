#include "tenant/reservation.h"

#include <sys/mman.h>

#include "core/size.h"
#include "tenant/board.h"
#include "tenant/draft.h"
#include "tenant/folder.h"

// A reservation is an empty file in the runtime directory, named ".reserve1-CARD-BYTES-RANDOM" and
// locked by its holder.
namespace aliquot::tenant {
namespace {

constexpr std::string_view kSwappableSuffix = "-swappable";

Text<48> Prefix(const Uuid& card) {
  return Text<48>(".reserve1-").Append(RecordPrefix(card).view());
}

}  // namespace

Reservation::~Reservation() {
  if (lock_.valid()) unlink(path_.c_str());
}

Status Reservation::Place(const Path& runtime, const Uuid& card, uint64_t bytes,
                          ReservedFor holder) {
  path_ = Join(runtime, Prefix(card).view()).AppendFormat("%lu-%s", bytes, RandomName().c_str());
  if (holder == ReservedFor::kSwappable) path_.Append(kSwappableSuffix);
  const ForkBarrier barrier;
  Draft draft(path_);
  if (draft.Write("").ok() && SetLock(draft.descriptor(), 0, LockMode::kExclusive)) {
    lock_ = Mapping(draft.descriptor(), 1, PROT_READ);
  }
  if (lock_.valid() && draft.Commit(0644).ok()) return {};
  return Status::SystemError("cannot reserve room in %s", runtime.c_str());
}

Reserved ReservedOn(const Path& runtime, const Uuid& card) {
  const Text<48> prefix = Prefix(card);
  size_t entries = 0;
  Reserved reserved;
  ForEachEntry(runtime, [&](std::string_view name) {
    if (name.starts_with(prefix.view())) {
      const Path path = Join(runtime, name);
      const Fd file = OpenRegular(path, O_RDONLY);
      name.remove_prefix(prefix.view().size());
      if (file.valid() && IsAlive(file)) {
        const uint64_t bytes = ParseSize(TakeUntil(name, '-'), 1).value_or(0);
        reserved.bytes += bytes;
        if (name.ends_with(kSwappableSuffix)) reserved.for_swappable += bytes;
      } else if (file.valid()) {
        unlink(path.c_str());
      }
    }
    return ++entries < kMaxTenants;
  });
  return reserved;
}

uint64_t ReservationWatch::ReservedBytes(const Path& runtime, const Uuid& card) {
  // A holder can die without changing the directory.
  if (runtime_.Changed(runtime) || bytes_ != 0) bytes_ = ReservedOn(runtime, card).bytes;
  return bytes_;
}

}  // namespace aliquot::tenant
