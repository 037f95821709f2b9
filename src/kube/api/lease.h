// Who holds a Lease that others compete for.
#pragma once

#include <mutex>

#include "kube/api/watcher.h"

namespace aliquot::kube::api {

struct LeaseState {
  // Empty if the Lease is absent or released, or was not renewed within its duration.
  std::string holder = {};

  // We have seen this holder write it. Until then it may be what a dead holder left behind.
  bool renewed = false;

  // Grows whenever the holder changes, or comes back after its time ran out.
  uint64_t term = 0;
};

// Times the Lease by when its changes arrive here, since the holder's clock may be wrong. If the
// API server is out of reach, the Lease therefore runs out. It needs `list` and `watch` on that
// Lease. Thread-safe.
class LeaseFollower {
 public:
  // `changed` is called on the watcher's thread after each write to the Lease, but not when time
  // runs out: ask state() before each act. `client` must outlive this.
  LeaseFollower(Client& client, const std::string& in_namespace, const std::string& name,
                std::function<void(const LeaseState&)> changed = {}, Log log = {});

  LeaseState state() const;  // Cheap.

  // For its health, and for a barrier: kube-scheduler may act before its Lease has arrived here.
  Watcher& watcher() { return watcher_; }
  const Watcher& watcher() const { return watcher_; }

 private:
  void Observe(const Value& lease);
  void Forget();

  const std::function<void(const LeaseState&)> changed_;
  bool listed_ = false;  // Only the watcher's thread uses these two.
  std::string record_;

  mutable std::mutex mutex_;
  LeaseState state_;
  Clock::time_point expiry_;

  Watcher watcher_;
};

}  // namespace aliquot::kube::api
