// What the administrator chose for the device plugin (docs/agent.md).
#pragma once

#include <set>
#include <string>

#include "agent/settings/settings.h"
#include "core/clock.h"

namespace aliquot::agent::plugin {

// The kubelet is given these paths as they are, so the agent must see each where the host has it.
struct Options {
  std::string node_name;
  std::string own_pod;  // NAMESPACE/NAME, or empty.
  settings::Settings settings;

  std::string kubelet_dir = "/var/lib/kubelet";
  std::string kubelet_socket;  // Empty for the usual one.
  std::string state_dir = "/var/lib/aliquot";
  std::string runtime_dir;
  std::string hook_path = "/usr/local";
  std::string library;     // The file to install.
  std::string broker_dir;  // Empty without a broker.

  bool pass_device_specs = false;
  std::string dev_root;
  bool gds = false;
  bool mofed = false;
  bool gdrcopy = false;
  std::string cdi_annotation_prefix = "cdi.k8s.io/";

  std::set<std::string> unenforced_namespaces;
  bool allow_disable_control = false;
  bool beside_hami = false;
  Nanos drain_timeout = 20 * kSecond;

  std::string install_dir() const { return hook_path + "/aliquot"; }
};

}  // namespace aliquot::agent::plugin
