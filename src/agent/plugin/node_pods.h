// The pods that the API server has for this node.
#pragma once

#include <mutex>

#include "agent/plugin/node_pod.h"
#include "agent/plugin/wakeup.h"
#include "kube/api/watcher.h"

namespace aliquot::agent::plugin {

// Thread-safe.
class NodePods {
 public:
  struct Assignment {
    std::string pod;      // NAMESPACE/NAME
    std::string devices;  // The text of its booking.
  };

  // Starts to watch. `client` must outlive it.
  NodePods(kube::api::Client& client, const std::string& node_name, placement::Vendor vendor);

  // Those that have not ended, as they are now. Throws kube::api::Error.
  std::vector<NodePod> List(const std::stop_token& stop,
                            kube::api::Duration timeout = std::chrono::seconds(20)) const;

  // The UIDs of those that have not ended and hold a booking, as the watch last told. None before
  // it has told anything.
  std::optional<std::set<std::string>> Booked() const;

  // Of the same pods, by UID.
  std::map<std::string, Assignment> Assignments() const;

  // Rung when a pod leaves Booked(), and after each gap in the watch.
  Wakeup& departures() { return departures_; }

  // The ids of the resizes that are booked, by the pod's UID, as the watch last told.
  std::map<std::string, std::string> Resizing() const;

  // Rung when Resizing() changes.
  Wakeup& resizes() { return resizes_; }

 private:
  void Note(const std::string& uid, std::optional<Assignment> booked,
            const std::optional<kube::ResizeStatus>& resize);

  kube::api::Client& client_;
  const kube::api::Selector selector_;
  const placement::Vendor vendor_;
  Wakeup departures_;
  Wakeup resizes_;

  mutable std::mutex mutex_;
  std::map<std::string, Assignment> booked_;
  std::map<std::string, std::string> resizing_;
  bool listed_ = false;

  kube::api::Watcher watcher_;
};

}  // namespace aliquot::agent::plugin
