#include "agent/plugin/node_pods.h"

#include "agent/log.h"
#include "kube/annotations.h"
#include "kube/field.h"

namespace aliquot::agent::plugin {
namespace {

namespace api = kube::api;

std::optional<NodePods::Assignment> AssignmentOf(const api::ObjectId& id, const kube::Value& pod) {
  const kube::Field devices = kube::Field(pod)["metadata"]["annotations"][kube::kAllocatedKey];
  if (!devices.present()) return std::nullopt;
  return {{id.in_namespace + "/" + id.name, devices.Text()}};
}

}  // namespace

NodePods::NodePods(api::Client& client, const std::string& node_name, placement::Vendor vendor)
    : client_(client),
      selector_(api::Selector::UnendedPodsOf(node_name)),
      vendor_(std::move(vendor)),
      watcher_(client, api::Path(api::kPods),
               {.changed =
                    [this](const api::ObjectId& id, const kube::Value& pod) {
                      Note(id.uid, AssignmentOf(id, pod), BookedResizeOf(pod));
                    },
                .removed = [this](const api::ObjectId& id) { Note(id.uid, {}, {}); },
                .listed =
                    [this] {
                      const std::lock_guard lock(mutex_);
                      listed_ = true;
                      departures_.Ring();
                    }},
               {.selector = selector_, .log = Log}) {}

std::vector<NodePod> NodePods::List(const std::stop_token& stop, api::Duration timeout) const {
  std::vector<NodePod> pods;
  const auto add = [&](const kube::Value& object) {
    try {
      pods.push_back(DecodeNodePod(object, vendor_));
    } catch (const kube::BadInput& error) {
      Log("passing over the pod " + kube::Field(object)["metadata"]["name"].Text() + ": " +
          error.what());
    }
  };
  client_.List(api::Path(api::kPods), {.selector = selector_}, add,
               {.timeout = timeout, .stop = stop});
  return pods;
}

std::optional<std::set<std::string>> NodePods::Booked() const {
  const std::lock_guard lock(mutex_);
  if (!listed_) return std::nullopt;
  std::set<std::string> uids;
  for (const auto& [uid, assignment] : booked_) uids.insert(uid);
  return uids;
}

std::map<std::string, NodePods::Assignment> NodePods::Assignments() const {
  const std::lock_guard lock(mutex_);
  return booked_;
}

std::map<std::string, std::string> NodePods::Resizing() const {
  const std::lock_guard lock(mutex_);
  return resizing_;
}

void NodePods::Note(const std::string& uid, std::optional<Assignment> booked,
                    const std::optional<kube::ResizeStatus>& resize) {
  const std::lock_guard lock(mutex_);
  const bool changed =
      resize ? std::exchange(resizing_[uid], resize->id) != resize->id : resizing_.erase(uid) != 0;
  if (changed) resizes_.Ring();
  if (booked) {
    booked_[uid] = std::move(*booked);
  } else if (booked_.erase(uid) != 0) {
    departures_.Ring();
  }
}

}  // namespace aliquot::agent::plugin
