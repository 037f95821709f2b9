// A document of the Container Device Interface, as plain data.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace aliquot::agent::cdi {

// The host's path by the container's.
using Paths = std::map<std::string, std::string>;

// Runs in the container's mount namespace, before its root changes.
struct Hook {
  std::string path;
  std::vector<std::string> arguments;  // With the program's name.
};

struct DeviceNumbers {
  int major = 0;
  int minor = 0;
};

struct Edits {
  std::vector<std::string> variables = {};  // NAME=VALUE.
  Paths nodes = {};
  Paths mounts = {};  // Read-only.
  std::vector<Hook> hooks = {};
  std::map<std::string, DeviceNumbers> made_nodes = {};  // The host need not have these.
  Paths writable = {};                                   // More mounts.
};

// A runtime rejects one that has no device, or a device with no edits.
struct Spec {
  std::string kind;
  std::map<std::string, Edits> devices;
  Edits common;  // For a container that gets any of them.

  std::vector<std::string> warnings = {};  // For the log, and no part of the document.
};

std::string EncodeSpec(const Spec& spec);

}  // namespace aliquot::agent::cdi
