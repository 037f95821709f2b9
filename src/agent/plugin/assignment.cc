#include "agent/plugin/assignment.h"

#include <fmt/core.h>

#include "kube/annotations.h"
#include "placement/quantity.h"

namespace aliquot::agent::plugin {
namespace {

using placement::Load;
using placement::Lookup;
using placement::Slice;

// Throws kube::BadInput.
placement::Booking BookingOf(const NodePod& pod, const placement::Vendor& vendor) {
  placement::Booking booking;
  booking.containers =
      kube::DecodeSlices(Lookup(pod.annotations, kube::kAllocatedKey), pod, vendor);
  booking.init_done = pod.init_done;
  return booking;
}

// Nothing for a pod that is only bound. One that another plugin served has no records.
placement::Charges HeldBy(const NodePod& pod, const kubelet::Checkpoint& checkpoint,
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
  return admitted ? ChargesOf(booking) : placement::Charges();
}

void CheckCard(const cards::Card& card, const Load& held, const Load& wanted) {
  if (!card.offer.healthy) throw Refusal(card.offer.uuid + " is not healthy: " + card.fault);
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
  std::set<std::string> seen;
  for (const Slice& slice : slices) {
    if (!seen.insert(slice.uuid).second) throw Refusal(slice.uuid + " is assigned to it twice");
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
  for (const NodePod& other : sighting.pods) {
    if (other.uid == pod.uid) continue;
    for (const auto& [uuid, load] : HeldBy(other, sighting.checkpoint, records, vendor)) {
      held[uuid] += load;
    }
  }
  for (const auto& [uuid, wanted] : ChargesOf(BookingOf(pod, vendor))) {
    const cards::Card* card = cards.Find(uuid);
    if (card == nullptr) throw Refusal(uuid + " is not a card that this node offers");
    CheckCard(*card, held[uuid], wanted);
  }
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
