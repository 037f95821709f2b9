#include "agent/plugin/assignment.h"

#include <fmt/core.h>

#include "kube/annotations.h"
#include "placement/quantity.h"

namespace aliquot::agent::plugin {
namespace {

using placement::Lookup;
using placement::Slice;

Policy PolicyFor(const NodePod::Asking& container, const Options& options) {
  const auto asked = ParsePolicy(Lookup(container.variables, "GPU_CORE_UTILIZATION_POLICY"));
  if (asked == Policy::kForce) return Policy::kForce;
  if (asked == Policy::kDisable && options.allow_disable_control) return Policy::kDisable;
  return options.settings.core_policy;
}

int PriorityOf(const placement::Container& container, const placement::Vendor& vendor) {
  const auto asked = placement::ParseQuantity(Lookup(container.limits, vendor.priority_resource));
  if (!asked) return kDefaultPriority;
  return static_cast<int>(std::clamp<int64_t>(asked->value, 0, kMaxPriority));
}

bool IsEnforced(const NodePod& pod, const NodePod::Asking& container, const Options& options) {
  if (options.unenforced_namespaces.contains(pod.name_space)) return false;
  const std::string_view opt_out = Lookup(container.variables, "CUDA_DISABLE_CONTROL");
  return !options.allow_disable_control || placement::ParseBoolean(opt_out) != true;
}

// The annotation has the larger of both sizes, of which the container is never to have more.
void ChooseSize(const kube::ResizeStatus& resize, const store::Record* record,
                std::vector<Slice>& slices) {
  const bool applied = record != nullptr && AmountsOf(record->slices) == resize.target;
  const kube::AmountsByCard& chosen = applied ? resize.target : resize.previous;
  for (Slice& slice : slices) {
    const auto amounts = chosen.find(slice.uuid);
    if (amounts == chosen.end()) continue;
    slice.memory = std::min(slice.memory, amounts->second.memory_mib);
    slice.cores = std::min(slice.cores, amounts->second.compute);
  }
}

}  // namespace

const store::Record* FindRecord(const std::vector<store::Record>& records, const NodePod& pod,
                                const std::string& container) {
  const auto found = std::ranges::find_if(records, [&](const store::Record& record) {
    return record.uid == pod.uid && record.container == container;
  });
  return found != records.end() ? &*found : nullptr;
}

kube::AmountsByCard AmountsOf(const std::vector<Slice>& slices) {
  kube::AmountsByCard amounts;
  for (const Slice& slice : slices) amounts[slice.uuid] = {slice.memory, slice.cores};
  return amounts;
}

placement::Booking BookingOf(const NodePod& pod, const placement::Vendor& vendor) {
  placement::Booking booking;
  booking.containers =
      kube::DecodeSlices(Lookup(pod.annotations, kube::kAllocatedKey), pod, vendor);
  kube::DecodeInstances(Lookup(pod.annotations, kube::kInstancesKey), booking.containers);
  booking.init_done = pod.init_done;
  return booking;
}

placement::Booking GrantableOf(const NodePod& pod, const std::vector<store::Record>& records,
                               const placement::Vendor& vendor) {
  placement::Booking booking = BookingOf(pod, vendor);
  for (const NodePod::Asking& container : pod.asking) {
    if (!pod.resize || pod.resize->container != container.name) continue;
    ChooseSize(*pod.resize, FindRecord(records, pod, container.name),
               booking.containers[container.position].slices);
  }
  return booking;
}

std::vector<Slice> AssignedSlices(const Candidate& candidate,
                                  const std::vector<store::Record>& records,
                                  const placement::Vendor& vendor) {
  std::vector<Slice> slices;
  try {
    slices = GrantableOf(*candidate.pod, records, vendor)
                 .containers[candidate.container->position]
                 .slices;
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

store::Record MakeRecord(const Candidate& candidate, std::vector<Slice> slices,
                         const Options& options, const std::string& library) {
  const NodePod& pod = *candidate.pod;
  const placement::Container& container = pod.containers[candidate.container->position];
  // The card's memory is counted by the pod, so one container that cannot be parked fixes all.
  const bool can_park = !library.empty() && std::ranges::all_of(pod.asking, [&](const auto& each) {
    return IsEnforced(pod, each, options);
  });
  return {.name_space = pod.name_space,
          .pod = pod.name,
          .uid = pod.uid,
          .container = container.name,
          .init = container.role == placement::Role::kInit,
          .slices = std::move(slices),
          .policy = PolicyFor(*candidate.container, options),
          .priority = PriorityOf(container, options.settings.vendor),
          .library = IsEnforced(pod, *candidate.container, options) ? library : "",
          .runtime_dir = options.runtime_dir,
          .broker = !options.broker_dir.empty(),
          .swappable = can_park && Lookup(pod.annotations, kube::kBookedSwappableKey) == "true"};
}

}  // namespace aliquot::agent::plugin
