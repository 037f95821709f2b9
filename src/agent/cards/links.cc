#include "agent/cards/links.h"

namespace aliquot::agent::cards {
namespace {

constexpr int64_t kPerNvLink = 100;

// NVML's levels run from 0, the same board, to 50, across CPUs. They score 60 to 10.
int64_t PciScore(const Wiring& from, const Card& to) {
  const auto path = from.pci_paths.find(to.offer.uuid);
  if (path == from.pci_paths.end() || path->second > nvml::NVML_TOPOLOGY_SYSTEM) return 0;
  return 60 - path->second;
}

int64_t Score(const Wiring& from, const Card& to, const Wiring& back) {
  const auto direct = from.nvlinks.find(to.pci_address);
  const int links = direct != from.nvlinks.end() ? direct->second
                                                 : std::min(from.switch_links, back.switch_links);
  return PciScore(from, to) + kPerNvLink * links;
}

}  // namespace

void ScoreLinks(const std::map<std::string, Wiring>& wiring, Snapshot& snapshot) {
  for (const Card& first : snapshot.cards) {
    const std::string& one = first.offer.uuid;
    if (!wiring.contains(one)) continue;
    auto& row = snapshot.links[one];
    for (const Card& second : snapshot.cards) {
      const std::string& other = second.offer.uuid;
      if (one == other || !wiring.contains(other)) continue;
      const int64_t there = Score(wiring.at(one), second, wiring.at(other));
      const int64_t back = Score(wiring.at(other), first, wiring.at(one));
      row[other] = there == back ? there : 0;
      if (there == back || other < one) continue;
      std::string line = "the link between ";
      line.append(one).append(" and ").append(other).append(" scores ");
      line += std::to_string(there) + " one way and " + std::to_string(back) + " the other";
      snapshot.asymmetric_links.push_back(std::move(line));
    }
  }
}

}  // namespace aliquot::agent::cards
