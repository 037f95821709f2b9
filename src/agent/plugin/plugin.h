// The device plugin (docs/agent.md).
#pragma once

#include <memory>

#include "agent/component.h"
#include "agent/plugin/allocator.h"

namespace aliquot::agent::plugin {

class Plugin final : public Component {
 public:
  Plugin(const Node& node, Metrics& metrics);
  ~Plugin() override;

  // Installs the library and restores the containers' files, before the kubelet can start any.
  Status Start() override;
  Status Run(const StopSignal& stop) override;

  // A pod that reaches the kubelet while the plugin is away fails for good. So this has the
  // schedulers pass the node over, and goes on answering until the pods that they sent are served.
  void Drain() override;

  // Those whose labels come and go. Thread-safe once it has started.
  void AddSeries(metrics::Page& page, bool legacy_names) const;

  // Why the node takes no new pods, or nothing. Thread-safe.
  std::string Problem() const;

  // For the DRA driver, once it has started.
  store::Store& store();
  const store::Library& library() const;

 private:
  struct Parts;

  void SetProblem(const std::string& problem, bool draining);

  const Node node_;
  const AllocationCounts counts_;
  Metrics::Value& serving_;
  std::unique_ptr<Parts> parts_;

  mutable std::mutex mutex_;
  std::string problem_ = "starting";
  bool draining_ = false;
};

}  // namespace aliquot::agent::plugin
