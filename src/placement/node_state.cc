#include "placement/node_state.h"

#include "placement/policy.h"

namespace aliquot::placement {
namespace {

int64_t Reported(const Links& links, const Card& from, const Card& to) {
  const auto row = links.find(from.uuid);
  if (row == links.end()) return 0;
  const auto score = row->second.find(to.uuid);
  return score == row->second.end() ? 0 : score->second;
}

}  // namespace

std::pmr::memory_resource* DenseMemory() {
  static auto* const pool = new std::pmr::synchronized_pool_resource;  // Outlives every user.
  return pool;
}

void NodeState::SetInventory(Inventory inventory) {
  cards_ = std::move(inventory.cards);
  std::sort(cards_.begin(), cards_.end(), [](const Card& left, const Card& right) {
    return left.index != right.index ? left.index < right.index : left.uuid < right.uuid;
  });
  uniform_ = std::ranges::all_of(cards_, [&](const Card& card) {
    const Card& first = cards_.front();
    return card.vendor == first.vendor && card.type == first.type && card.mode == first.mode;
  });
  parks_ = std::ranges::all_of(cards_, &Card::parks);
  vendor_ = cards_.empty() ? "" : cards_.front().vendor;
  links_.clear();
  if (!inventory.links.empty()) {
    for (const Card& from : cards_) {
      for (const Card& to : cards_) {
        const int64_t score = Reported(inventory.links, from, to);
        links_.push_back(&from != &to && score == Reported(inventory.links, to, from) ? score : 0);
      }
    }
  }
  Refresh();
}

void NodeState::Prefetch() const {
  for (const Room& room : rooms_) __builtin_prefetch(&room);
}

Segments NodeState::Taken(size_t card) const {
  Segments taken = 0;
  int64_t instances = 0;
  if (const auto found = spans_.find(cards_[card].uuid); found != spans_.end()) {
    for (const Span& span : found->second) taken |= span.segments();
    instances = std::ssize(found->second);
  }
  return rooms_[card].booked.slots > instances ? ~Segments{0} : taken;
}

MemoryBook NodeState::Memory(size_t card) const {
  const Room& room = rooms_[card];
  return room.has_swappable ? memory_[card] : MemoryBook{room.capacity.memory, room.booked.memory};
}

void NodeState::CountSwappable(const Footprint& pod, bool add) {
  for (const auto& [uuid, largest] : pod.largest_swappable) {
    Swappables& held = swappables_[uuid];
    if (add) {
      held.memory += pod.charges.at(uuid).memory;
      held.largest.insert(largest);
    } else {
      held.memory -= pod.charges.at(uuid).memory;
      held.largest.extract(largest);
    }
    if (held.largest.empty()) swappables_.erase(uuid);
  }
}

void NodeState::CountKind(const Footprint& pod, int change) {
  const std::string& kind = pod.kind;
  if (kind.empty()) return;
  for (const auto& [uuid, load] : pod.charges) {
    Kinds& kinds = kinds_[uuid];
    const int64_t pods = kinds[kind] += change;
    if (pods == 0) kinds.erase(kind);
    if (kinds.empty()) kinds_.erase(uuid);
  }
}

const NodeState::Kinds& NodeState::KindsOn(size_t card) const {
  static const Kinds kNone;
  const auto found = kinds_.find(cards_[card].uuid);
  return found == kinds_.end() ? kNone : found->second;
}

void NodeState::Apply(const Footprint& pod, bool add) {
  CountKind(pod, add ? 1 : -1);
  CountSwappable(pod, add);
  for (const auto& [uuid, span] : pod.spans) {
    std::multiset<Span>& held = spans_[uuid];
    if (add) {
      held.insert(span);
    } else {
      held.extract(span);
    }
    if (held.empty()) spans_.erase(uuid);
  }
  for (const auto& [uuid, load] : pod.charges) {
    const Load total = charges_[uuid] += add ? load : Load{} - load;
    if (total == Load{}) charges_.erase(uuid);
  }
  Refresh();
}

void NodeState::Refresh() {
  Load booked;
  Load capacity;
  rooms_.clear();
  rooms_.reserve(cards_.size());
  for (const Card& card : cards_) {
    const auto found = charges_.find(card.uuid);
    rooms_.push_back({card.capacity, found == charges_.end() ? Load{} : found->second, card.numa,
                      card.mode, card.healthy, card.cordoned});
    booked += rooms_.back().booked;
    capacity += card.capacity;
  }
  fullness_ = Fullness(booked, capacity);

  memory_.resize(swappables_.empty() ? 0 : cards_.size());
  for (size_t card = 0; card < memory_.size(); ++card) {
    const auto found = swappables_.find(cards_[card].uuid);
    if (found == swappables_.end()) continue;
    const Swappables& held = found->second;
    Room& room = rooms_[card];
    room.has_swappable = true;
    memory_[card] = {room.capacity.memory, room.booked.memory - held.memory, held.memory,
                     *held.largest.rbegin(), cards_[card].pinned};
  }
}

}  // namespace aliquot::placement
