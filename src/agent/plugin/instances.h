// Dynamic MIG: makes the instances that pods are assigned, and takes them away (docs/mig.md).
//
// An instance is known by its card, profile and place, which the pod's annotation has before the
// instance exists. So whatever a crash leaves can be told from the pods and the records alone.
#pragma once

#include "agent/cards/mig_control.h"
#include "agent/plugin/node.h"
#include "agent/store/store.h"

namespace aliquot::agent::plugin {

// Thread-safe.
class Instances {
 public:
  Instances(const Node& node, store::Store& store) : node_(node), store_(store) {}

  // Makes the record's instances, in place of any that ended pods have left there, adds their
  // devices to it, and stores it. Does nothing for a record without any. `pods` are those that have
  // not ended. Throws std::runtime_error.
  void Provide(store::Record& record, const std::vector<NodePod>& pods);

  // Destroys those of a pod that has ended. False if one has to wait.
  bool Release(const std::string& uid);

  // Switches the modes of idle cards, makes again the instances that running pods have lost, and
  // destroys those that nobody has. Throws if the pods cannot be listed, and logs other trouble.
  void Tidy(const std::stop_token& stop);

 private:
  // These need the lock.
  void MakeRoom(const std::string& uuid, const placement::Instance& place, const std::string& uid,
                const std::vector<NodePod>& pods);
  void SwitchMode(const cards::Card& card, bool mig, const std::vector<NodePod>& pods);
  placement::Segments ClearStrays(const std::string& uuid, const std::vector<NodePod>& pods);
  void RestoreLost(const std::string& uuid, const std::vector<NodePod>& pods);
  void LogOnce(const std::string& line);

  const Node node_;
  store::Store& store_;

  std::mutex mutex_;
  std::set<std::string> said_;         // Since the last round of Tidy began.
  std::set<std::string> said_before_;  // In the round before.
};

}  // namespace aliquot::agent::plugin
