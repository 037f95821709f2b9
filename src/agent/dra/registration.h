// Keeps the driver's socket where the kubelet looks for plugins.
#pragma once

#include <optional>

#include "agent/kubelet/dra_server.h"

namespace aliquot::agent::dra {

// For one thread. A kubelet that restarts finds the socket again by itself.
class Registration {
 public:
  Registration(const std::string& kubelet_dir, kubelet::DraHandlers handlers);

  // Listens, unless it does. Returns why the kubelet would not call, or nothing.
  std::string Advance();

 private:
  const std::string folder_;
  const std::string socket_;
  const kubelet::DraHandlers handlers_;
  std::optional<kubelet::DraServer> server_;
};

}  // namespace aliquot::agent::dra
