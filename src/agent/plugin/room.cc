#include "agent/plugin/room.h"

#include <fmt/core.h>

#include "kube/annotations.h"

namespace aliquot::agent::plugin {
namespace {

using placement::Booking;
using placement::Load;
using placement::Slice;

// What some pods need of one card. Swappable containers take turns, so only the largest must fit.
struct Need {
  Load load;  // Without swappable containers' memory.
  int64_t largest_swappable = 0;
};

using Needs = std::map<std::string, Need>;  // By UUID.

// Nothing for a pod that is only bound. One that another plugin served has no records.
Booking HeldBy(const NodePod& pod, const Room& room) {
  Booking booking;
  try {
    booking = GrantableOf(pod, room.records, room.vendor);
  } catch (const kube::BadInput&) {
    booking.containers = kube::DecodeSlices("", pod, room.vendor);
    booking.init_done = pod.init_done;
  }
  bool admitted = false;
  for (const NodePod::Asking& container : pod.asking) {
    admitted |= room.sighting.checkpoint.contains({pod.uid, container.name});
    if (const store::Record* record = FindRecord(room.records, pod, container.name)) {
      booking.containers[container.position].slices = record->slices;
      booking.swappable = record->swappable;
      admitted = true;
    }
  }
  return admitted ? booking : Booking();
}

void AddNeeds(const Booking& booking, Needs& needs) {
  for (auto [uuid, load] : ChargesOf(booking)) {
    if (booking.swappable) load.memory = 0;
    needs[uuid].load += load;
  }
  for (const auto& [uuid, memory] : LargestSwappable(booking)) {
    needs[uuid].largest_swappable = std::max(needs[uuid].largest_swappable, memory);
  }
}

void CheckCard(const cards::Card& card, const Need& held, const Need& had, const Need& wanted,
               int64_t pinned) {
  const placement::Card& offer = card.offer;
  if (!offer.healthy) throw Refusal(offer.uuid + " is not healthy: " + card.fault);
  if (offer.mode == placement::Mode::kMig) return;  // Its places are what can run out.
  const auto require = [&](int64_t capacity, const char* unit, int64_t others, int64_t own,
                           int64_t kept = 0, const char* kept_for = "") {
    if (others + own + kept <= capacity) return;
    throw Refusal(fmt::format(
        "{} would be overbooked: of its {} {}, other pods hold {}, {}and this one is assigned {}",
        offer.uuid, capacity, unit, others, kept == 0 ? "" : fmt::format("{} {}, ", kept_for, kept),
        own));
  };
  const Load& all = offer.capacity;
  if (wanted.load.memory > had.load.memory) {
    require(all.memory, "MiB", held.load.memory, wanted.load.memory);
    require(all.memory, "MiB", held.load.memory, wanted.load.memory, held.largest_swappable,
            "the largest swappable container needs");
    require(all.memory, "MiB", held.load.memory, wanted.load.memory, pinned,
            "swappable containers that cannot be parked now hold");
  }
  if (wanted.largest_swappable > had.largest_swappable) {
    require(all.memory, "MiB", held.load.memory, wanted.largest_swappable);
  }
  if (wanted.load.cores > had.load.cores) {
    require(all.cores, "percent of compute", held.load.cores, wanted.load.cores);
  }
  if (wanted.load.slots > had.load.slots) {
    require(all.slots, "slots", held.load.slots, wanted.load.slots);
  }
}

void CheckGrowth(const NodePod& pod, const Booking& before, const Booking& after,
                 const Room& room) {
  Needs held;
  for (const NodePod& other : room.sighting.pods) {
    if (other.uid != pod.uid) AddNeeds(HeldBy(other, room), held);
  }
  Needs had;
  Needs wanted;
  AddNeeds(before, had);
  AddNeeds(after, wanted);
  for (const auto& [uuid, need] : wanted) {
    const Need& old = had[uuid];
    if (Max(old.load, need.load) == old.load && need.largest_swappable <= old.largest_swappable)
      continue;
    if (!room.cards.ready()) throw Refusal("the node is waiting for " + room.cards.waiting_for);
    const cards::Card* card = room.cards.Find(uuid);
    if (card == nullptr) throw Refusal(uuid + " is not a card that this node offers");
    const auto pinned = room.pinned.find(uuid);
    CheckCard(*card, held[uuid], old, need, pinned != room.pinned.end() ? pinned->second : 0);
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

}  // namespace

void Room::CheckNew(const NodePod& pod, bool swappable) const {
  Booking wanted = GrantableOf(pod, records, vendor);
  wanted.swappable = swappable;
  CheckGrowth(pod, {}, wanted, *this);

  std::map<std::string, placement::Segments> taken;
  for (const NodePod& other : sighting.pods) {
    if (other.uid == pod.uid) continue;
    for (const auto& [uuid, span] : SpansOf(HeldBy(other, *this))) taken[uuid] |= span.segments();
  }
  std::vector<Slice> checked;  // Containers that never run together may have the same instance.
  for (const placement::ContainerSlices& container : wanted.containers) {
    for (const Slice& slice : container.slices) {
      const cards::Card* card = cards.Find(slice.uuid);
      if (card == nullptr || std::ranges::count(checked, slice) != 0) continue;
      CheckInstance(*card, slice, taken[slice.uuid]);
      checked.push_back(slice);
    }
  }
}

void Room::CheckResized(const NodePod& pod, const NodePod::Asking& container,
                        const std::vector<Slice>& slices) const {
  const Booking before = HeldBy(pod, *this);
  Booking after = before;
  after.containers.at(container.position).slices = slices;
  CheckGrowth(pod, before, after, *this);
}

}  // namespace aliquot::agent::plugin
