// Removes what ended pods have left on the node, and puts back what running ones have lost.
#pragma once

#include <thread>

#include "agent/plugin/instances.h"
#include "agent/plugin/library.h"
#include "agent/plugin/node_pods.h"
#include "agent/plugin/store.h"

namespace aliquot::agent::plugin {

// Works on a thread of its own, for as long as it lives. It removes nothing of a pod unless the API
// server has just said that the pod is over, and no process of it is left.
class Sweeper {
 public:
  Sweeper(NodePods& pods, Store& store, const Library& library, Instances& instances);

 private:
  void Loop(const std::stop_token& stop);

  // False if there were any, so that another look follows soon.
  bool RemoveEndedPods(const std::stop_token& stop);
  void TidyLibraries();

  NodePods& pods_;
  Store& store_;
  const Library& library_;
  Instances& instances_;
  std::jthread thread_;
};

}  // namespace aliquot::agent::plugin
