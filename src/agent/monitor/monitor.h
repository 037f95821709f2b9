// Reports what the node's cards and tenants use (docs/metrics.md).
#pragma once

#include <memory>

#include "agent/cards/watcher.h"
#include "agent/component.h"
#include "agent/metrics.h"

namespace aliquot::agent::monitor {

struct MonitorOptions {
  std::string metrics_address;  // HOST:PORT, for /metrics and /usage. Empty: none.
  std::string info_address;     // unix:PATH or HOST:PORT, for NodeVGPUInfo. Empty: none.
  bool legacy_names = false;
  Nanos window = 5 * kSecond;
  std::string node_name;
  std::string runtime_dir;

  bool wanted() const { return !metrics_address.empty() || !info_address.empty(); }
};

class Monitor final : public Component {
 public:
  // `watcher` and `metrics` must outlive it. The series of `metrics` are served too.
  Monitor(MonitorOptions options, const cards::Watcher& watcher, const Metrics& metrics);
  ~Monitor() override;

  Status Start() override;
  Status Run(const StopSignal& stop) override;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace aliquot::agent::monitor
