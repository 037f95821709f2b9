// The DRA driver (docs/dra.md).
#pragma once

#include "agent/component.h"
#include "agent/dra/claim_pods.h"
#include "agent/dra/options.h"
#include "agent/plugin/plugin.h"

namespace aliquot::agent::dra {

class Driver final : public Component {
 public:
  // `plugin` is null if the driver offers the cards. Else it starts first, and lends its store.
  Driver(const plugin::Node& node, Options options, ClaimPods& pods, plugin::Plugin* plugin,
         Metrics& metrics);
  ~Driver() override;

  // Restores the claims' files, before the kubelet can start any container.
  Status Start() override;
  Status Run(const StopSignal& stop) override;

  // Why the node takes no new claims, or nothing. Thread-safe.
  std::string Problem() const;

 private:
  struct Keeping;
  class Loop;

  void SetProblem(const std::string& problem);

  const plugin::Node node_;
  const Options options_;
  ClaimPods& pods_;
  plugin::Plugin* const plugin_;
  Metrics::Value& prepared_;
  Metrics::Value& refused_;
  Metrics::Value& serving_;
  std::unique_ptr<Keeping> keeping_;
  std::unique_ptr<Loop> loop_;

  mutable std::mutex mutex_;
  std::string problem_ = "starting";
};

}  // namespace aliquot::agent::dra
