// MigCard's calls, from any thread.
#pragma once

#include "agent/cards/watcher.h"

namespace aliquot::agent::cards {

// Members throw std::runtime_error, also if the driver is away or slow. The change may then still
// come about.
class MigControl {
 public:
  MigControl(Watcher& watcher, std::string uuid) : watcher_(watcher), uuid_(std::move(uuid)) {}

  std::vector<GpuInstance> Instances() const;
  MigDevice Create(const placement::Instance& place) const;
  bool Destroy(const GpuInstance& instance) const;
  bool HasProcesses() const;
  void SetMode(bool mig) const;

 private:
  template <typename Work>
  auto Call(Work work, bool resets = false) const;

  Watcher& watcher_;
  const std::string uuid_;
};

}  // namespace aliquot::agent::cards
