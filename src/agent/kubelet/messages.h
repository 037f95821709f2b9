// What passes between the kubelet and a device plugin, as plain data.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace aliquot::agent::kubelet {

using DeviceIds = std::vector<std::string>;

struct Device {
  std::string id;
  bool healthy = true;
  std::optional<int> numa_node = {};

  bool operator==(const Device&) const = default;
};

// The kubelet is about to pick `size` devices for a container.
struct Choice {
  DeviceIds available;
  DeviceIds must_include;
  size_t size = 0;
};

// What the container runtime is to add to a container.
struct Additions {
  struct Mount {
    std::string container_path;
    std::string host_path;
    bool read_only = true;
  };
  struct DeviceNode {
    std::string container_path;
    std::string host_path;
  };

  std::map<std::string, std::string> variables;
  std::vector<Mount> mounts;
  std::vector<DeviceNode> devices;
  std::map<std::string, std::string> annotations;
  std::vector<std::string> cdi_devices;  // As "VENDOR/CLASS=NAME".
};

// A pod that the kubelet has admitted or is admitting and, before 1.34, one that has ended or was
// rejected. It gives no UID, and of the init containers only sidecars.
struct ListedPod {
  std::string name_space;
  std::string name;
  std::set<std::string> served;  // Its containers that have devices of the resource.
};

// The pod's UID and the name of each container that has been given devices of the resource.
using Checkpoint = std::set<std::pair<std::string, std::string>>;

}  // namespace aliquot::agent::kubelet
