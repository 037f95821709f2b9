// Whether this replica may place pods. It holds no election: it leads while the kube-scheduler
// beside it does, and only once it has seen all that the leader before it wrote.
#pragma once

#include <atomic>
#include <thread>

#include "kube/api/lease.h"
#include "scheduler/informer.h"

namespace aliquot::scheduler {

struct Election {
  std::string in_namespace;
  std::string lease;
  std::string host;  // kube-scheduler calls itself HOST_UUID.
};

// Thread-safe.
class Leadership {
 public:
  // Without an election, it leads once the informer is synced. The other two must outlive it.
  Leadership(kube::api::Client& client, Informer& informer, std::optional<Election> election);

  bool leading() const { return Obstacle().empty(); }

  // Why it does not lead, or empty. kube-scheduler may ask just before its Lease arrives here, or
  // while the books are being rebuilt, so this waits a while for that to pass.
  std::string Await() const;

  // Why the Lease may be out of date here, or empty.
  std::string problem() const;

 private:
  std::string Obstacle() const;
  bool IsOurs(const kube::api::LeaseState& lease) const;
  void Follow(const std::stop_token& stop);

  Informer& informer_;
  const std::optional<Election> election_;
  std::optional<kube::api::LeaseFollower> lease_;
  std::atomic<uint64_t> caught_up_in_ = UINT64_MAX;  // A term.
  std::jthread thread_;
};

}  // namespace aliquot::scheduler
