// Evicts pods of lower priority for a pod that finds no room on any card (docs/preemption.md).
// placement/preemption.h chooses them, and the books keep the room.
#pragma once

#include <thread>

#include "scheduler/leadership.h"
#include "scheduler/scribe.h"
#include "scheduler/state.h"

namespace aliquot::scheduler {

// Works on a thread of its own until it is destroyed. All that it is given must outlive it.
class Preemptor {
 public:
  Preemptor(State& state, kube::api::Client& client, const Leadership& leadership, Scribe& scribe);

 private:
  struct Plan {
    std::string node;
    std::vector<PodId> victims;
    std::vector<placement::ContainerSlices> containers;
  };

  struct Retry {
    PodId pod;
    Time due;
  };

  void KeepPreempting(const std::stop_token& stop);
  void Hear(const Books::Suit& suit);
  bool Preempt(const Books::Suit& suit);
  std::optional<Plan> Choose(const Books::Suit& suit, const Protections& protections,
                             size_t enough);
  static Plan PlanOf(const Scene& scene, placement::Clearance clearance);
  std::optional<Protections> ReadProtections(const PodId& pod);
  std::string Rehearse(const Plan& plan, Protections& protections);
  bool Reserve(const Books::Suit& suit, Plan& plan);
  void EvictAll(const Applicant& pod, const Plan& plan);
  bool IsStaying(const PodId& pod);
  bool Evict(const Plan& plan, const PodId& victim, bool dry_run);
  void Block(const PodId& pod, const std::string& why);
  void SendBack(const PodId& pod);
  void RetryThoseDue();

  State& state_;
  kube::api::Client& client_;
  const Leadership& leadership_;
  Scribe& scribe_;
  kube::api::Call call_;
  std::map<std::string, Retry> retries_;  // By UID.
  std::jthread thread_;
};

}  // namespace aliquot::scheduler
