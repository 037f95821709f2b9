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
  // A Resident in a third of the memory, since there is one for every pod that has cards.
  struct Packed {
    std::string texts;  // The UID first.
    int32_t priority = 0;
    int32_t grace_seconds = 0;
    bool started = false;
    bool ready = false;
    bool leaving = false;

    Resident Unpack() const;
  };

  Packed* Find(const std::string& node, const std::string& uid);
  placement::Occupant::Standing StandingOf(const Resident& resident, Time now);

  std::unordered_map<std::string, std::vector<Packed>> nodes_;
  std::map<std::string, Time> leaving_since_;  // By UID, as far as anybody has looked.
  std::map<int64_t, size_t> priorities_;       // How many pods have each.
};

}  // namespace aliquot::scheduler
