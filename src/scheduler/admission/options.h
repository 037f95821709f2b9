// What an administrator chooses about admission.
#pragma once

#include <functional>

#include "core/grant.h"
#include "kube/field.h"
#include "placement/config.h"
#include "placement/quota.h"
#include "vendors/catalog.h"

namespace aliquot::admission {

struct Options {
  // Its scheduler_names are all that are ours: with --beside-hami, not hami-scheduler.
  placement::Config placement;
  vendors::Catalog vendors;

  std::string scheduler_name;               // Given to GPU pods. If empty, they keep theirs.
  bool overwrite_default_scheduler = true;  // --force-overwrite-default-scheduler
  bool allow_disable_control = false;
  bool beside_hami = false;
  placement::StringMap claim_node_selector;
  std::string hook_path = "/usr/local";  // HAMi's plugin mounts its library under this.

  // Pods there keep the cards that their images ask for: ours, and the GPU Operator's.
  std::vector<std::string> infrastructure_namespaces;

  // From device-config.yaml.
  bool overwrite_env = true;  // Hide the cards from containers that ask for none.
  Policy core_policy = Policy::kBorrow;
  std::string runtime_class;

  // The namespace's quotas, or none while they are unknown. Called on many threads. May be empty.
  std::function<std::vector<placement::Quota>(const std::string& name_space)> quotas;
  std::function<std::vector<placement::Quota>(const std::string&, const vendors::Protocol*)>
      other_quotas;
};

// Applies the keys of device-config.yaml that only admission reads. Throws kube::BadInput.
void DecodeDeviceConfig(const kube::Field& document, Options& options);

// The same with those that placement reads, and it refuses an unknown key.
void ApplyDeviceConfig(const kube::Field& document, Options& options);

}  // namespace aliquot::admission
