// Another vendor's device plugin is not told which pod the kubelet asks it about. It reads that
// from a lock on its node, which the scheduler takes before the bind and the plugin removes.
#pragma once

#include "kube/api/client.h"
#include "scheduler/core/views.h"

namespace aliquot::scheduler {

struct LockRules {
  kube::api::Duration lifetime = std::chrono::minutes(5);

  // For another pod's lock to go. With a bind it stays within kube-scheduler's 30 s.
  kube::api::Duration patience = std::chrono::seconds(10);
};

class NodeLock {
 public:
  // All that it is given must outlive it.
  NodeLock(kube::api::Client& client, const LockRules& rules, const vendors::Lock& lock,
           const std::string& node, const PodId& pod)
      : client_(client), rules_(rules), lock_(lock), node_(node), pod_(pod) {}

  // Why it cannot be had, or empty. Throws kube::api::Error, after which it may be held.
  std::string Take();

  // Whether an earlier attempt to bind the same pod had left it.
  bool inherited() const { return inherited_; }

  // Leaves a lock that is not ours. A failure is only logged, since a lock also runs out.
  void Release();

 private:
  struct Found {
    std::string value;
    std::string version;
  };

  Found Read() const;
  bool TryToTake();
  bool IsOurs(const std::string& value) const;
  bool IsStale(const std::string& value) const;
  kube::api::Duration lifetime() const {
    return lock_.lifetime ? *lock_.lifetime : rules_.lifetime;
  }

  kube::api::Client& client_;
  const LockRules& rules_;
  const vendors::Lock& lock_;
  const std::string& node_;
  const PodId& pod_;
  std::string written_;
  bool inherited_ = false;
};

}  // namespace aliquot::scheduler
