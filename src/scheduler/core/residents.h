// The bound pods of each node, as preemption sees them.
#pragma once

#include <unordered_map>

#include "placement/cluster.h"
#include "placement/preemption.h"
#include "scheduler/core/views.h"

namespace aliquot::scheduler {

// A pod that is still there this long after its grace period is not counted on to go.
inline constexpr std::chrono::seconds kOverstayTime{60};

struct Resident {
  PodId id;
  int64_t priority = 0;
  Tenure tenure;
  bool leaving = false;
  std::optional<Time> leaving_since = {};  // As far as anybody has looked.
};

// A copy of one node, on which victims can be sought without the books.
struct Scene {
  std::string name;
  placement::NodeState node;
  std::vector<Resident> residents = {};             // Oldest first.
  std::vector<placement::Occupant> occupants = {};  // The same pods.
};

// What keeps pods from being evicted.
struct Protections {
  std::vector<kube::DisruptionBudget> budgets = {};
  std::vector<placement::LabelSelector> neighbours = {};  // That the waiting pod needs.
  std::set<std::string> refused = {};  // UIDs that the API server will not evict.

  std::vector<int64_t> Allowed() const;  // By each budget.
  void ApplyTo(Scene& scene) const;
};

class Residents {
 public:
  void See(const PodView& pod);  // Passes over one without a tenure.
  void Forget(const std::string& node, const std::string& uid);
  void NoteEvicted(const std::string& node, const std::string& uid);

  // The lowest priority on the node, or anywhere. The highest of all numbers if there is no pod.
  int64_t Lowest(const std::string& node) const;
  int64_t Lowest() const { return priorities_.empty() ? INT64_MAX : priorities_.begin()->first; }

  bool HasLeaving(const std::string& node) const;

  // With the pods that are leaving or below `priority`.
  Scene SceneOf(const std::string& node, int64_t priority, const placement::Cluster& cluster,
                Time now);

 private:
  Resident* Find(const std::string& node, const std::string& uid);

  std::unordered_map<std::string, std::vector<Resident>> nodes_;
  std::map<int64_t, size_t> priorities_;  // How many pods have each.
};

}  // namespace aliquot::scheduler
