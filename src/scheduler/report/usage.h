// What tenants really use. Only agents know, and they are asked only on behalf of an open page.
#pragma once

#include "kube/value.h"
#include "scheduler/report/mirror.h"

namespace aliquot::report {

// Asks the agents of `nodes` at once, and gives up on each after two seconds (docs/page.md#json).
kube::Value AskAgents(const Records<Node>& nodes, uint16_t port);

}  // namespace aliquot::report
