// Nodes by name. Filtering looks up every node for every pod, and in a large cluster each step of
// a lookup misses the cache. Unlike a standard map, this one lets the waits of many overlap.
#pragma once

#include <array>

#include "placement/node_state.h"

namespace aliquot::placement {

// What it returns is valid until the next Enter or DropIfEmpty.
class NodeTable {
 public:
  static constexpr size_t kBatch = 32;
  using Batch = std::array<const NodeState*, kBatch>;

  NodeState& Enter(std::string_view name);  // Adds it if need be.
  void DropIfEmpty(std::string_view name);

  // Null for an unknown name.
  const NodeState* Find(std::string_view name) const { return Find(name, HashOf(name)); }
  Batch FindAll(std::span<const std::string> names) const;  // At most kBatch.

 private:
  using Hash = uint32_t;

  struct Entry {
    std::pmr::string name;
    NodeState node = {};
  };

  // A name's is the first from its hash on that is its own or vacant.
  struct Slot {
    static constexpr uint32_t kVacant = UINT32_MAX;

    Hash hash = 0;
    uint32_t entry = kVacant;

    bool vacant() const { return entry == kVacant; }
  };

  static Hash HashOf(std::string_view name) {
    return static_cast<Hash>(std::hash<std::string_view>()(name));
  }

  size_t Wrap(size_t position) const { return position & (slots_.size() - 1); }
  size_t Locate(std::string_view name, Hash hash) const;
  const NodeState* Find(std::string_view name, Hash hash) const;
  const Entry* Guess(Hash hash) const;
  void Place(Slot slot);

  std::vector<Entry> entries_;
  std::vector<Slot> slots_ = std::vector<Slot>(2);  // A power of two, and at most half taken.
};

}  // namespace aliquot::placement
