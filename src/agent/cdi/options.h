// Where the driver's files are, and where the specs go (docs/cdi.md).
#pragma once

#include <string>

namespace aliquot::agent::cdi {

struct Options {
  std::string vendor = "k8s.device-plugin.nvidia.com";  // What each kind starts with.
  std::string spec_dir = "/var/run/cdi";

  // Paths of the host.
  std::string driver_root = "/";
  std::string dev_root = "/";
  std::string hook = "/usr/bin/nvidia-ctk";  // Or nvidia-cdi-hook. Empty for specs without hooks.

  // Where this process sees the host's root, and the driver's if not under that.
  std::string host_root_inside = "/";
  std::string driver_root_inside;

  bool gds = false;
  bool mofed = false;
  bool gdrcopy = false;
};

}  // namespace aliquot::agent::cdi
