// The rules by which kube-scheduler itself keeps a pod off a node. An extender is only offered
// nodes that pass them; whoever places pods without kube-scheduler applies them first.
#pragma once

#include "placement/words.h"

namespace aliquot::placement {

// One expression of a selector.
struct Requirement {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist, kGreaterThan, kLessThan };

  std::string key;
  Operator op = Operator::kExists;
  std::vector<std::string> values;

  // `value` is null if the key is absent.
  bool Accepts(const std::string* value) const;
  bool operator==(const Requirement&) const = default;
};

struct LabelSelector {
  std::vector<Requirement> requirements;  // All must hold, so with none it selects everything.

  bool Selects(const StringMap& labels) const;
};

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
};

struct Toleration {
  std::string key;                   // Empty for any.
  std::optional<std::string> value;  // None for any.
  std::string effect;                // Empty for any.
};

// Holds if it has a requirement and all of them hold.
struct AffinityTerm {
  std::vector<Requirement> labels;
  std::vector<Requirement> names;
};

struct NodeConstraints {
  std::string node_name;
  StringMap selector;
  std::vector<AffinityTerm> affinity;  // If there are any, one must hold.
  std::vector<Toleration> tolerations;
};

struct NodeTraits {
  std::string name;
  StringMap labels;
  std::vector<Taint> taints;
  bool unschedulable = false;
};

// The first rule that keeps the pod off the node, or null. A pod that names its node goes past
// the scheduler, and meets only the rules that the kubelet applies.
const char* Obstacle(const NodeConstraints& pod, const NodeTraits& node);

}  // namespace aliquot::placement
