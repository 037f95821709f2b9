#include "scheduler/report/tenants.h"

namespace aliquot::report {
namespace {

CardLoad* Find(NodeLoad& node, std::string_view uuid) {
  const auto found = std::ranges::find_if(
      node.cards, [&](const CardLoad& each) { return each.card->uuid == uuid; });
  return found == node.cards.end() ? nullptr : &*found;
}

void Charge(const BookedPod& pod, NodeLoad& node) {
  for (const auto& [uuid, load] : placement::ChargesOf(pod.booking)) {
    CardLoad* card = Find(node, uuid);
    if (card == nullptr) continue;
    card->booked += load;
    if (pod.booking.swappable) card->swappable += load.memory;
  }
  for (const Tenant& tenant : TenantsOf(pod)) {
    if (CardLoad* card = Find(node, tenant.slice->uuid)) card->tenants.push_back(tenant);
  }
}

}  // namespace

std::vector<Tenant> TenantsOf(const BookedPod& pod) {
  std::vector<Tenant> tenants;
  for (size_t i = 0; i < pod.booking.containers.size(); ++i) {
    const placement::ContainerSlices& container = pod.booking.containers[i];
    if (container.role == placement::Role::kInit && pod.booking.init_done) continue;
    for (const placement::Slice& slice : container.slices) tenants.push_back({&pod, i, &slice});
  }
  return tenants;
}

std::vector<NodeLoad> LoadsOf(const Snapshot& snapshot) {
  std::vector<NodeLoad> nodes;
  nodes.reserve(snapshot.nodes.size());
  for (const auto& node : snapshot.nodes) {
    nodes.push_back({node.get()});
    for (const placement::Card& card : node->cards) nodes.back().cards.push_back({&card});
  }
  const auto name_of = [](const NodeLoad& each) -> const std::string& { return each.node->name; };
  std::ranges::sort(nodes, {}, name_of);

  for (const auto& pod : snapshot.pods) {
    const auto found = std::ranges::lower_bound(nodes, pod->booking.node, {}, name_of);
    if (found != nodes.end() && name_of(*found) == pod->booking.node) Charge(*pod, *found);
  }
  const auto order = [](const Tenant& each) {
    return std::tie(each.pod->booking.name_space, each.pod->name, each.container);
  };
  for (NodeLoad& node : nodes) {
    for (CardLoad& card : node.cards) std::ranges::sort(card.tenants, {}, order);
  }
  return nodes;
}

}  // namespace aliquot::report
