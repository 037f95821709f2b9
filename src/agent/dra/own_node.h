// What the driver follows of its Node while no device plugin does.
#pragma once

#include <mutex>

#include "agent/plugin/node.h"

namespace aliquot::agent::dra {

// Has the cards' watcher let go of the driver while the node's labels ask for that. Thread-safe.
class OwnNode {
 public:
  // Starts to watch, and calls `changed` on another thread.
  OwnNode(const plugin::Node& node, std::function<void()> changed);

  // Empty until the node has been seen.
  std::string uid() const;

  // Removes what our device plugin has left on the node, by which a scheduler would go on placing
  // pods there. Throws std::runtime_error.
  void ClearAnnotations(const kube::api::Call& call);

 private:
  void Note(const kube::Value& object);

  const plugin::Node node_;
  const std::function<void()> changed_;

  mutable std::mutex mutex_;
  std::string uid_;
  bool annotated_ = false;

  kube::api::Watcher watcher_;
};

}  // namespace aliquot::agent::dra
