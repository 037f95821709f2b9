// How a vendor's own device plugin lets its cards be divided and combined. Health, filters, slots,
// policies, init containers and quotas are the same for all, and are no business of a rule.
#pragma once

#include <variant>

#include "placement/node_state.h"
#include "placement/request.h"
#include "placement/verdict.h"

namespace aliquot::placement {

// A card, as one container finds it.
struct Seat {
  const NodeState* node = nullptr;
  const Card* card = nullptr;
  size_t position = 0;         // In the node.
  Load used;                   // With what the pod's other containers take meanwhile.
  bool holds_another = false;  // The pod has a different card already.
  Load load = {};              // What the container would take, once that is known.

  const NodeState::Kinds& kinds() const { return node->KindsOn(position); }
};

class Rule {
 public:
  using Size = std::variant<Load, Reason>;

  virtual ~Rule() = default;

  // What the container would take of the card, or why it cannot have it.
  virtual Size Measure(const Request& request, const Ask& ask, const Seat& seat) const = 0;

  // `seats` would each do, and come in the policy's order, at least `ask.cards` of them. Brings the
  // chosen ones to the front, or drops seats until too few remain if no combination is allowed.
  virtual void Arrange(const Request& request, const Ask& ask, std::vector<Seat>& seats) const = 0;

  // Is added to the node's merit, for each container with its cards. Higher is better.
  virtual double Prefer(const Request& request, const std::vector<Seat>& chosen) const = 0;
};

}  // namespace aliquot::placement
