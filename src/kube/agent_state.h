// What a node's agent says about itself, in an annotation of its node.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "placement/inventory.h"

namespace aliquot::kube {

inline constexpr const char* kAgentKey = "aliquot.io/agent";
inline constexpr int kAgentStateVersion = 1;

struct AgentState {
  enum class Phase : uint8_t {
    kWaiting,   // For the driver or the kubelet.
    kServing,   // The kubelet has accepted the plugin.
    kDraining,  // About to stop.
  };

  Phase phase = Phase::kWaiting;
  std::string pod = {};     // NAMESPACE/NAME of the agent's own pod, or empty.
  std::string reason = {};  // Why it is not serving, for people.

  // By a card's UUID, the memory that processes outside any grant hold.
  std::map<std::string, int64_t> unmanaged_mib = {};

  // By a card's UUID, the memory of swappable tenants that cannot be parked now.
  std::map<std::string, int64_t> pinned_mib = {};

  bool operator==(const AgentState&) const = default;
};

// "waiting", "serving" or "draining".
const char* ToString(AgentState::Phase phase);

// Passes over unknown keys. Throws BadInput with the annotation's key, also for another version.
AgentState DecodeAgentState(std::string_view text);

// Equal states give equal text. Empty parts are left out.
std::string EncodeAgentState(const AgentState& state);

// Takes the unmanaged memory off each card, and tells it what is pinned.
void ApplyAgentState(const AgentState& state, placement::Inventory& inventory);

}  // namespace aliquot::kube
