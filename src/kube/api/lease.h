// Who holds a Lease that others compete for.
#pragma once

#include <mutex>

#include "kube/api/watcher.h"

namespace aliquot::kube::api {

struct LeaseState {
  // Empty if the Lease is absent or released, or was not renewed within its duration.
  std::string holder = {};

  // Grows whenever the holder changes, or comes back after its time ran out.
  uint64_t term = 0;
};

// Times the Lease by when its changes arrive here, since the holder's clock may be wrong. If the
// API server is out of reach, the Lease therefore runs out. It needs `list` and `watch` on that
// Lease. Thread-safe.
class LeaseFollower {
 public:
  // `client` must outlive this.
  LeaseFollower(Client& client, const std::string& in_namespace, const std::string& name, Log log);

  LeaseState state() const;  // Cheap.

  const Watcher& watcher() const { return watcher_; }

 private:
  void Observe(const Value& lease);
  void Forget();

  std::string record_;  // Only the watcher's thread uses it.

  mutable std::mutex mutex_;
  LeaseState state_;
  Clock::time_point expiry_;

  Watcher watcher_;
};

}  // namespace aliquot::kube::api
