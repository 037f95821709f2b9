// The cluster's cards and bookings, read once and kept as the scheduler keeps them.
#pragma once

#include "kubectl/installation.h"
#include "placement/cluster.h"

namespace aliquot::kubectl {

struct Survey {
  explicit Survey(const scheduler::NodeRules& rules) : roster(rules) {}

  const scheduler::NodeView& node(const std::string& name) const { return roster.Find(name)->view; }

  // Empty if the node takes GPU pods.
  std::string WhyClosed(const std::string& node) const;

  placement::Cluster cluster;
  scheduler::Roster roster;
  std::vector<std::string> nodes;        // Those that have cards or an agent, by name.
  std::vector<scheduler::PodView> pods;  // Those that hold cards or wait for them.
  std::vector<placement::Quota> quotas;
  std::map<std::string, std::string> agent_ports;  // By NAMESPACE/NAME, where the pod names one.
  std::vector<std::string> notes;                  // What could not be counted.
};

// Where room is kept for a waiting pod while its victims end, or nothing.
std::string ReservedNodeOf(const scheduler::PodView& pod);

// Throws kube::api::Error. A bad object becomes a note.
Survey TakeSurvey(kube::api::Client& client, const kube::api::Call& call,
                  const Installation& installation);

// Adds the namespace's quotas, or a note if they may not be read.
void AddQuotas(kube::api::Client& client, const kube::api::Call& call,
               const placement::Vendor& vendor, const std::string& name_space, Survey& survey);

}  // namespace aliquot::kubectl
