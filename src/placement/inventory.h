// What a node offers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace aliquot::placement {

inline constexpr size_t kMaxCardsPerNode = 256;

// An amount of a card: what it has, or what is booked on it.
struct Load {
  int64_t slots = 0;   // Containers.
  int64_t memory = 0;  // MiB.
  int64_t cores = 0;   // Percent of compute.

  Load& operator+=(const Load& other) {
    slots += other.slots;
    memory += other.memory;
    cores += other.cores;
    return *this;
  }
  Load& operator-=(const Load& other) {
    return *this += Load{-other.slots, -other.memory, -other.cores};
  }
  friend Load operator+(Load left, const Load& right) { return left += right; }
  friend Load operator-(Load left, const Load& right) { return left -= right; }
  bool operator==(const Load&) const = default;
};

// The larger of each part.
inline Load Max(const Load& left, const Load& right) {
  return {std::max(left.slots, right.slots), std::max(left.memory, right.memory),
          std::max(left.cores, right.cores)};
}

// How a card is shared out.
enum class Mode : uint8_t { kShared, kMig, kMps };

// "hami-core", "mig" or "mps".
constexpr const char* ToString(Mode mode) {
  if (mode == Mode::kShared) return "hami-core";
  return mode == Mode::kMig ? "mig" : "mps";
}

// A MIG card's memory comes in equal segments, eight on an A100, and an instance takes a run of
// them.
inline constexpr int kMaxSegments = 32;
using Segments = uint32_t;  // A bit for each.

struct Span {
  int start = 0;
  int size = 1;  // It ends within kMaxSegments.

  Segments segments() const { return static_cast<Segments>(((uint64_t{1} << size) - 1) << start); }
  auto operator<=>(const Span&) const = default;
};

// A kind of MIG instance.
struct Profile {
  std::string name;  // "3g.20gb".
  int64_t memory = 0;
  int64_t cores = 0;
  int64_t compute_slices = 0;
  std::vector<Span> placements;  // Where the card can put one.

  bool operator==(const Profile&) const = default;
};

struct Card {
  Load capacity;  // After scaling.
  int index = 0;
  int numa = 0;
  Mode mode = Mode::kShared;
  bool healthy = true;
  bool cordoned = false;  // Closed to new pods.
  std::string vendor;     // The vendor's word, as in Vendor::word.
  std::string uuid;
  std::string type;
  std::vector<Profile> profiles = {};                          // With Mode::kMig, or for a Rule.
  std::map<std::string, std::string, std::less<>> facts = {};  // What else a Rule needs to know.
  bool parks = true;   // An agent is there to park its swappable tenants.
  int64_t pinned = 0;  // MiB of theirs that cannot be parked now.

  bool operator==(const Card&) const = default;
};

// How well each card is connected to each other, by their UUIDs. Higher is better.
using Links = std::map<std::string, std::map<std::string, int64_t>>;

struct Inventory {
  std::vector<Card> cards;  // At most kMaxCardsPerNode, with distinct UUIDs.
  Links links;
};

}  // namespace aliquot::placement
