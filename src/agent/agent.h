#pragma once

#include "agent/options.h"

namespace aliquot::agent {

// Runs the components until SIGTERM or SIGINT, or until one of them fails. Call it before the
// process has other threads. Throws std::runtime_error if what they share cannot be set up.
Status RunAgent(const AgentOptions& options);

}  // namespace aliquot::agent
