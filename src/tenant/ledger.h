// What a tenant's processes hold now.
//
// Each process writes only its own slot, and a card's total is the sum over the slots, so there is
// no shared sum that a death could leave wrong. Admission takes no lock: a process raises its own
// figure, and the raise counts if nobody else was admitted since it added up the slots. A process
// that is killed or stopped at any instruction therefore delays no other.
#pragma once

#include "tenant/ledger_format.h"
#include "tenant/liveness.h"

namespace aliquot::tenant {

class Ledger {
 public:
  using CardIndex = uint32_t;

  // Creates an empty ledger that every user who can reach it can join. An existing one is kept.
  static Status Create(const Path& path);

  // Whether the path names something that is neither a ledger nor an empty file.
  static bool IsForeignFile(const Path& path);

  // Copies the columns of the cards, without mapping or changing the file, so that nothing a tenant
  // does to it can harm the caller. Those of a ledger that nobody has used yet are all zeros.
  static Status Peek(const Path& path, std::span<LedgerCard> cards);

  // In the same way: whether a live process has threads in a CUDA call, or waiting to make one.
  struct Threads {
    bool calling = false;
    bool waiting = false;
  };
  static Status PeekThreads(const Path& path, Threads& threads);

  // Opens a ledger to look at it, to reap it or to announce a change.
  Status Open(const Path& path);

  // Opens a ledger and takes a slot, until this object or the process ends.
  Status Join(const Path& path);

  // Gives the card its column if it has none yet. Empty when all columns are in use.
  std::optional<CardIndex> FindOrAddCard(const Uuid& uuid);

  // Adds `bytes` to what this process holds, unless the total would pass `limit` (0: none). Of
  // racing requests of which one fits, exactly one is admitted.
  //
  // Admit and SetHeld need Join, and the caller orders its own threads' calls for one card.
  bool Admit(CardIndex card, uint64_t bytes, uint64_t limit);

  // Records what this process holds, whatever the limit.
  void SetHeld(CardIndex card, uint64_t bytes);

  // Includes dead processes until they are reaped.
  uint64_t Total(CardIndex card) const;

  // Returns the memory of dead processes. True if there was any. One system call for each other
  // process that holds memory on the card.
  bool Reap(CardIndex card);

  // Tells the tenant's processes to read their grant again, and wakes those that wait for that.
  void AnnounceGrantChange();
  uint32_t grant_epoch() const { return header().grant_epoch.load(std::memory_order_acquire); }
  void WaitForGrantChange(uint32_t seen_epoch, Nanos at_most) const;

  // The same for all processes of the tenant, in whatever namespace.
  uint64_t key() const;

  const LedgerDescription& description() const { return description_; }
  LedgerHeader& header() const { return mapping_.At<LedgerHeader>(0); }
  uint32_t slots_used() const;
  LedgerCard& card(CardIndex index) const;
  LedgerSlot& slot(uint32_t index) const;
  LedgerSlot& own_slot() const { return slot(own_slot_); }
  std::atomic<uint64_t>& held(uint32_t slot, CardIndex card) const;

 private:
  static constexpr uint32_t kNoSlot = UINT32_MAX;

  size_t SlotOffset(uint32_t index) const;
  Status Map(const Path& path, Fd& file);
  Fd Reopen() const;
  Status TakeSlot(const Fd& file);
  bool TryToTake(const Fd& file, uint32_t index);
  bool ClearIfDead(const Fd& file, uint32_t index);

  Path path_;
  FileId id_;
  LedgerDescription description_;  // A checked copy, which no scribbling can change.
  Mapping mapping_;
  Fd spare_;  // A second open of the file, with no lasting lock.
  uint32_t own_slot_ = kNoSlot;
};

}  // namespace aliquot::tenant
