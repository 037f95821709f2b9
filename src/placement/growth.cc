#include "placement/growth.h"

namespace aliquot::placement {
namespace {

// `others` is the node without the pod.
std::optional<Reason> TestCard(const NodeState& others, const std::string& uuid,
                               const Footprint& before, const Footprint& after, SwapFactor factor) {
  const Load& had = before.charges.at(uuid);
  const Load& wanted = after.charges.at(uuid);
  const bool swappable = after.largest_swappable.contains(uuid);
  const int64_t largest = swappable ? after.largest_swappable.at(uuid) : 0;
  const bool more_memory =
      wanted.memory > had.memory || (swappable && largest > before.largest_swappable.at(uuid));
  const bool more_cores = wanted.cores > had.cores;
  if (!more_memory && !more_cores) return std::nullopt;

  const auto found = std::ranges::find(others.cards(), uuid, &Card::uuid);
  if (found == others.cards().end() || !found->healthy) return Reason::kCardNotHealth;
  const auto card = static_cast<size_t>(found - others.cards().begin());
  if (more_memory) {
    const MemoryBook book = others.Memory(card);
    const auto reason = swappable ? book.TestSwappable(wanted.memory, largest, factor)
                                  : book.TestFixed(wanted.memory, factor);
    if (reason) return reason;
  }
  if (!more_cores) return std::nullopt;
  const Room& room = others.rooms()[card];
  if (wanted.cores > room.capacity.cores - room.booked.cores) return Reason::kCardInsufficientCore;
  // Its unthrottled neighbours would be left with nothing.
  if (wanted.cores == 100 && room.capacity.cores == 100 && room.booked.slots > 0) {
    return Reason::kExclusiveDeviceAllocateConflict;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Shortage> TestGrowth(const Cluster& cluster, const Booking& wanted,
                                   SwapFactor factor) {
  const Footprint before(*cluster.FindBooking(wanted.uid));
  const Footprint after(wanted);
  const Load had = Total(before.charges);
  const Load total = Total(after.charges);
  const Allowance left = cluster.QuotaLeft(wanted.uid, wanted.name_space, wanted.traits);
  if (total.memory > std::max(had.memory, left.memory) ||
      total.cores > std::max(had.cores, left.cores)) {
    return Shortage{"", Reason::kResourceQuotaNotFit};
  }
  NodeState others = *cluster.FindNode(wanted.node);
  others.Refund(before);
  for (const auto& [uuid, load] : after.charges) {
    if (const auto reason = TestCard(others, uuid, before, after, factor)) {
      return Shortage{uuid, *reason};
    }
  }
  return std::nullopt;
}

}  // namespace aliquot::placement
