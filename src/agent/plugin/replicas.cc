#include "agent/plugin/replicas.h"

namespace aliquot::agent::plugin {
namespace {

// The kubelet takes messages of 4 MiB, and a replica needs at most 80 bytes.
constexpr int64_t kMaxReplicas = 50'000;

}  // namespace

std::vector<kubelet::Device> ListReplicas(const cards::Snapshot& cards, bool numa_hints) {
  std::vector<kubelet::Device> replicas;
  for (const cards::Card& card : cards.cards) {
    const int64_t count =
        std::min(card.offer.capacity.slots, kMaxReplicas / std::ssize(cards.cards));
    for (int64_t number = 0; number < count; ++number) {
      const std::string suffix = card.static_profile.empty() ? "-" + std::to_string(number) : "";
      replicas.push_back({card.offer.uuid + suffix, card.offer.healthy,
                          numa_hints ? card.numa_node : std::nullopt});
    }
  }
  return replicas;
}

kubelet::DeviceIds PreferReplicas(const kubelet::Choice& choice,
                                  const std::vector<placement::Slice>& assigned) {
  kubelet::DeviceIds preferred = choice.must_include;
  for (const placement::Slice& slice : assigned) {
    const auto is_of_card = [&](const std::string& id) {
      return id == slice.uuid || id.starts_with(slice.uuid + "-");
    };
    if (preferred.size() >= choice.size || std::ranges::any_of(preferred, is_of_card)) continue;
    const auto found = std::ranges::find_if(choice.available, is_of_card);
    if (found != choice.available.end()) preferred.push_back(*found);
  }
  return preferred;
}

}  // namespace aliquot::agent::plugin
