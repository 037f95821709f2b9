// Every node, quota and booking, kept up to date change by change: nothing is rebuilt for a pod.
// Changes may come in any order, such as a booking before its node. Const methods may run
// together; the others need the cluster to themselves.
#pragma once

#include <span>
#include <unordered_map>

#include "placement/node_table.h"
#include "placement/request.h"
#include "placement/verdict.h"

namespace aliquot::placement {

inline constexpr int kMaxScore = 10;  // kube-scheduler's limit for an extender.

class Cluster {
 public:
  using Names = std::span<const std::string>;

  // Neither touches the node's bookings.
  void SetNode(const std::string& name, Inventory inventory);
  void RemoveNode(const std::string& name) { SetNode(name, {}); }

  void SetQuota(Quota quota);
  void RemoveQuota(const std::string& name_space, const std::string& name);

  // Records a fact, whether or not it fits, in place of any booking with the same UID.
  void Book(Booking booking);

  // Does nothing for an unknown UID.
  void Release(const std::string& uid);

  // A verdict for each node. Here, in Choose and in Commit, what the same pod already holds counts
  // as free, so asking again is harmless and a changed request is judged as a resize.
  std::vector<Verdict> Filter(const Request& request, Names nodes) const;

  // A score from 0 to kMaxScore for each of the nodes, which have passed Filter. Only those that
  // the policy likes best get kMaxScore, however small their lead. Nodes without cards get 0, as
  // does every node for a pod that wants none.
  std::vector<int> Prioritize(const Request& request, Names nodes) const;

  // The first node that Filter passes and Prioritize would then give kMaxScore, or null.
  const std::string* Choose(const Request& request, Names nodes) const;

  // Fits again and books. If the pod no longer fits, nothing changes.
  Verdict Commit(const Request& request, const std::string& node);

  // What the quotas of the pod's namespace leave it.
  Allowance QuotaLeft(const std::string& uid, const std::string& name_space,
                      const PodTraits& traits) const;
  Allowance QuotaLeft(const Request& request) const {
    return QuotaLeft(request.uid, request.name_space, request.traits);
  }

  // Null if unknown. The result is valid until the next change.
  const Booking* FindBooking(const std::string& uid) const;
  const NodeState* FindNode(const std::string& name) const { return nodes_.Find(name); }

 private:
  class Trial;

  NodeTable nodes_;
  std::unordered_map<std::string, QuotaBook> namespaces_;
  std::unordered_map<std::string, Booking> bookings_;
};

}  // namespace aliquot::placement
