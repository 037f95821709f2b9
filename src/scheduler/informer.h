// Keeps the books and the mirror up to date with the cluster's nodes, pods and quotas.
#pragma once

#include "kube/api/watcher.h"
#include "scheduler/scribe.h"
#include "scheduler/state.h"

namespace aliquot::scheduler {

// Thread-safe. All that it is given must outlive it.
class Informer {
 public:
  Informer(State& state, kube::api::Client& client, Scribe& scribe, const placement::Config& config,
           const vendors::Catalog& others);

  bool synced() const { return nodes_.synced() && pods_.synced() && quotas_.synced(); }

  // Why the books may be out of date now, or empty.
  std::string problem() const;

  // True once the books hold all that the API server had stored when this was called.
  bool CatchUp(const std::stop_token& stop);

  std::vector<placement::Quota> QuotasOf(const std::string& name_space,
                                         const vendors::Protocol* other = nullptr) const;

 private:
  using ObjectId = kube::api::ObjectId;

  void SeeNode(const kube::Value& object);
  void SeeNode(Books& books, NodeView node);
  void ForgetNode(const std::string& name);
  void SeePod(const kube::Value& object);
  void SeePod(Books& books, const PodView& pod);
  void ForgetPod(const PodId& id);
  void SeeQuota(const kube::Value& object);
  void SeeQuota(const State::Shelf& shelf, const placement::Quota& quota);
  void ForgetQuota(const ObjectId& id);
  void ForgetQuota(const State::Shelf& shelf, const ObjectId& id);
  void ShowNode(const std::string& name);
  void ShowPod(const Books& books, const PodView& pod);

  State& state_;
  Scribe& scribe_;
  const placement::Config& config_;
  const vendors::Catalog& others_;

  // The webhook's copy, by books, then by namespace and name.
  mutable std::mutex quota_mutex_;
  std::map<const Books*, std::map<std::pair<std::string, std::string>, placement::Quota>>
      known_quotas_;

  kube::api::Watcher nodes_;
  kube::api::Watcher pods_;
  kube::api::Watcher quotas_;
};

}  // namespace aliquot::scheduler
