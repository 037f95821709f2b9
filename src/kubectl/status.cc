#include "kubectl/status.h"

namespace aliquot::kubectl {
namespace {

bool Includes(const Scope& scope, const scheduler::PodView& pod) {
  return (scope.name_space.empty() || pod.id.name_space == scope.name_space) &&
         (scope.node.empty() || (pod.booking && pod.booking->node == scope.node));
}

template <typename Map>
Use UseOf(const Map& uses, const typename Map::key_type& key) {
  const auto found = uses.find(key);
  return found != uses.end() ? found->second : Use{};
}

Status::Node MakeNode(const Survey& survey, const std::string& name, const NodeUsage& usage) {
  const scheduler::Roster::Entry* entry = survey.roster.Find(name);
  if (entry == nullptr) return {name, "node is gone or has no cards", usage.problem};
  const scheduler::NodeView& view = entry->view;
  Status::Node node{name, survey.WhyClosed(name), usage.problem};
  if (node.closed.empty() && view.traits.unschedulable) node.closed = "node unschedulable";
  for (const placement::Card& card : view.inventory.cards) {
    Status::Card& row = node.cards.emplace_back(Status::Card{card});
    row.used = UseOf(usage.cards, card.uuid);
    if (view.agent && view.agent->unmanaged_mib.contains(card.uuid)) {
      row.unmanaged_mib = view.agent->unmanaged_mib.at(card.uuid);
    }
    if (view.agent && view.agent->pinned_mib.contains(card.uuid)) {
      row.pinned_mib = view.agent->pinned_mib.at(card.uuid);
    }
  }
  std::ranges::sort(node.cards, {}, [](const Status::Card& row) {
    return std::tie(row.card.index, row.card.uuid);
  });
  return node;
}

Status::Card& CardOf(Status::Node& node, const std::string& uuid) {
  for (Status::Card& row : node.cards) {
    if (row.card.uuid == uuid) return row;
  }
  Status::Card& row = node.cards.emplace_back(Status::Card{.card = {}, .registered = false});
  row.card.uuid = uuid;
  return row;
}

void Count(const Status::Pod& pod, Status::Namespace& total) {
  ++(pod.node.empty() ? total.waiting : total.pods);
  bool known = true;
  for (const Status::Holding& holding : pod.cards) {
    total.booked += holding.booked;
    total.used += holding.used;
    known &= holding.used.complete();
  }
  if (!known) ++total.unknown;
}

}  // namespace

std::vector<std::string> NodesIn(const Survey& survey, const Scope& scope) {
  std::set<std::string> nodes;
  for (const std::string& node : survey.nodes) {
    if (scope.node.empty() ? scope.name_space.empty() : node == scope.node) nodes.insert(node);
  }
  for (const scheduler::PodView& pod : survey.pods) {
    if (pod.booking && Includes(scope, pod)) nodes.insert(pod.booking->node);
  }
  return {nodes.begin(), nodes.end()};
}

Status MakeStatus(const Survey& survey, const Scope& scope, const Usage& usage) {
  Status status;
  status.notes = survey.notes;
  std::map<std::string, Status::Node> nodes;
  for (const auto& [name, used] : usage) nodes.emplace(name, MakeNode(survey, name, used));

  for (const scheduler::PodView& view : survey.pods) {
    Status::Pod pod{.id = view.id, .reserved_on = ReservedNodeOf(view)};
    if (view.booking && nodes.contains(view.booking->node)) {
      pod.node = view.booking->node;
      pod.swappable = view.booking->swappable;
      pod.resizing = view.resize != nullptr;
      for (const auto& [uuid, memory] : LargestSwappable(*view.booking)) {
        Status::Card& card = CardOf(nodes.at(pod.node), uuid);
        card.largest_swappable_mib = std::max(card.largest_swappable_mib, memory);
      }
      for (const auto& [uuid, load] : ChargesOf(*view.booking)) {
        Status::Card& card = CardOf(nodes.at(pod.node), uuid);
        card.booked += load;
        if (pod.swappable) card.swappable_mib += load.memory;
        pod.cards.push_back({uuid, card.registered ? std::optional(card.card.index) : std::nullopt,
                             load, UseOf(usage.at(pod.node).pods, {view.id.uid, uuid})});
      }
      std::ranges::sort(pod.cards, {}, [](const Status::Holding& each) {
        return std::tie(each.index, each.uuid);
      });
    }
    if (!Includes(scope, view)) continue;
    Count(pod, status.namespaces[view.id.name_space]);
    status.pods.push_back(std::move(pod));
  }
  for (auto& [name, node] : nodes) status.nodes.push_back(std::move(node));
  return status;
}

}  // namespace aliquot::kubectl
