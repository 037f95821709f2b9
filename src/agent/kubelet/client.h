// Questions and requests to the kubelet. Each throws std::runtime_error, naming the file or socket.
#pragma once

#include "agent/kubelet/messages.h"

namespace aliquot::agent::kubelet {

struct Paths {
  // `socket` is for a registration socket that is not in its usual place. Plugins go beside it.
  explicit Paths(const std::string& kubelet_dir, const std::string& socket = "");

  std::string registration;
  std::string plugins;  // The folder.
  std::string checkpoint;
  std::string pod_resources;
};

// `endpoint` is the name of a socket in Paths::plugins that is being served.
void Register(const Paths& paths, const std::string& endpoint, const std::string& resource);

// The kubelet refuses more than 100 of these in a second, or 10 at once, from all its clients.
std::vector<ListedPod> ListPods(const Paths& paths, const std::string& resource);

// Empty if the kubelet has not written the file yet.
Checkpoint ReadCheckpoint(const Paths& paths, const std::string& resource);

}  // namespace aliquot::agent::kubelet
