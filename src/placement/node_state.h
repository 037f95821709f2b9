// One node's cards and what is booked on them. Bookings follow a card's UUID, and outlast a card
// or a whole inventory that goes away for a while.
#pragma once

#include <memory_resource>
#include <span>

#include "placement/booking.h"

namespace aliquot::placement {

// For what filtering reads of every node. On the heap that would lie scattered among the pods, and
// each node would cost several walks of the page table. Thread-safe.
std::pmr::memory_resource* DenseMemory();

// What fitting reads of a card. A large cluster's cards do not fit the processor's caches, so the
// time to filter it goes by the size of this.
struct Room {
  Load capacity;
  Load booked;
  int numa = 0;
  Mode mode = Mode::kShared;
  bool healthy = true;
  bool cordoned = false;
};

class NodeState {
 public:
  void SetInventory(Inventory inventory);

  void Charge(const Charges& charges, const Spans& spans = {}) { Apply(charges, spans, true); }
  void Refund(const Charges& charges, const Spans& spans = {}) { Apply(charges, spans, false); }

  // Counts a booking's kind in or out on each card that it is charged.
  void CountKind(const Charges& charges, const std::string& kind, int change);

  // How many pods of each kind, other than the empty one, are booked on the card.
  using Kinds = std::map<std::string, int64_t>;
  const Kinds& KindsOn(size_t card) const;

  // In order of index. The other accessors take positions in this list.
  const std::vector<Card>& cards() const { return cards_; }
  std::span<const Room> rooms() const { return rooms_; }

  // What instances take of a MIG card: all of it, if a booking there does not say where it lies.
  Segments Taken(size_t card) const;

  // Whether all cards have the same vendor, type and mode.
  bool uniform() const { return uniform_; }

  const std::string& vendor(size_t card) const { return uniform_ ? vendor_ : cards_[card].vendor; }

  // Starts to load what fitting will read.
  void Prefetch() const;

  // 0 unless both cards report the same score.
  int64_t Link(size_t from, size_t to) const {
    return links_.empty() ? 0 : links_[from * cards_.size() + to];
  }

  // Over all cards, from 0 to 30 unless they are overbooked.
  double fullness() const { return fullness_; }

  bool empty() const { return cards_.empty() && charges_.empty(); }

 private:
  void Apply(const Charges& charges, const Spans& spans, bool add);
  void Refresh();

  std::vector<Card> cards_;
  std::pmr::vector<Room> rooms_{DenseMemory()};
  double fullness_ = 0;
  bool uniform_ = true;
  std::string vendor_;  // The first card's, so that fitting need not read the cards.
  std::vector<int64_t> links_;
  Charges charges_;
  std::map<std::string, std::multiset<Span>, std::less<>> spans_;
  std::map<std::string, Kinds> kinds_;
};

}  // namespace aliquot::placement
