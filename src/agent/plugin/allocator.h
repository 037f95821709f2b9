// Answers the kubelet's questions about a container that it is admitting.
#pragma once

#include "agent/kubelet/client.h"
#include "agent/metrics.h"
#include "agent/plugin/candidates.h"
#include "agent/plugin/instances.h"
#include "agent/plugin/node.h"
#include "agent/store/library.h"
#include "agent/store/store.h"

namespace aliquot::agent::plugin {

struct AllocationCounts {
  explicit AllocationCounts(Metrics& metrics);

  Metrics::Value& served;
  Metrics::Value& refused;
  Metrics::Value& unidentified;
  Metrics::Value& failed;
};

// Thread-safe.
class Allocator {
 public:
  // Calls give up waiting once `stop` is requested.
  Allocator(const Node& node, store::Store& store, const store::Library& library,
            Instances& instances, AllocationCounts counts, std::stop_token stop);

  // As kubelet::Handlers describes them.
  kubelet::DeviceIds Prefer(const kubelet::Choice& choice);
  kubelet::Additions Allocate(const kubelet::DeviceIds& ids);

  // The pods that are bound to the node and still need an answer. Throws std::runtime_error.
  std::vector<std::string> Awaited(kube::api::Duration timeout) const;

  // No container is admitted while this is held, so room that its holder finds stays free.
  std::unique_lock<std::mutex> HoldAdmissions() { return std::unique_lock(one_at_a_time_); }

 private:
  // Looks until there is one candidate, and leaves what it saw last in `sighting`. Throws
  // std::runtime_error if there is none, or after `patience`.
  Candidate Identify(Sighting& sighting, Nanos patience) const;

  kubelet::Additions Serve(const Candidate& candidate, const Sighting& sighting, size_t count);

  const Node node_;
  const kubelet::Paths paths_;
  store::Store& store_;
  const store::Library& library_;
  Instances& instances_;
  const AllocationCounts counts_;
  const std::stop_token stop_;

  // A call from a kubelet that has died may still be running when its successor's comes.
  std::mutex one_at_a_time_;
};

}  // namespace aliquot::agent::plugin
