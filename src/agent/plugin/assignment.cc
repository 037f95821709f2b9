#include "agent/plugin/assignment.h"

#include <fmt/core.h>

#include "kube/annotations.h"
#include "placement/quantity.h"

namespace aliquot::agent::plugin {
namespace {

using placement::Load;
using placement::Lookup;
using placement::Slice;

// Nothing for a pod that is only bound. One that another plugin served has no records.
placement::Booking HeldBy(const NodePod& pod, const kubelet::Checkpoint& checkpoint,
                          const std::vector<Record>& records, const placement::Vendor& vendor) {
  placement::Booking booking;
  try {
    booking = BookingOf(pod, vendor);
  } catch (const kube::BadInput&) {
    booking.containers = kube::DecodeSlices("", pod, vendor);
    booking.init_done = pod.init_done;
  }
  bool admitted = false;
  for (const NodePod::Asking& container : pod.asking) {
    admitted |= checkpoint.contains({pod.uid, container.name});
    for (const Record& record : records) {
      if (record.uid != pod.uid || record.container != container.name) continue;
      booking.containers[container.position].slices = record.slices;
      admitted = true;
    }
  }
  return admitted ? booking : placement::Booking();
}

void CheckCard(const cards::Card& card, const Load& held, const Load& wanted) {
  if (!card.offer.healthy) throw Refusal(card.offer.uuid + " is not healthy: " + card.fault);
  if (card.offer.mode == placement::Mode::kMig) return;  // Its places are what can run out.
  constexpr std::pair<int64_t Load::*, const char*> kParts[] = {
      {&Load::memory, "MiB"}, {&Load::cores, "percent of compute"}, {&Load::slots, "slots"}};
  for (const auto& [part, unit] : kParts) {
    if (wanted.*part == 0 || held.*part + wanted.*part <= card.offer.capacity.*part) continue;
    throw Refusal(
        fmt::format("{} would be overbooked: of its {} {}, other pods hold {}, and this "
                    "one is assigned {}",
                    card.offer.uuid, card.offer.capacity.*part, unit, held.*part, wanted.*part));
  }
}

// Adds the instance's segments to `taken`.
void CheckInstance(const cards::Card& card, const Slice& slice, placement::Segments& taken) {
  if (!slice.instance) {
    if (card.offer.mode != placement::Mode::kMig) return;
    throw Refusal(fmt::format("{} is in MIG mode, but {} assigns no instance of it", slice.uuid,
                              kube::kInstancesKey));
  }
  const auto& [name, span] = *slice.instance;
  const auto profile = std::ranges::find(card.offer.profiles, name, &placement::Profile::name);
  if (profile == card.offer.profiles.end() || std::ranges::count(profile->placements, span) == 0) {
    throw Refusal(fmt::format("{} offers no instance {} at {}", slice.uuid, name, span.start));
  }
  if ((taken & span.segments()) != 0) {
    throw Refusal(fmt::format("{} would be overbooked: {} at {} overlaps another instance",
                              slice.uuid, name, span.start));
  }
  taken |= span.segments();
}

Policy PolicyFor(const NodePod::Asking& container, const Options& options) {
  const auto asked = ParsePolicy(Lookup(container.variables, "GPU_CORE_UTILIZATION_POLICY"));
  if (asked == Policy::kForce) return Policy::kForce;
  if (asked == Policy::kDisable && options.allow_disable_control) return Policy::kDisable;
  if (options.settings.core_policy == settings::CorePolicy::kForce) return Policy::kForce;
  const bool disabled = options.settings.core_policy == settings::CorePolicy::kDisable;
  return disabled ? Policy::kDisable : Policy::kBorrow;
}

int PriorityOf(const placement::Container& container, const placement::Vendor& vendor) {
  const auto asked = placement::ParseQuantity(Lookup(container.limits, vendor.priority_resource));
  if (!asked) return kDefaultPriority;
  return static_cast<int>(std::clamp<int64_t>(asked->value, 0, kMaxPriority));
}

bool IsEnforced(const Candidate& candidate, const Options& options) {
  if (options.unenforced_namespaces.contains(candidate.pod->name_space)) return false;
  const std::string_view opt_out = Lookup(candidate.container->variables, "CUDA_DISABLE_CONTROL");
  return !options.allow_disable_control || placement::ParseBoolean(opt_out) != true;
}

}  // namespace

placement::Booking BookingOf(const NodePod& pod, const placement::Vendor& vendor) {
  placement::Booking booking;
  booking.containers =
      kube::DecodeSlices(Lookup(pod.annotations, kube::kAllocatedKey), pod, vendor);
  kube::DecodeInstances(Lookup(pod.annotations, kube::kInstancesKey), booking.containers);
  booking.init_done = pod.init_done;
  return booking;
}

std::vector<Slice> AssignedSlices(const Candidate& candidate, const placement::Vendor& vendor) {
  std::vector<Slice> slices;
  try {
    slices = BookingOf(*candidate.pod, vendor).containers[candidate.container->position].slices;
  } catch (const kube::BadInput& error) {
    throw Refusal(error.what());
  }
  if (slices.empty()) {
    throw Refusal(fmt::format(
        "no card is assigned to it in {}; a pod that asks for {} must be placed by Aliquot's "
        "scheduler, and may neither name its node nor skip the webhook",
        kube::kAllocatedKey, vendor.count_resource));
  }
  if (slices.size() > kMaxCards) throw Refusal(fmt::format("it has over {} cards", kMaxCards));
  std::set<std::pair<std::string, int>> seen;
  for (const Slice& slice : slices) {
    const int start = slice.instance ? slice.instance->span.start : -1;
    if (!seen.emplace(slice.uuid, start).second)
      throw Refusal(slice.uuid + " is assigned to it twice");
    // To the library that would mean no limit.
    if (slice.memory == 0) throw Refusal("it is assigned no memory on " + slice.uuid);
    if (slice.cores > 100) throw Refusal("it is assigned over 100 percent of " + slice.uuid);
  }
  return slices;
}

void CheckRoom(const NodePod& pod, const Sighting& sighting, const std::vector<Record>& records,
               const cards::Snapshot& cards, const placement::Vendor& vendor) {
  if (!cards.ready()) throw Refusal("the node is waiting for " + cards.waiting_for);
  placement::Charges held;
  std::map<std::string, placement::Segments> taken;
  for (const NodePod& other : sighting.pods) {
    if (other.uid == pod.uid) continue;
    const placement::Booking theirs = HeldBy(other, sighting.checkpoint, records, vendor);
    for (const auto& [uuid, load] : ChargesOf(theirs)) held[uuid] += load;
    for (const auto& [uuid, span] : SpansOf(theirs)) taken[uuid] |= span.segments();
  }
  const placement::Booking booking = BookingOf(pod, vendor);
  for (const auto& [uuid, wanted] : ChargesOf(booking)) {
    const cards::Card* card = cards.Find(uuid);
    if (card == nullptr) throw Refusal(uuid + " is not a card that this node offers");
    CheckCard(*card, held[uuid], wanted);
  }
  std::vector<Slice> checked;  // Containers that never run together may have the same instance.
  for (const placement::ContainerSlices& container : booking.containers) {
    for (const Slice& slice : container.slices) {
      const cards::Card* card = cards.Find(slice.uuid);
      if (card == nullptr || std::ranges::count(checked, slice) != 0) continue;
      CheckInstance(*card, slice, taken[slice.uuid]);
      checked.push_back(slice);
    }
  }
}

bool AreIsolated(const std::vector<Slice>& slices, const cards::Snapshot& cards) {
  const auto kind = [&](const Slice& slice) {
    const cards::Card* card = cards.Find(slice.uuid);
    return std::pair(slice.instance.has_value(), card != nullptr && !card->static_profile.empty());
  };
  const auto first = kind(slices.front());
  if (std::ranges::count(slices, first, kind) != std::ssize(slices)) {
    throw Refusal("it is assigned cards of different modes");
  }
  return first.first || first.second;
}

Record MakeRecord(const Candidate& candidate, std::vector<Slice> slices, const Options& options,
                  const std::string& library) {
  const NodePod& pod = *candidate.pod;
  const placement::Container& container = pod.containers[candidate.container->position];
  return {.name_space = pod.name_space,
          .pod = pod.name,
          .uid = pod.uid,
          .container = container.name,
          .init = container.role == placement::Role::kInit,
          .slices = std::move(slices),
          .policy = PolicyFor(*candidate.container, options),
          .priority = PriorityOf(container, options.vendor),
          .library = IsEnforced(candidate, options) ? library : "",
          .runtime_dir = options.runtime_dir,
          .broker = !options.broker_dir.empty()};
}

}  // namespace aliquot::agent::plugin
