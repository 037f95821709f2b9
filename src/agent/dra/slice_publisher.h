// Keeps the node's one ResourceSlice true.
#pragma once

#include <atomic>

#include "core/clock.h"
#include "kube/api/watcher.h"

namespace aliquot::agent::dra {

// For one thread. The slice stays when this ends, and the kubelet removes it if no driver returns.
class SlicePublisher {
 public:
  // Starts to watch, and calls `doubt` on another thread when Publish has work to do.
  SlicePublisher(kube::api::Client& client, std::string node_name, std::function<void()> doubt);

  // Makes the slice list `devices`, or with none removes it. Asks the server only if they are new,
  // the slice has changed, or an attempt has failed. Returns why the slice is not so, or nothing.
  std::string Publish(const std::optional<kube::Value>& devices, const std::string& node_uid,
                      const kube::api::Call& call);

 private:
  kube::Value SliceOf(const kube::Value& devices, const std::string& node_uid,
                      const std::string& version) const;
  void Store(const kube::Value& devices, const std::string& node_uid, const kube::api::Call& call);
  void Remove(const kube::api::Call& call);

  kube::api::Client& client_;
  const std::string node_name_;
  const std::string name_;

  std::string asked_for_;
  std::string problem_;
  int64_t generation_ = 0;
  Nanos not_before_ = 0;
  std::atomic<bool> doubted_ = true;

  kube::api::Watcher watcher_;
};

}  // namespace aliquot::agent::dra
