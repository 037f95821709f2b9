// What the agents say is really used (docs/metrics.md).
#pragma once

#include "kubectl/survey.h"

namespace aliquot::kubectl {

// Each part is absent if it is unknown.
struct Use {
  std::optional<int64_t> memory = {};  // Bytes.
  std::optional<double> compute = {};  // Percent of a card.
  int64_t unenforced_processes = 0;

  // Whether any of its containers is.
  bool parked = false;
  bool pinned = false;

  Use& operator+=(const Use& other);  // The sum of what is known.
  bool complete() const { return memory && compute; }
};

struct NodeUsage {
  std::string problem = {};                                      // Why something is unknown.
  std::map<std::string, Use> cards = {};                         // By UUID.
  std::map<std::pair<std::string, std::string>, Use> pods = {};  // By UID and UUID.
};

using Usage = std::map<std::string, NodeUsage>;  // By node.

// Asks the agents of these nodes, side by side, through the API server's proxy for pods. It has an
// entry for each node, and gives up on those that are left after `patience`.
Usage FetchUsage(kube::api::Client& client, const Survey& survey,
                 const std::vector<std::string>& nodes, kube::api::Duration patience);

}  // namespace aliquot::kubectl
