// Answers the kubelet about claims, and looks after those that are prepared.
#pragma once

#include "agent/dra/claim_pods.h"
#include "agent/dra/claim_specs.h"
#include "agent/dra/options.h"
#include "agent/store/store.h"

namespace aliquot::agent::dra {

// Thread-safe. Members throw std::runtime_error.
class Preparer {
 public:
  // Calls give up waiting once `stop` is requested.
  Preparer(const plugin::Node& node, Options options, ClaimPods& pods, store::Store& store,
           const store::Library& library, std::stop_token stop);

  // A claim that is prepared already keeps its grants and ledgers, and gets the same answer.
  std::vector<kubelet::PreparedDevice> Prepare(const kubelet::ClaimId& id);

  // What a process still uses is left to Tidy.
  void Unprepare(const kubelet::ClaimId& id);

  // Removes the claims that no pod has any more, which the kubelet may never come back for, and
  // has each tenant of the others name a pod that is still there.
  void Tidy();

  // Those that take room in the scheduler's eyes: the prepared ones, and those that were refused.
  std::vector<store::Claim> Allocated();

  // Puts back the specs that are missing.
  void RestoreSpecs();

 private:
  // These need the lock.
  store::Claim Admit(store::Claim claim, const kube::Value& object);
  void RemoveUnused(const std::vector<ClaimPod>& pods);
  bool Remove(const std::string& uid);

  const plugin::Node node_;
  const Options options_;
  ClaimPods& pods_;
  store::Store& store_;
  const store::Library& library_;
  const ClaimSpecs specs_;
  const kube::api::Call call_;

  std::mutex mutex_;
  std::map<std::string, store::Claim> refused_;  // By UID.
  std::set<std::string> unused_;                 // The claims that Tidy last wanted to remove,
  Nanos unused_since_ = 0;                       // and since when just those.
  Nanos listed_at_ = 0;
};

}  // namespace aliquot::agent::dra
