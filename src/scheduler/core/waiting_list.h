// Pods that found no room, and which of them to wake when some appears.
//
// kube-scheduler retries such a pod when another is deleted, but may ask before we have seen the
// deletion, and it never retries for a change in a node's cards. So every appearance of room is
// numbered, and a pod is woken when it fits room that is newer than its last refusal.
//
// A woken pod is promised that room for a moment, so that no more are woken than fit. A promise
// only keeps others asleep; filter and bind know nothing of it. When it ends, the pods that were
// passed over get their turn.
#pragma once

#include <functional>

#include "placement/cluster.h"
#include "scheduler/core/judgement.h"
#include "scheduler/core/roster.h"

namespace aliquot::scheduler {

inline constexpr std::chrono::seconds kPromiseTime{1};

// kube-scheduler offers a sample of the nodes that suit a pod if there are at least this many.
inline constexpr size_t kLeastSample = 100;

// How often in a row a pod is woken because it fits a node that was not in its sample.
inline constexpr int kMostResamples = 10;

class WaitingList {
 public:
  // The last refusal of a pod.
  struct Reason {
    std::string summary;
    std::string gist;
  };

  // None of `nodes` fits.
  void Add(std::shared_ptr<const Applicant> pod, const Judgement& judgement, Names nodes);

  // For a pod that may have missed any room.
  void Restore(std::shared_ptr<const Applicant> pod);

  void Remove(const std::string& uid);

  void NoteRoomOn(const std::string& node);
  void ForgetNode(const std::string& node);
  void NoteQuotaIn(const std::string& name_space);

  // The pods to wake now, highest priority and longest wait first. It does a few milliseconds of
  // work at most, and is `due` again if more remains. `view_as` is to make `cluster` as the pod
  // finds it, which otherwise ends up as it was.
  std::vector<PodId> Wake(placement::Cluster& cluster, const Roster& roster, Time now,
                          const std::function<void(const Applicant&)>& view_as);
  bool due() const { return due_; }

  bool contains(const std::string& uid) const { return places_.contains(uid); }
  Reason Why(const std::string& uid) const;  // Empty if there has been none.
  size_t size() const { return queue_.size(); }

 private:
  using Serial = uint64_t;
  using Place = std::pair<int64_t, Serial>;  // Minus the priority, and the arrival.

  struct Waiter {
    std::shared_ptr<const Applicant> pod;
    Reason reason;
    Serial judged = 0;   // It has had its chance at room up to here.
    Serial scanned = 0;  // No offer up to here was found to fit it.
    bool short_of_quota = false;
    bool sampled = false;
    int resamples = 0;
  };

  struct Opening {
    Serial appeared = 0;
    Serial offered = 0;  // Then, or when a promise of it last ended.
  };

  struct Promise {
    std::string node;
    Time until;
  };

  Waiter& Enter(std::shared_ptr<const Applicant> pod);
  void Leave(const std::string& name_space);
  void EndPromise(const std::string& uid);
  void Offer(const std::string& node, Opening& opening);
  const std::string* Seat(Waiter& waiter, placement::Cluster& cluster, const Roster& roster,
                          size_t& work);

  Serial serial_ = 0;
  bool due_ = false;
  std::map<Place, Waiter> queue_;
  std::unordered_map<std::string, Place> places_;  // By UID, as is the next.
  std::map<std::string, Promise> promises_;

  std::unordered_map<std::string, Opening> nodes_;
  std::map<Serial, std::string> offers_;  // Each node once.

  struct Team {
    size_t waiters = 0;
    Opening quota;
  };
  std::unordered_map<std::string, Team> teams_;  // The namespaces that have waiters.
};

}  // namespace aliquot::scheduler
