// What a pod asks for, once its quantities are read and the defaults applied (docs/plan.md).
#pragma once

#include "placement/booking.h"
#include "placement/config.h"

namespace aliquot::placement {

class Rule;

// The annotation by which an owner lets a pod be parked.
inline constexpr const char* kSwappableKey = "aliquot.io/swappable";

// One container's part. The amounts apply to each of its cards.
struct Ask {
  Role role = Role::kRegular;
  int64_t cards = 0;
  int64_t memory = 0;          // MiB, or 0 if the percentage applies.
  int64_t memory_percent = 0;  // Of the card's registered memory.
  int64_t cores = 0;           // 0 is unthrottled.
  int64_t priority = 1;
  int64_t units = 0;  // Of whatever a Rule divides cards into.

  // The memory is never 0, which would mean no limit to the library.
  Load On(const Load& capacity) const {
    if (memory > 0) return {1, memory, cores};
    return {1, std::max<int64_t>(capacity.memory * memory_percent / 100, 1), cores};
  }
  Load On(const Card& card) const { return On(card.capacity); }
};

struct Request {
  std::string uid;
  std::string name_space;
  PodTraits traits;
  std::string vendor;
  std::vector<Ask> containers;  // One for each of the pod's, in the same order.
  CardFilter filter;
  NodePolicy node_policy = NodePolicy::kBinpack;
  CardPolicy card_policy;
  Weights weights;
  const Rule* rule = nullptr;  // Null for the cards that our own agent serves.
  std::string kind;            // Becomes the booking's.
  bool swappable = false;      // So does this.
  SwapFactor swap_factor;

  bool WantsCards() const {
    return std::ranges::any_of(containers, [](const Ask& ask) { return ask.cards > 0; });
  }

  // Still without its slices.
  Booking BookingOn(const std::string& node) const {
    return {uid, name_space, traits, node, {}, /*init_done=*/false, kind, swappable};
  }
};

// Whether the label hami.io/webhook=ignore means that the pod has skipped the webhook. The webhook
// itself knows better: where the administrator lets a pod skip it, it is not called.
enum class SkipLabel { kHeed, kDisregard };

// Throws a Refusal. The annotations and privileges of a pod that wants no card are not examined.
Request ReadRequest(const Pod& pod, const Config& config, SkipLabel label = SkipLabel::kHeed);

// The parts of ReadRequest that hold for every vendor. Both throw a Refusal.
void RefusePrivileges(const Pod& pod, SkipLabel label);
void ReadPolicies(const Pod& pod, const Config& config, bool numa_bind, Request& request);

// Whether the container names a card, or an amount of one. It never throws, so it also serves for
// pods that were admitted under other rules.
bool WantsCards(const Container& container, const Vendor& vendor);

// Whether the pod comes to our scheduler: it names it, or names none and lets the webhook choose.
bool IsOurs(const Pod& pod, const Config& config);

}  // namespace aliquot::placement
