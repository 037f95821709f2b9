#pragma once

#include <string>
#include <vector>

#include "agent/component.h"
#include "parking/standing.h"

namespace aliquot::agent {

struct WardenOptions {
  std::string runtime_dir;
  double min_residency_seconds = static_cast<double>(parking::kDefaultMinResidency) / kSecond;
  std::string simulate;
  std::vector<std::string> driver_roots;
};

// Runs `aliquot warden --pods` for as long as the node has a swappable container (docs/parking.md).
//
// That is a process of its own because it must start CUDA, which cannot be undone. The agent has to
// be able to let go of the driver, and to answer the kubelet while a checkpoint hangs.
class Wardens final : public Component {
 public:
  explicit Wardens(WardenOptions options) : options_(std::move(options)) {}

  Status Start() override { return {}; }
  Status Run(const StopSignal& stop) override;

 private:
  bool HasSwappablePod() const;
  pid_t Spawn() const;

  const WardenOptions options_;
};

}  // namespace aliquot::agent
