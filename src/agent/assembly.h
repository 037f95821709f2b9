#pragma once

#include <memory>
#include <optional>

#include "agent/dra/claim_pods.h"
#include "agent/options.h"
#include "agent/plugin/node.h"

namespace aliquot::agent {

// The components that the options ask for, and what they share.
class Assembly {
 public:
  // `options` must outlive it. Starts threads. Throws std::runtime_error.
  explicit Assembly(const AgentOptions& options);
  ~Assembly();

  // In the order in which they start. A second agent fails at the first.
  const std::vector<std::unique_ptr<Component>>& components() const { return components_; }

 private:
  void Simulate();
  void WatchPods();
  void WatchCards();
  std::optional<std::set<std::string>> PodsWithCards() const;

  // Adds the device plugin, the DRA driver or both. The result says why the node takes no pods.
  std::function<std::string()> AddDrivers(plugin::Node node);

  template <typename Type, typename... Arguments>
  Type& Add(Arguments&&... arguments);

  const AgentOptions& options_;
  Metrics metrics_;
  std::optional<cards::Simulation> simulation_;
  std::optional<kube::api::Client> client_;
  std::optional<plugin::NodePods> pods_;
  std::optional<dra::ClaimPods> claim_pods_;
  std::optional<cards::Watcher> cards_;
  std::optional<cdi::SpecFiles> cdi_;
  std::vector<std::unique_ptr<Component>> components_;
};

}  // namespace aliquot::agent
