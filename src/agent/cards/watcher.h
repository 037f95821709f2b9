// Keeps a Snapshot of the node's cards up to date, on a thread of its own.
#pragma once

#include <functional>
#include <memory>

#include "agent/cards/driver_job.h"
#include "agent/cards/snapshot.h"
#include "agent/cards/usage.h"
#include "agent/settings/settings.h"
#include "core/clock.h"

namespace aliquot::agent::cards {

struct WatcherOptions {
  settings::Settings settings;

  // Where the driver's files may be mounted: --container-driver-root, then --nvidia-driver-root.
  // The loader's own search comes last.
  std::vector<std::string> driver_roots;

  // Replaces that search. Simulation::nvml_library(), or empty.
  std::string simulated_library;

  // Hardware faults are remembered here. Empty to forget them with the process.
  std::string state_dir;

  // Whether a process, by the PID that NVML gives the agent, belongs to a tenant. Called on the
  // watcher's thread. If it is empty, no memory counts as unmanaged.
  std::function<bool(unsigned pid)> is_tenant;

  // Starts as if LetGo had been called with this, if it is not empty.
  std::string let_go_for;

  std::string system_root;  // Put before /sys, /proc and /dev.
  Nanos retry_period = 2 * kSecond;
  Nanos probe_period = 10 * kSecond;
  Nanos quiet_period = 120 * kSecond;
  Nanos hang_period = 60 * kSecond;  // A driver that takes longer to answer counts as missing.
};

// All members may be called from any thread.
class Watcher {
 public:
  // Calls stop when it is destroyed, and none is running by then.
  using Subscription = std::shared_ptr<void>;

  // Returns at once. It logs each change that matters. Its threads inherit the caller's signal
  // mask.
  explicit Watcher(WatcherOptions options);
  ~Watcher();

  std::shared_ptr<const Snapshot> snapshot() const;

  // Calls `changed` on the watcher's thread after each change. It must be quick, and of this class
  // may call only snapshot().
  [[nodiscard]] Subscription Subscribe(std::function<void()> changed);

  // Has the watcher close NVML and keep away from it, so that the driver can be unloaded. An empty
  // `reason` takes it again.
  void LetGo(const std::string& reason);

  // Asks the driver now. None if it is not open, or has not answered within `patience`.
  std::optional<Usage> Measure(Nanos patience = kSecond) const;

  // Has the driver's thread run the job, unless it has been dropped by then.
  void Post(std::weak_ptr<DriverJob> job);

  // In place of what was withheld before.
  void Withhold(Withheld withheld);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace aliquot::agent::cards
