#include "placement/policy.h"

#include "placement/quantity.h"

namespace aliquot::placement {
namespace {

bool Contains(const std::vector<std::string>& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

bool HasPiece(std::string_view type, const std::vector<std::string>& pieces) {
  const auto same = [](char letter, char lower) {
    return (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) == lower;
  };
  return std::ranges::any_of(pieces, [&](const std::string& piece) {
    return std::search(type.begin(), type.end(), piece.begin(), piece.end(), same) != type.end();
  });
}

double Part(int64_t weight, int64_t booked, int64_t capacity) {
  return static_cast<double>(weight) * static_cast<double>(booked) / static_cast<double>(capacity);
}

}  // namespace

std::optional<NodePolicy> ParseNodePolicy(std::string_view text) {
  if (text == "binpack") return NodePolicy::kBinpack;
  if (text == "spread") return NodePolicy::kSpread;
  return std::nullopt;
}

CardPolicy ParseCardPolicy(std::string_view text, bool numa_bind) {
  using Key = CardPolicy::Key;
  const std::vector<std::string> names = CommaList(text);
  CardPolicy policy;
  policy.numa_bind = numa_bind;
  policy.mutex = Contains(names, "mutex");
  policy.topology = Contains(names, "topology-aware");
  const auto add = [&](Key key) {
    if (std::ranges::find(policy.keys, key) == policy.keys.end()) policy.keys.push_back(key);
  };
  for (const std::string& name : names) {
    if (name == "binpack") add(Key::kFullest);
    if (name == "spread") add(Key::kEmptiest);
    if (name == "numa") add(Key::kHighestNuma);
  }
  if (policy.keys.empty()) add(Key::kEmptiest);
  const bool single = names.size() <= 1;
  if (numa_bind) {
    const bool lowest = single && policy.keys.front() == Key::kFullest;
    policy.keys.insert(policy.keys.begin(), lowest ? Key::kLowestNuma : Key::kHighestNuma);
  } else if (single) {
    add(Key::kHighestNuma);
  }
  return policy;
}

bool IsCardPolicy(std::string_view text) {
  return std::ranges::all_of(Split(text, ','), [](std::string_view name) {
    return std::ranges::count(kCardPolicies, name) > 0;
  });
}

std::optional<Weights> ParseWeights(std::string_view text) {
  Weights weights{-1, -1, -1};
  for (const std::string_view item : Split(text, ',')) {
    const std::vector<std::string_view> sides = Split(item, '=');
    int64_t* weight = nullptr;
    if (sides[0] == "slot") weight = &weights.slot;
    if (sides[0] == "core") weight = &weights.core;
    if (sides[0] == "memory") weight = &weights.memory;
    if (sides.size() != 2 || weight == nullptr || *weight >= 0) return std::nullopt;
    *weight = ParseInteger(sides[1]).value_or(-1);
    if (*weight < 0) return std::nullopt;
  }
  const auto [least, most] = std::minmax({weights.slot, weights.core, weights.memory});
  if (least < 0 || most == 0) return std::nullopt;
  return weights;
}

double Fullness(const Load& booked, const Load& capacity, const Weights& weights) {
  if (capacity.slots == 0 || capacity.cores == 0 || capacity.memory == 0) return 0;
  return 10 * (Part(weights.slot, booked.slots, capacity.slots) +
               Part(weights.core, booked.cores, capacity.cores) +
               Part(weights.memory, booked.memory, capacity.memory));
}

bool CardFilter::AcceptsKind(const Card& card) const {
  return (modes.empty() || modes.find(ToString(card.mode)) != std::string::npos) &&
         (types.empty() || HasPiece(card.type, types)) && !HasPiece(card.type, banned_types);
}

bool CardFilter::AcceptsUuid(const Card& card) const {
  return (uuids.empty() || Contains(uuids, card.uuid)) && !Contains(banned_uuids, card.uuid);
}

}  // namespace aliquot::placement
