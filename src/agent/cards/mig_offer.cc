#include "agent/cards/mig_offer.h"

#include <utility>

namespace aliquot::agent::cards {
namespace {

using settings::CardMode;
using settings::MigStrategy;

std::optional<CardMode> ChosenMode(const SeenCard& seen, const settings::MigSettings& mig) {
  if (const auto found = mig.modes_by_uuid.find(seen.uuid); found != mig.modes_by_uuid.end()) {
    return found->second;
  }
  if (const auto found = mig.modes_by_index.find(seen.index); found != mig.modes_by_index.end()) {
    return found->second;
  }
  return mig.dynamic_node && seen.can_mig ? std::optional(CardMode::kMig) : std::nullopt;
}

// Those with a suffix, as "1g.5gb+me", differ in engines for which a pod cannot ask.
bool IsAllowed(const std::string& profile, const std::string& model,
               const settings::MigSettings& mig) {
  const auto is_model = [&](const std::string& part) {
    return model.find(part) != std::string::npos;
  };
  for (const settings::ProfileRule& rule : mig.allowlist) {
    if (std::ranges::any_of(rule.models, is_model)) {
      return std::ranges::count(rule.profiles, profile) != 0;
    }
  }
  return profile.find_first_of("+-") == std::string::npos;
}

void OfferProfiles(const SeenCard& seen, const settings::MigSettings& mig, Card& card) {
  int64_t all_multiprocessors = 1;
  for (const MigProfile& profile : seen.layout.profiles) {
    all_multiprocessors = std::max(all_multiprocessors, profile.multiprocessors);
  }
  card.offer.capacity = {0, card.memory_mib, 100};
  for (MigProfile profile : seen.layout.profiles) {
    if (!IsAllowed(profile.name, seen.name, mig)) continue;
    // The scheduler takes every free place for usable.
    const int64_t surplus = std::max<int64_t>(std::ssize(profile.placements) - profile.most, 0);
    profile.placements.erase(profile.placements.begin(), profile.placements.begin() + surplus);
    const int64_t cores =
        (100 * profile.multiprocessors + all_multiprocessors - 1) / all_multiprocessors;
    card.offer.profiles.push_back(
        {profile.name, profile.memory_mib, cores, profile.compute_slices, profile.placements});
    card.offer.capacity.slots += profile.most;
  }
  // Each instance needs a compute slice of its own.
  const auto most = std::ranges::max_element(seen.layout.profiles, {}, &MigProfile::most);
  if (most != seen.layout.profiles.end()) {
    card.offer.capacity.slots = std::min(card.offer.capacity.slots, most->most);
  }
  std::ranges::sort(card.offer.profiles, {}, [](const placement::Profile& profile) {
    return std::tuple(profile.memory, profile.cores, profile.name);
  });
}

Card CardOfDevice(const Card& parent, const GpuInstance& instance, const MigDevice& device) {
  Card card = parent;
  card.static_instances.reset();
  card.static_profile = device.profile;
  card.memory_mib = instance.memory_mib;
  card.unmanaged_mib = 0;
  card.offer.uuid = device.uuid;
  card.offer.type += " MIG " + device.profile;
  card.offer.capacity = {1, instance.memory_mib, 100};
  return card;
}

}  // namespace

const char* WhyModeUnfit(const SeenCard& seen, const settings::Settings& settings) {
  const std::optional<CardMode> mode = ChosenMode(seen, settings.mig);
  if (mode == CardMode::kMig && !seen.can_mig) return "devicemodes asks for MIG, which it lacks";
  if (!mode && seen.mig && settings.mig.strategy == MigStrategy::kNone) {
    return "it is in MIG mode; choose its mode, or a --mig-strategy";
  }
  return nullptr;
}

std::string ApplyMode(const SeenCard& seen, const settings::Settings& settings, Card& card) {
  const std::optional<CardMode> mode = ChosenMode(seen, settings.mig);
  if (!mode) {
    if (seen.mig) card.static_instances = seen.layout.instances;
    return "";
  }
  if (mode == CardMode::kWhole) card.offer.capacity = {1, card.memory_mib, 100};
  if (seen.mig != (mode == CardMode::kMig)) {
    card.switch_mig_to = !seen.mig;
    return std::string("its MIG mode is to be switched ") + (seen.mig ? "off" : "on");
  }
  if (!seen.mig) return "";
  card.offer.mode = placement::Mode::kMig;
  OfferProfiles(seen, settings.mig, card);
  return card.offer.profiles.empty() ? "it has no MIG profile that migProfileAllowlist allows" : "";
}

void OfferStaticDevices(const settings::Settings& settings, Snapshot& snapshot) {
  const bool single = settings.mig.strategy == MigStrategy::kSingle;
  const bool any_split = std::ranges::any_of(
      snapshot.cards, [](const Card& card) { return card.static_instances.has_value(); });
  if (!any_split) return;
  for (const Card& card : std::exchange(snapshot.cards, {})) {
    const auto skip = [&](const char* reason) {
      snapshot.skipped.push_back("card " + std::to_string(card.offer.index) + " (" +
                                 card.offer.uuid + ") is not offered: " + reason);
    };
    if (!card.static_instances) {
      // A container could be given both kinds, and one with a MIG device gets no library.
      if (single && card.offer.mode != placement::Mode::kMig && card.switch_mig_to != true) {
        skip("with --mig-strategy single, a node that has MIG devices offers no other cards");
      } else {
        snapshot.cards.push_back(card);
      }
      continue;
    }
    std::vector<Card>& devices = single ? snapshot.cards : snapshot.mixed_devices;
    const size_t before = devices.size();
    for (const GpuInstance& instance : *card.static_instances) {
      for (const MigDevice& device : instance.devices) {
        devices.push_back(CardOfDevice(card, instance, device));
      }
    }
    if (devices.size() == before) skip("it is in MIG mode, and has no MIG device");
    snapshot.split_cards.push_back(card);
  }
}

void WithholdPlaces(const Withheld& withheld, Snapshot& snapshot) {
  for (Card& card : snapshot.cards) {
    const auto found = withheld.find(card.offer.uuid);
    if (found == withheld.end()) continue;
    for (placement::Profile& profile : card.offer.profiles) {
      std::erase_if(profile.placements, [&](const placement::Span& span) {
        return (span.segments() & found->second) != 0;
      });
    }
  }
}

}  // namespace aliquot::agent::cards
