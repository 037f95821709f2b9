#include "tenant/ledger.h"

#include <sys/mman.h>

#include <bit>
#include <cerrno>

#include "core/crash_point.h"
#include "core/futex.h"
#include "core/size.h"
#include "tenant/draft.h"

namespace aliquot::tenant {
namespace {

// How many taken slots a newcomer tests for a dead owner before it uses a fresh one. Enough to
// keep the used part of the table small, while thousands can still join quickly.
constexpr int kProbesForDeadSlots = 8;

// A new ledger's description is written twice at most, by racing first users, and reads as zeros
// or as a part of itself until then. A file of any other size is someone else's, however it begins.
bool IsUnwritten(const Fd& file, const LedgerDescription& found) {
  const LedgerDescription fresh;
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size != 0 && size != static_cast<off_t>(fresh.FileSize())) return false;
  const auto* have = reinterpret_cast<const char*>(&found);
  const auto* want = reinterpret_cast<const char*>(&fresh);
  bool complete = true;
  for (size_t i = 0; i < sizeof fresh; ++i) {
    if (have[i] != want[i] && have[i] != 0) return false;
    complete &= have[i] == want[i];
  }
  return !complete;
}

std::optional<LedgerDescription> ReadDescription(const Fd& file) {
  std::array<char, sizeof(LedgerDescription)> bytes = {};
  if (pread(file.get(), bytes.data(), bytes.size(), 0) < 0) return std::nullopt;
  return std::bit_cast<LedgerDescription>(bytes);
}

bool WriteDescription(const Fd& file) {
  const LedgerDescription fresh;
  if (ftruncate(file.get(), static_cast<off_t>(fresh.FileSize())) != 0) return false;
  CrashPoint("ledger-sized");
  return ReserveSpace(file, 0, fresh.slots_offset) &&
         pwrite(file.get(), &fresh, sizeof fresh, 0) == sizeof fresh;
}

bool IsConsistent(const LedgerDescription& d, size_t file_size) {
  const bool aligned =
      (d.cards_offset | d.card_stride | d.slots_offset | d.slot_stride | d.held_offset) % 8 == 0;
  return aligned && d.cards_offset >= sizeof(LedgerHeader) && d.card_stride >= sizeof(LedgerCard) &&
         d.cards_offset + size_t{d.card_capacity} * d.card_stride <= d.slots_offset &&
         d.held_offset >= sizeof(LedgerSlot) &&
         d.held_offset + size_t{d.card_capacity} * 8 <= d.slot_stride && d.slot_capacity > 0 &&
         d.FileSize() <= file_size;
}

// Empty for a ledger that nobody has used yet.
Status PeekDescription(const Path& path, Fd& file, std::optional<LedgerDescription>& description) {
  struct stat status {};
  file = OpenRegular(path, O_RDONLY, &status);
  description = file.valid() ? ReadDescription(file) : std::nullopt;
  if (!description) return Status::SystemError("cannot read the ledger %s", path.c_str());
  if (description->magic == LedgerDescription().magic && description->version == kLedgerVersion &&
      IsConsistent(*description, static_cast<size_t>(status.st_size))) {
    return {};
  }
  if (!IsUnwritten(file, *description)) {
    return Status::Error("the ledger %s is damaged, or of another version", path.c_str());
  }
  description.reset();
  return {};
}

// Zeros where the file has been cut short.
template <typename Part>
bool PeekPart(const Fd& file, size_t offset, Part& part) {
  char* bytes = reinterpret_cast<char*>(&part);
  std::fill_n(bytes, sizeof part, 0);
  return pread(file.get(), bytes, sizeof part, static_cast<off_t>(offset)) >= 0;
}

}  // namespace

Status Ledger::Create(const Path& path) {
  if (access(path.c_str(), F_OK) == 0) return {};
  // The file gets its name only when it has its mode, so that no other user is ever shut out.
  if (!CreateEmptyIfAbsent(path, 0666).ok()) {
    return Status::SystemError("cannot create the ledger %s", path.c_str());
  }
  CrashPoint("ledger-created");
  return {};
}

bool Ledger::IsForeignFile(const Path& path) {
  const Fd file = OpenRegular(path, O_RDONLY);
  const auto found = file.valid() ? ReadDescription(file) : std::nullopt;
  return found && !IsUnwritten(file, *found) && found->magic != LedgerDescription().magic;
}

Status Ledger::Peek(const Path& path, std::span<LedgerCard> cards) {
  Fd file;
  std::optional<LedgerDescription> found;
  ALIQUOT_RETURN_IF_ERROR(PeekDescription(path, file, found));
  std::array<char, LedgerDescription().slots_offset> start;
  bool read = PeekPart(file, 0, start);
  for (size_t index = 0; index < cards.size(); ++index) {
    char* copy = reinterpret_cast<char*>(&cards[index]);
    const size_t offset = found ? found->cards_offset + index * found->card_stride : 0;
    if (!found || index >= found->card_capacity) {
      std::fill_n(copy, sizeof(LedgerCard), 0);
    } else if (offset + sizeof(LedgerCard) <= start.size()) {
      std::copy_n(&start[offset], sizeof(LedgerCard), copy);
    } else {
      read &= PeekPart(file, offset, cards[index]);
    }
  }
  return read ? Status() : Status::SystemError("cannot read the ledger %s", path.c_str());
}

Status Ledger::PeekThreads(const Path& path, Threads& threads) {
  Fd file;
  std::optional<LedgerDescription> found;
  threads = {};
  ALIQUOT_RETURN_IF_ERROR(PeekDescription(path, file, found));
  if (!found) return {};
  LedgerHeader header;
  bool read = PeekPart(file, 0, header);
  const uint32_t used = std::min({header.slots_used.load(), found->slot_capacity, kMaxProcesses});
  for (uint32_t index = 0; index < used; ++index) {
    LedgerSlot slot;
    read &= PeekPart(file, found->slots_offset + size_t{index} * found->slot_stride, slot);
    if ((slot.calling | slot.waiting) == 0 || !IsLockBlocked(file, index, LockMode::kShared)) {
      continue;
    }
    threads.calling |= slot.calling != 0;
    threads.waiting |= slot.waiting != 0;
  }
  return read ? Status() : Status::SystemError("cannot read the ledger %s", path.c_str());
}

Status Ledger::Map(const Path& path, Fd& file) {
  file = OpenRegular(path, O_RDWR);
  auto found = file.valid() ? ReadDescription(file) : std::nullopt;
  if (found && IsUnwritten(file, *found)) {
    found = WriteDescription(file) ? std::optional(LedgerDescription()) : std::nullopt;
  }
  struct stat status {};
  if (!found || fstat(file.get(), &status) != 0) {
    return Status::SystemError("cannot open the ledger %s", path.c_str());
  }
  if (found->magic != LedgerDescription().magic) {
    return Status::Error("%s is not a ledger", path.c_str());
  }
  if (found->version != kLedgerVersion) {
    return Status::Error("the ledger %s has version %u, and this release reads only %u",
                         path.c_str(), found->version, kLedgerVersion);
  }
  if (!IsConsistent(*found, static_cast<size_t>(status.st_size))) {
    return Status::Error("the ledger %s is damaged or cut short", path.c_str());
  }
  mapping_ = Mapping(file, found->FileSize(), PROT_READ | PROT_WRITE);
  if (!mapping_.valid()) return Status::SystemError("cannot map the ledger %s", path.c_str());
  path_ = path;
  id_ = FileId::Of(status);
  description_ = *found;
  return {};
}

Status Ledger::Open(const Path& path) {
  Fd file;
  return Map(path, file);
}

Status Ledger::Join(const Path& path) {
  const ForkBarrier barrier;
  Fd file;
  ALIQUOT_RETURN_IF_ERROR(Map(path, file));
  spare_ = Reopen();
  return TakeSlot(file);
}

Status Ledger::TakeSlot(const Fd& file) {
  errno = EAGAIN;
  const auto settled = [&](uint32_t index) {
    return TryToTake(file, index) || !IsLockConflict(errno);
  };
  [&] {
    const uint32_t used = slots_used();
    for (uint32_t index = 0; index < used; ++index) {
      if (slot(index).taken.load() == 0 && settled(index)) return;
    }
    for (int probe = 0; probe < kProbesForDeadSlots && used > 0; ++probe) {
      if (settled(header().probe_cursor.fetch_add(1) % used)) return;
    }
    for (uint32_t step = 0; step < description_.slot_capacity; ++step) {
      if (settled((used + step) % description_.slot_capacity)) return;
    }
  }();
  if (own_slot_ != kNoSlot) return {};
  if (!IsLockConflict(errno))
    return Status::SystemError("cannot join the ledger %s", path_.c_str());
  return Status::Error("the tenant already has %u processes that use the GPU, which is the limit",
                       description_.slot_capacity);
}

bool Ledger::TryToTake(const Fd& file, uint32_t index) {
  if (index >= slots_used() && !ReserveSpace(file, SlotOffset(index), description_.slot_stride)) {
    return false;
  }
  if (!ClearIfDead(file, index)) return false;
  CrashPoint("slot-cleared");
  if (!SetLock(file, index, LockMode::kExclusive)) {
    const int error = errno;
    SetLock(file, index, LockMode::kNone);
    errno = error;
    return false;
  }
  CrashPoint("slot-locked");
  slot(index).taken.store(1);
  slot(index).pid.store(static_cast<uint32_t>(getpid()));
  uint32_t used = header().slots_used.load();
  while (used <= index && !header().slots_used.compare_exchange_weak(used, index + 1)) {
  }
  own_slot_ = index;
  CrashPoint("slot-taken");
  return true;
}

// The shared lock proves that the slot has no owner and keeps it so. Being shared, it does not make
// the slot look alive to another process that is reaping it too. The caller is left holding it.
bool Ledger::ClearIfDead(const Fd& file, uint32_t index) {
  if (!SetLock(file, index, LockMode::kShared)) return false;
  for (CardIndex card = 0; card < description_.card_capacity; ++card) held(index, card).store(0);
  slot(index).calling.store(0);
  slot(index).waiting.store(0);
  slot(index).taken.store(0);
  return true;
}

std::optional<Ledger::CardIndex> Ledger::FindOrAddCard(const Uuid& uuid) {
  for (CardIndex index = 0; index < description_.card_capacity; ++index) {
    uint64_t key = 0;
    if (card(index).key.compare_exchange_strong(key, uuid.Key()) || key == uuid.Key()) return index;
  }
  return std::nullopt;
}

bool Ledger::Admit(CardIndex index, uint64_t bytes, uint64_t limit) {
  std::atomic<uint64_t>& own = held(own_slot_, index);
  const uint64_t before = own.load();
  while (true) {
    uint64_t admissions = card(index).admissions.load();
    if (limit != 0 && bytes > Excess(limit, Total(index))) return false;
    own.store(before + bytes);
    CrashPoint("admit-raised");
    if (card(index).admissions.compare_exchange_strong(admissions, admissions + 1)) break;
    own.store(before);
  }
  CrashPoint("admit-committed");
  return true;
}

void Ledger::SetHeld(CardIndex card, uint64_t bytes) { held(own_slot_, card).store(bytes); }

uint64_t Ledger::Total(CardIndex card) const {
  uint64_t total = 0;
  for (uint32_t index = slots_used(); index-- > 0;) {
    total += std::min(held(index, card).load(), kMaxSize);
  }
  return total;
}

// The path can be removed under a running tenant, and the program can close the spare descriptor.
// The locks of another file with the same name or number say nothing about this one.
Fd Ledger::Reopen() const {
  struct stat status {};
  Fd file = OpenRegular(path_, O_RDONLY, &status);
  if (file.valid() && FileId::Of(status) == id_) return file;
  if (fstat(spare_.get(), &status) != 0 || FileId::Of(status) != id_) return {};
  return Fd(fcntl(spare_.get(), F_DUPFD_CLOEXEC, 0));
}

bool Ledger::Reap(CardIndex card) {
  std::optional<ForkBarrier> barrier;
  Fd file;
  bool reaped = false;
  for (uint32_t index = slots_used(); index-- > 0;) {
    if (index == own_slot_ || held(index, card).load() == 0) continue;
    if (!barrier) {
      barrier.emplace();
      file = Reopen();
    }
    if (!file.valid()) return false;
    if (!ClearIfDead(file, index)) continue;
    CrashPoint("reap-cleared");
    SetLock(file, index, LockMode::kNone);
    reaped = true;
  }
  return reaped;
}

void Ledger::AnnounceGrantChange() { FutexSignalInFile(header().grant_epoch); }

void Ledger::WaitForGrantChange(uint32_t seen_epoch, Nanos at_most) const {
  FutexWait(header().grant_epoch, seen_epoch, at_most);
}

uint64_t Ledger::key() const { return Hash({reinterpret_cast<const char*>(&id_), sizeof id_}); }

uint32_t Ledger::slots_used() const {
  return std::min(header().slots_used.load(), description_.slot_capacity);
}

LedgerCard& Ledger::card(CardIndex index) const {
  return mapping_.At<LedgerCard>(description_.cards_offset +
                                 size_t{index} * description_.card_stride);
}

size_t Ledger::SlotOffset(uint32_t index) const {
  return description_.slots_offset + size_t{index} * description_.slot_stride;
}

LedgerSlot& Ledger::slot(uint32_t index) const {
  return mapping_.At<LedgerSlot>(SlotOffset(index));
}

std::atomic<uint64_t>& Ledger::held(uint32_t slot, CardIndex card) const {
  return mapping_.At<std::atomic<uint64_t>>(SlotOffset(slot) + description_.held_offset +
                                            size_t{card} * 8);
}

}  // namespace aliquot::tenant
