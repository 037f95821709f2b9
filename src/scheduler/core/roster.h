// Which nodes take pods, and why the others do not.
#pragma once

#include <unordered_map>

#include "scheduler/core/views.h"

namespace aliquot::scheduler {

struct NodeRules {
  bool require_agent = false;
  placement::StringMap selector = {};
};

// The node's cards as its agent, or the lack of one, leaves them to new pods.
placement::Inventory Offer(const NodeView& node);

// Nodes and their agents' pods may come in any order.
class Roster {
 public:
  struct Entry {
    NodeView view;  // Without links.
    std::string agent_ip = {};
  };

  explicit Roster(NodeRules rules) : rules_(std::move(rules)) {}

  void SetNode(NodeView view);
  void RemoveNode(const std::string& name);

  // With no `health`, the pod is gone. Returns the nodes that this changed.
  std::vector<std::string> SetPod(const PodId& pod, const std::optional<PodHealth>& health);

  // Each is null if there is none, and valid until the next change.
  const Entry* Find(const std::string& name) const;
  const std::string* WhyClosed(const std::string& name) const;

  const NodeRules& rules() const { return rules_; }

 private:
  void Review(Entry& node);
  std::string Fault(const NodeView& node, const PodHealth* agent) const;

  const NodeRules rules_;
  std::unordered_map<std::string, Entry> nodes_;
  std::unordered_map<std::string, std::string> closed_;  // Apart, as filter asks for every node.
  std::unordered_map<std::string, PodHealth> pods_;      // By path, as is the next.
  std::multimap<std::string, std::string> agents_nodes_;
};

// Whether the node has all of these labels.
bool Selects(const placement::StringMap& selector, const placement::NodeTraits& node);

inline constexpr const char* kNotSelected = "node is not selected by --node-label-selector";
inline constexpr const char* kBadAnnotation = "node has a bad annotation: ";

}  // namespace aliquot::scheduler
