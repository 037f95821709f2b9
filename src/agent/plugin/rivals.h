#pragma once

#include <string>

namespace aliquot::agent::plugin {

// The socket in `folder` on which another device plugin offers `resource`, or nothing. The kubelet
// lets the last one to register win and tells nobody, so this goes by the names that NVIDIA's
// plugin, HAMi's and GKE's give their sockets.
std::string FindRival(const std::string& folder, const std::string& resource);

}  // namespace aliquot::agent::plugin
