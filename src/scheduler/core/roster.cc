#include "scheduler/core/roster.h"

namespace aliquot::scheduler {

placement::Inventory Offer(const NodeView& node) {
  placement::Inventory inventory = node.inventory;
  if (node.agent) ApplyAgentState(*node.agent, inventory);
  for (placement::Card& card : inventory.cards) card.parks = node.agent.has_value();
  return inventory;
}

bool Selects(const placement::StringMap& selector, const placement::NodeTraits& node) {
  return std::ranges::includes(node.labels, selector);
}

void Roster::SetNode(NodeView view) {
  const std::string name = view.traits.name;
  RemoveNode(name);
  view.inventory.links.clear();
  if (view.agent && !view.agent->pod.empty()) agents_nodes_.emplace(view.agent->pod, name);
  Review(nodes_[name] = {std::move(view)});
}

void Roster::RemoveNode(const std::string& name) {
  const auto found = nodes_.find(name);
  if (found == nodes_.end()) return;
  if (const auto& agent = found->second.view.agent) {
    auto [each, end] = agents_nodes_.equal_range(agent->pod);
    while (each != end) each = each->second == name ? agents_nodes_.erase(each) : std::next(each);
  }
  closed_.erase(name);
  nodes_.erase(found);
}

std::vector<std::string> Roster::SetPod(const PodId& pod, const std::optional<PodHealth>& health) {
  const std::string path = pod.path();
  if (health) {
    const auto [kept, added] = pods_.try_emplace(path, *health);
    if (!added && kept->second == *health) return {};
    kept->second = *health;
  } else if (pods_.erase(path) == 0) {
    return {};
  }
  std::vector<std::string> changed;
  for (auto [each, end] = agents_nodes_.equal_range(path); each != end; ++each) {
    Review(nodes_.at(each->second));
    changed.push_back(each->second);
  }
  return changed;
}

const Roster::Entry* Roster::Find(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : &found->second;
}

const std::string* Roster::WhyClosed(const std::string& name) const {
  const auto found = closed_.find(name);
  return found == closed_.end() ? nullptr : &found->second;
}

void Roster::Review(Entry& node) {
  const auto pod = node.view.agent ? pods_.find(node.view.agent->pod) : pods_.end();
  const PodHealth* agent = pod == pods_.end() ? nullptr : &pod->second;
  node.agent_ip = agent != nullptr ? agent->ip : "";
  if (std::string fault = Fault(node.view, agent); !fault.empty()) {
    closed_[node.view.traits.name] = std::move(fault);
  } else {
    closed_.erase(node.view.traits.name);
  }
}

// No text names the node, so that kube-scheduler can count equal ones together.
std::string Roster::Fault(const NodeView& node, const PodHealth* agent) const {
  if (!node.unreadable.empty()) return kBadAnnotation + node.unreadable;
  if (!node.agent && node.offered && node.inventory.cards.empty()) return "";  // Has no GPU.
  if (!Selects(rules_.selector, node.traits)) return kNotSelected;
  if (!node.agent && rules_.require_agent) return "node has no agent";
  if (node.agent && node.agent->phase != kube::AgentState::Phase::kServing) {
    return std::string("agent is ") + ToString(node.agent->phase) +
           (node.agent->reason.empty() ? "" : ": " + node.agent->reason);
  }
  if (node.agent && !node.agent->pod.empty()) {
    if (agent == nullptr) return "agent's pod is gone";
    if (agent->state == PodHealth::State::kTerminating) return "agent's pod is terminating";
    if (agent->state == PodHealth::State::kNotRunning) return "agent's pod is not running";
  }
  return node.offered ? "" : "node has no allocatable cards";
}

}  // namespace aliquot::scheduler
