// All that the command line sets (docs/scheduler.md#flags).
#pragma once

#include "scheduler/admission/options.h"
#include "scheduler/leadership.h"
#include "scheduler/node_lock.h"
#include "scheduler/tls/keeper.h"

namespace aliquot::scheduler {

struct Options {
  admission::Options admission;
  NodeRules nodes;
  LockRules locks;
  std::optional<Election> election;
  std::string host;

  // An empty address is not served.
  std::string http_bind = "127.0.0.1:8080";
  std::string webhook_bind;
  std::string metrics_bind = ":9395";
  std::string page_bind = "127.0.0.1:9396";

  std::string certificate_file;
  std::string key_file;
  std::string client_ca_file;
  tls::KeeperOptions keeper;  // Unused if it names no Secret.

  std::string kubeconfig;
  double qps = 100;
  int burst = 200;

  bool legacy_metrics = false;
  uint16_t agent_port = 9394;
};

// Reads HAMi's device-config.yaml, if there is a `path`, and switches these other vendors on.
// Throws std::runtime_error, naming the file and the line.
void ReadDeviceConfig(const std::string& path, const std::vector<std::string>& vendors,
                      admission::Options& options);

// As Go writes them: "0", "28s", "5m0s". Throws std::runtime_error, naming `flag`.
kube::api::Duration ParseDuration(const std::string& flag, const std::string& text);

// "key=value,key=value". Throws std::runtime_error, naming `flag`.
placement::StringMap ParseLabels(const std::string& flag, const std::string& text);

}  // namespace aliquot::scheduler
