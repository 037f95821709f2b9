#include "scheduler/report/mirror.h"

namespace aliquot::report {
namespace {

template <typename Table, typename T>
void CopyValues(const Table& table, Records<T>& records) {
  records.reserve(table.size());
  for (const auto& [key, record] : table) records.push_back(record);
}

}  // namespace

void Mirror::SetNode(Node node) {
  if (node.cards.empty() && node.problem.empty()) return RemoveNode(node.name);
  const auto record = std::make_shared<const Node>(std::move(node));
  const std::lock_guard lock(mutex_);
  nodes_[record->name] = record;
}

void Mirror::RemoveNode(const std::string& name) {
  const std::lock_guard lock(mutex_);
  nodes_.erase(name);
}

void Mirror::SetBooked(BookedPod pod) {
  const auto record = std::make_shared<const BookedPod>(std::move(pod));
  const std::lock_guard lock(mutex_);
  waiting_.erase(record->booking.uid);
  pods_[record->booking.uid] = record;
}

void Mirror::SetWaiting(WaitingPod pod) {
  const auto record = std::make_shared<WaitingPod>(std::move(pod));
  const std::lock_guard lock(mutex_);
  if (pods_.contains(record->uid)) return;
  auto& slot = waiting_[record->uid];
  record->since = slot ? slot->since : std::chrono::system_clock::now();
  slot = record;
}

void Mirror::RemovePod(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  pods_.erase(uid);
  waiting_.erase(uid);
}

void Mirror::SetQuota(placement::Quota quota) {
  const auto record = std::make_shared<const placement::Quota>(std::move(quota));
  const std::lock_guard lock(mutex_);
  quotas_[record->name_space + "/" + record->name] = record;
}

void Mirror::RemoveQuota(const std::string& name_space, const std::string& name) {
  const std::lock_guard lock(mutex_);
  quotas_.erase(name_space + "/" + name);
}

Snapshot Mirror::Take() const {
  Snapshot snapshot;
  const std::lock_guard lock(mutex_);
  CopyValues(nodes_, snapshot.nodes);
  CopyValues(pods_, snapshot.pods);
  CopyValues(waiting_, snapshot.waiting);
  CopyValues(quotas_, snapshot.quotas);
  return snapshot;
}

Records<Node> Mirror::FindNodes(const std::vector<std::string>& names) const {
  Records<Node> nodes;
  const std::lock_guard lock(mutex_);
  for (const std::string& name : names) {
    if (const auto found = nodes_.find(name); found != nodes_.end()) nodes.push_back(found->second);
  }
  return nodes;
}

}  // namespace aliquot::report
