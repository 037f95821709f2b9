// Keeps the agent's annotations on its Node true, and follows what the node asks of the agent.
#pragma once

#include <memory>

#include "agent/cards/watcher.h"
#include "kube/agent_state.h"
#include "kube/resize.h"

namespace aliquot::kube::api {
class Client;
}

namespace aliquot::agent::cards {

struct PublisherOptions {
  std::string node_name;
  std::string pod;  // NAMESPACE/NAME of the agent's own pod, or empty.
};

// Watches the Node, and writes to it only when it differs from what is true: so a failed write is
// repeated and a removed annotation comes back. It calls Watcher::LetGo while the node's labels say
// that the driver is being replaced. All members may be called from any thread.
class Publisher {
 public:
  // Returns at once, in phase kWaiting. `client` and `watcher` must outlive it.
  Publisher(kube::api::Client& client, Watcher& watcher, PublisherOptions options);

  // Writes nothing more: the annotations stay as they are.
  ~Publisher();

  // Returns at once. kServing is published as kWaiting, with the cause, while there is no driver.
  void SetPhase(kube::AgentState::Phase phase, const std::string& reason = "");

  // By a card's UUID.
  void SetPinned(std::map<std::string, int64_t> mib);

  // Until the first call, an earlier agent's answers stay on the node.
  void SetResizeAnswers(const kube::ResizeAnswers& answers);

  // True as soon as the API server holds all that is to be published, false after `patience`.
  bool WaitUntilStored(Nanos patience);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace aliquot::agent::cards
