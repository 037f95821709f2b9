#pragma once

#include "agent/broker.h"
#include "agent/cdi/options.h"
#include "agent/dra/options.h"
#include "agent/monitor/monitor.h"
#include "agent/parking/wardens.h"
#include "agent/plugin/options.h"

namespace aliquot::agent {

struct AgentOptions {
  bool with_broker = true;
  BrokerOptions broker;

  // The settings, the node's name and the folders in `plugin` also serve the monitor and DRA.
  bool with_plugin = false;  // It stands down if dra.offers.
  plugin::Options plugin;
  dra::Options dra;
  std::string kubeconfig;
  cdi::Options cdi;

  double min_residency_seconds = WardenOptions().min_residency_seconds;

  monitor::MonitorOptions monitor;
  std::string metrics_file;    // Empty: none.
  std::string health_address;  // Empty: none.

  std::string simulate;  // COUNTxSIZE, or empty for the real cards.
  std::vector<std::string> driver_roots;

  bool in_cluster() const { return with_plugin || dra.serves; }
};

}  // namespace aliquot::agent
