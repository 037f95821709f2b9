// The mixed strategy: a resource for each kind of MIG device that the administrator has made. The
// kubelet picks the devices, and neither Aliquot's scheduler nor its library has a part in it.
#pragma once

#include "agent/plugin/allocator.h"
#include "agent/plugin/registration.h"

namespace aliquot::agent::plugin {

// For one thread.
class MixedResources {
 public:
  // `wake` is the handlers' watch_changed.
  MixedResources(const Node& node, store::Store& store, AllocationCounts counts,
                 std::function<void()> wake)
      : node_(node), store_(store), counts_(counts), wake_(std::move(wake)) {}

  // As Registration::Advance. The state is the first that waits, and none if there are no devices.
  std::optional<Registration::State> Advance(const cards::Snapshot& cards);

 private:
  kubelet::Additions Allocate(const std::string& resource, const kubelet::DeviceIds& ids) const;

  const Node node_;
  store::Store& store_;
  const AllocationCounts counts_;
  const std::function<void()> wake_;
  std::map<std::string, Registration> registrations_;  // One whose devices go lists none.
};

}  // namespace aliquot::agent::plugin
