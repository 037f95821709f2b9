#include "agent/dra/admission.h"

#include <fmt/format.h>

#include "agent/dra/names.h"

namespace aliquot::agent::dra {
namespace {

const cards::Card& CardOf(const store::Share& share, const cards::Snapshot& cards) {
  const auto card = std::ranges::find(cards.cards, share.device, DeviceName);
  if (card == cards.cards.end()) {
    throw std::runtime_error(share.device + " is not a card that this node offers");
  }
  return *card;
}

void AddShare(const store::Share& share, const placement::Card& card,
              std::vector<placement::Slice>& slices) {
  auto slice = std::ranges::find(slices, card.uuid, &placement::Slice::uuid);
  if (slice == slices.end()) slice = slices.insert(slice, {card.uuid, card.vendor});
  slice->memory = share.admin ? card.capacity.memory : slice->memory + share.memory_mib;
  slice->cores = std::min<int64_t>(slice->cores + share.compute, 100);
}

}  // namespace

store::Record RecordOf(const store::Claim& claim, const kube::Value& object, const Group& group,
                       const cards::Snapshot& cards, const plugin::Options& options,
                       const std::string& library) {
  const Terms terms = TermsOf(object, *group.requests.begin(), options);
  const auto differ = [&](const char* what) {
    return std::runtime_error(fmt::format("one container uses the requests {}, which differ in {}",
                                          fmt::join(group.requests, ", "), what));
  };
  store::Record record;
  std::optional<bool> admin;
  for (const store::Share& share : claim.shares) {
    if (!group.requests.contains(share.request)) continue;
    if (admin.value_or(share.admin) != share.admin) throw differ("adminAccess");
    if (TermsOf(object, share.request, options) != terms) throw differ("priority or policy");
    admin = share.admin;
    AddShare(share, CardOf(share, cards).offer, record.slices);
  }
  Label(record, group, claim.name);
  record.policy = terms.policy;
  record.priority = terms.priority;
  const bool enforced = admin == false && !options.unenforced_namespaces.contains(claim.name_space);
  record.library = enforced ? library : "";
  record.runtime_dir = options.runtime_dir;
  record.broker = !options.broker_dir.empty();
  return record;
}

void CheckRoom(const store::Claim& claim, const std::vector<store::Claim>& others,
               const cards::Snapshot& cards, const Reasons& withheld) {
  using placement::Load;
  constexpr std::pair<int64_t Load::*, const char*> kParts[] = {
      {&Load::memory, "MiB"}, {&Load::cores, "percent of compute"}};
  for (const store::Share& share : claim.shares) {
    const placement::Card& card = CardOf(share, cards).offer;
    if (share.admin) continue;
    if (const auto reason = withheld.find(card.uuid); reason != withheld.end()) {
      throw std::runtime_error(card.uuid + " " + reason->second);
    }
    const Load wanted = claim.LoadOn(share.device);
    Load held;
    for (const store::Claim& other : others) held += other.LoadOn(share.device);
    for (const auto& [part, unit] : kParts) {
      if (wanted.*part == 0 || held.*part + wanted.*part <= card.capacity.*part) continue;
      throw std::runtime_error(
          fmt::format("{} would be overbooked: of its {} {}, other claims hold {}, and this one is "
                      "allocated {}",
                      card.uuid, card.capacity.*part, unit, held.*part, wanted.*part));
    }
  }
}

}  // namespace aliquot::agent::dra
