#include "agent/cards/changes.h"

namespace aliquot::agent::cards {
namespace {

void AddNewLines(const char* reason, const std::vector<std::string>& before,
                 const std::vector<std::string>& after, std::vector<Change>& changes) {
  for (const std::string& line : after) {
    if (std::ranges::count(before, line) == 0) changes.push_back({reason, true, line});
  }
}

}  // namespace

std::vector<Change> ChangesBetween(const Snapshot& before, const Snapshot& after) {
  if (!after.ready()) {
    if (after.starting || after.waiting_for == before.waiting_for) return {};
    return {{"WaitingForDriver", true, "waiting for " + after.waiting_for}};
  }
  std::vector<Change> changes;
  if (!before.ready()) {
    const size_t count = after.PhysicalCards().size();
    changes.push_back({"DriverFound", false,
                       "driver " + after.driver_version + " has " + std::to_string(count) +
                           (count == 1 ? " card" : " cards") + " to offer"});
  }
  const std::vector<Card> known = before.ready() ? before.PhysicalCards() : std::vector<Card>();
  for (const Card& card : after.PhysicalCards()) {
    const auto earlier = std::ranges::find_if(
        known, [&](const Card& each) { return each.offer.uuid == card.offer.uuid; });
    if (card.fault == (earlier != known.end() ? earlier->fault : "")) continue;
    const std::string name =
        "card " + std::to_string(card.offer.index) + " (" + card.offer.uuid + ")";
    changes.push_back(card.offer.healthy
                          ? Change{"CardHealthy", false, name + " is healthy again"}
                          : Change{"CardUnhealthy", true, name + " is unhealthy: " + card.fault});
  }
  AddNewLines("CardSkipped", before.skipped, after.skipped, changes);
  AddNewLines("MigSwitchPending", before.pending_switches, after.pending_switches, changes);
  AddNewLines("AsymmetricGPUP2PLink", before.asymmetric_links, after.asymmetric_links, changes);
  return changes;
}

}  // namespace aliquot::agent::cards
