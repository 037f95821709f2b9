// One node's cards and what is booked on them. Bookings follow a card's UUID, and outlast a card
// or a whole inventory that goes away for a while.
#pragma once

#include <memory_resource>
#include <span>

#include "placement/booking.h"
#include "placement/swapping.h"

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
  bool has_swappable = false;  // Then `booked` may have more memory than `capacity`.
};

// A booking as a node counts it.
struct Footprint {
  explicit Footprint(const Booking& booking)
      : charges(ChargesOf(booking)),
        spans(SpansOf(booking)),
        largest_swappable(LargestSwappable(booking)),
        kind(booking.kind) {}

  Charges charges;
  Spans spans;
  Sizes largest_swappable;
  std::string kind;

  bool operator==(const Footprint&) const = default;
};

class NodeState {
 public:
  void SetInventory(Inventory inventory);

  void Charge(const Footprint& pod) { Apply(pod, true); }
  void Refund(const Footprint& pod) { Apply(pod, false); }

  // How many pods of each kind, other than the empty one, are booked on the card.
  using Kinds = std::map<std::string, int64_t>;
  const Kinds& KindsOn(size_t card) const;

  // In order of index. The other accessors take positions in this list.
  const std::vector<Card>& cards() const { return cards_; }
  std::span<const Room> rooms() const { return rooms_; }

  MemoryBook Memory(size_t card) const;

  // What instances take of a MIG card: all of it, if a booking there does not say where it lies.
  Segments Taken(size_t card) const;

  // Whether all cards have the same vendor, type and mode.
  bool uniform() const { return uniform_; }

  // Whether swappable tenants can be parked here.
  bool parks() const { return parks_; }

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
  struct Swappables {
    int64_t memory = 0;
    std::multiset<int64_t> largest;  // Of each pod.
  };

  void Apply(const Footprint& pod, bool add);
  void CountKind(const Footprint& pod, int change);
  void CountSwappable(const Footprint& pod, bool add);
  void Refresh();

  std::vector<Card> cards_;
  std::pmr::vector<Room> rooms_{DenseMemory()};
  double fullness_ = 0;
  bool uniform_ = true;
  bool parks_ = true;
  std::string vendor_;  // The first card's, so that fitting need not read the cards.
  std::vector<int64_t> links_;
  Charges charges_;
  std::map<std::string, std::multiset<Span>, std::less<>> spans_;
  std::map<std::string, Kinds> kinds_;
  std::map<std::string, Swappables, std::less<>> swappables_;
  std::pmr::vector<MemoryBook> memory_{DenseMemory()};  // By card, while any has a swappable pod.
};

}  // namespace aliquot::placement
