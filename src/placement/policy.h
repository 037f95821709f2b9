// Which nodes and cards a pod prefers, and which cards it accepts.
#pragma once

#include "placement/inventory.h"
#include "placement/words.h"

namespace aliquot::placement {

enum class NodePolicy : uint8_t { kBinpack, kSpread };

inline constexpr const char* kNodePolicyKey = "hami.io/node-scheduler-policy";
inline constexpr const char* kCardPolicyKey = "hami.io/gpu-scheduler-policy";

inline constexpr std::string_view kNodePolicies[] = {"binpack", "spread"};
inline constexpr std::string_view kCardPolicies[] = {"binpack", "spread", "numa", "mutex",
                                                     "topology-aware"};

// None for an unknown name.
std::optional<NodePolicy> ParseNodePolicy(std::string_view text);

struct CardPolicy {
  enum class Key : uint8_t { kFullest, kEmptiest, kHighestNuma, kLowestNuma };

  // The order in which cards are tried. What the keys leave open goes to the highest index.
  std::vector<Key> keys;
  bool numa_bind = false;  // A container's cards share a NUMA node. The first key is then by NUMA.
  bool mutex = false;      // Only cards that nobody uses.
  bool topology = false;   // Links decide first, and the keys settle ties.
};

// One name or a comma list. Unknown names count for nothing, and no name means spread.
CardPolicy ParseCardPolicy(std::string_view text, bool numa_bind);

// Whether the text has a name, and only known ones.
bool IsCardPolicy(std::string_view text);

struct Weights {
  int64_t slot = 1;
  int64_t core = 1;
  int64_t memory = 1;
};

// "slot=1,core=1,memory=1": each key once, no negative value, and not all zero.
std::optional<Weights> ParseWeights(std::string_view text);

// Ten times the weighted sum of the booked parts, or 0 if the capacity lacks a part.
double Fullness(const Load& booked, const Load& capacity, const Weights& weights = {});

// Each empty list accepts every card.
struct CardFilter {
  std::vector<std::string> types;  // Lowercase pieces of a card's type.
  std::vector<std::string> banned_types;
  std::vector<std::string> uuids;
  std::vector<std::string> banned_uuids;
  std::string modes;

  bool AcceptsKind(const Card& card) const;
  bool AcceptsUuid(const Card& card) const;
};

}  // namespace aliquot::placement
