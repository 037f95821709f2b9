// The node's pods that have claims and have not ended.
#pragma once

#include <mutex>

#include "agent/dra/claim_pod.h"
#include "agent/plugin/wakeup.h"
#include "agent/store/store.h"
#include "kube/api/watcher.h"

namespace aliquot::agent::dra {

// Thread-safe.
class ClaimPods {
 public:
  // Starts to watch. `client` must outlive it.
  ClaimPods(kube::api::Client& client, const std::string& node_name);

  // As they are now. Throws std::runtime_error.
  std::vector<ClaimPod> List(const kube::api::Call& call) const;

  // As the watch last told. None before it has told anything.
  std::optional<std::vector<ClaimPod>> Watched() const;

  // The UIDs of those whose memory on the cards is booked: not those that have only another
  // driver's claims, or admin access. None until both the watch and NoteStored have told.
  std::optional<std::set<std::string>> Booked() const;
  void NoteStored(const store::Store::Contents& contents);

  // Rung when Watched() changes.
  plugin::Wakeup& changes() { return changes_; }

 private:
  void Note(const std::string& uid, const ClaimPod& pod);

  kube::api::Client& client_;
  const kube::api::Selector selector_;
  plugin::Wakeup changes_;

  mutable std::mutex mutex_;
  std::map<std::string, ClaimPod> pods_;
  bool listed_ = false;
  std::optional<store::Store::Contents> stored_;

  kube::api::Watcher watcher_;
};

}  // namespace aliquot::agent::dra
