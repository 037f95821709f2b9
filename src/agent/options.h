#pragma once

#include "agent/broker.h"
#include "agent/cdi/options.h"
#include "agent/monitor/monitor.h"
#include "agent/plugin/options.h"

namespace aliquot::agent {

struct AgentOptions {
  bool with_broker = true;
  BrokerOptions broker;

  // The settings, the node's name and the folders in `plugin` also serve the monitor.
  bool with_plugin = false;
  plugin::Options plugin;
  std::string kubeconfig;
  cdi::Options cdi;

  monitor::MonitorOptions monitor;
  std::string metrics_file;    // Empty: none.
  std::string health_address;  // Empty: none.

  std::string simulate;  // COUNTxSIZE, or empty for the real cards.
  std::vector<std::string> driver_roots;
};

}  // namespace aliquot::agent
