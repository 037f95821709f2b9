// What the agent has to say on its Node, and what the Node asks of it. No I/O.
#pragma once

#include "agent/cards/snapshot.h"
#include "kube/agent_state.h"
#include "kube/value.h"

namespace aliquot::agent::cards {

inline constexpr const char* kReleaseDriverLabel = "aliquot.io/release-driver";

// By key. Empty text stands for no annotation, and a key that is left out is left alone.
using Annotations = std::map<std::string, std::string>;

// Until the driver has been seen, the cards that an earlier agent registered stay as they are.
Annotations ReportOf(const Snapshot& snapshot, kube::AgentState state);

// The keys that a report can have. Throws BadInput.
Annotations AnnotationsOf(const kube::Value& node);

// Those of `report` that `held` does not agree with.
Annotations Missing(const Annotations& report, const Annotations& held);

kube::Value PatchFor(const Annotations& annotations);

// For Watcher::LetGo: what to wait for while the labels say that the driver is being worked on.
std::string LetGoReason(const kube::Value& node);

}  // namespace aliquot::agent::cards
