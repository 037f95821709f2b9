#include "placement/node_table.h"

#include <utility>

namespace aliquot::placement {
namespace {

constexpr size_t kCacheLine = 64;

}  // namespace

NodeState& NodeTable::Enter(std::string_view name) {
  const Hash hash = HashOf(name);
  if (const Slot slot = slots_[Locate(name, hash)]; !slot.vacant())
    return entries_[slot.entry].node;
  if (2 * entries_.size() == slots_.size()) {
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (!slot.vacant()) Place(slot);
    }
  }
  entries_.push_back({std::pmr::string(name, DenseMemory())});
  Place({hash, static_cast<uint32_t>(entries_.size() - 1)});
  return entries_.back().node;
}

void NodeTable::DropIfEmpty(std::string_view name) {
  const size_t position = Locate(name, HashOf(name));
  const Slot dropped = slots_[position];
  if (dropped.vacant() || !entries_[dropped.entry].node.empty()) return;

  // The last entry fills the gap, and the slots that had to pass this one find their places again.
  const std::string_view last = entries_.back().name;
  slots_[Locate(last, HashOf(last))].entry = dropped.entry;
  if (dropped.entry + 1 < entries_.size()) entries_[dropped.entry] = std::move(entries_.back());
  entries_.pop_back();
  slots_[position] = {};
  for (size_t next = Wrap(position + 1); !slots_[next].vacant(); next = Wrap(next + 1)) {
    Place(std::exchange(slots_[next], {}));
  }
}

NodeTable::Batch NodeTable::FindAll(std::span<const std::string> names) const {
  std::array<Hash, kBatch> hashes{};
  std::array<const Entry*, kBatch> guesses{};
  for (size_t next = 0; next < names.size(); ++next) {
    hashes[next] = HashOf(names[next]);
    __builtin_prefetch(&slots_[Wrap(hashes[next])]);
  }
  for (size_t next = 0; next < names.size(); ++next) {
    guesses[next] = Guess(hashes[next]);
    if (guesses[next] == nullptr) continue;
    // The name, and the members of the node that come first because fitting reads them.
    const char* start = reinterpret_cast<const char*>(guesses[next]);
    for (size_t line = 0; line < 3; ++line) __builtin_prefetch(start + line * kCacheLine);
  }
  for (const Entry* guess : guesses) {
    if (guess == nullptr) continue;
    __builtin_prefetch(guess->name.data());
    __builtin_prefetch(guess->name.data() + guess->name.size());
  }
  Batch found{};
  for (size_t next = 0; next < names.size(); ++next) found[next] = Find(names[next], hashes[next]);
  return found;
}

size_t NodeTable::Locate(std::string_view name, Hash hash) const {
  for (size_t position = Wrap(hash);; position = Wrap(position + 1)) {
    const Slot slot = slots_[position];
    if (slot.vacant() || (slot.hash == hash && entries_[slot.entry].name == name)) return position;
  }
}

const NodeState* NodeTable::Find(std::string_view name, Hash hash) const {
  const Slot slot = slots_[Locate(name, hash)];
  return slot.vacant() ? nullptr : &entries_[slot.entry].node;
}

// By the hash alone, so that it reads no entry.
const NodeTable::Entry* NodeTable::Guess(Hash hash) const {
  for (size_t position = Wrap(hash); !slots_[position].vacant(); position = Wrap(position + 1)) {
    if (slots_[position].hash == hash) return &entries_[slots_[position].entry];
  }
  return nullptr;
}

void NodeTable::Place(Slot slot) {
  size_t position = Wrap(slot.hash);
  while (!slots_[position].vacant()) position = Wrap(position + 1);
  slots_[position] = slot;
}

}  // namespace aliquot::placement
