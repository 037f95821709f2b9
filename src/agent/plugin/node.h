#pragma once

#include "agent/cards/simulation.h"
#include "agent/cards/watcher.h"
#include "agent/cdi/spec_files.h"
#include "agent/plugin/node_pods.h"
#include "agent/plugin/options.h"

namespace aliquot::agent::plugin {

// What the parts of the plugin work with. All of it outlives them.
struct Node {
  const Options& options;
  kube::api::Client& client;
  NodePods& pods;
  cards::Watcher& cards;
  const cards::Simulation* simulation;  // Null with real cards.
  cdi::SpecFiles* cdi;                  // Null unless a strategy uses CDI.
};

}  // namespace aliquot::agent::plugin
