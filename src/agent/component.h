#pragma once

#include "agent/stop_signal.h"
#include "core/status.h"

namespace aliquot::agent {

// One of the agent's jobs. Its destructor takes away whatever Start put on the node.
class Component {
 public:
  virtual ~Component() = default;

  // Acquires all that the job needs. No component runs unless all have started.
  virtual Status Start() = 0;

  // Does the job, on a thread of its own, until `stop` is raised. Returning ends the agent.
  virtual Status Run(const StopSignal& stop) = 0;

  // Called when the agent is asked to end, while all components still run. It may take a while.
  virtual void Drain() {}
};

}  // namespace aliquot::agent
