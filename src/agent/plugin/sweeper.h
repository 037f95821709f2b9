// Removes what ended pods have left on the node, and puts back what running ones have lost.
#pragma once

#include <thread>

#include "agent/plugin/instances.h"
#include "agent/plugin/node_pods.h"
#include "agent/store/library.h"
#include "agent/store/store.h"

namespace aliquot::agent::plugin {

// Works on a thread of its own, for as long as it lives. It removes nothing of a pod unless the API
// server has just said that the pod is over, and no process of it is left.
class Sweeper {
 public:
  Sweeper(NodePods& pods, store::Store& store, const store::Library& library, Instances& instances);

 private:
  void Loop(const std::stop_token& stop);

  // False if there were any, so that another look follows soon.
  bool RemoveEndedPods(const std::stop_token& stop);
  void TidyLibraries();

  NodePods& pods_;
  store::Store& store_;
  const store::Library& library_;
  Instances& instances_;
  std::jthread thread_;
};

}  // namespace aliquot::agent::plugin
