// What the administrator chose for this node, as plain data. docs/cards.md lists the keys.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "agent/settings/mig.h"
#include "core/grant.h"
#include "placement/config.h"

namespace aliquot::agent::settings {

enum class Discovery : uint8_t { kAuto, kNvml, kTegra };

enum class Interface : uint8_t { kDevicePlugin, kDra };

// The value of DP_DISABLE_HEALTHCHECKS or DP_ENABLE_HEALTHCHECKS.
struct XidList {
  bool all = false;
  std::set<uint64_t> listed;

  bool Has(uint64_t xid) const { return all || listed.contains(xid); }
};

struct HealthChecks {
  XidList disabled;
  XidList enabled;  // Wins.

  bool off() const { return disabled.all && !enabled.all && enabled.listed.empty(); }
};

struct Settings {
  placement::Vendor vendor;
  int split_count = 10;
  double memory_scaling = 1;
  double core_scaling = 1;
  int64_t fallback_memory_mib = 0;  // For cards that cannot report theirs. 0 skips them.
  std::set<std::string> hidden_uuids;
  std::set<int> hidden_indices;
  bool numa_hints = false;
  bool link_scores = false;
  std::optional<int> library_log_level;  // LIBCUDA_LOG_LEVEL, if one was chosen.
  Policy core_policy = Policy::kBorrow;  // disableCoreLimit gives kDisable.
  HealthChecks health;
  MigSettings mig;
  Discovery discovery = Discovery::kAuto;
  std::optional<Interface> offer_through;  // If one was chosen.

  // How a container's runtime is told its cards. At least one of the first four is set.
  bool list_in_variable = true;
  bool list_as_mounts = false;
  bool list_in_cdi_annotation = false;
  bool list_as_cdi_devices = false;
  bool name_cards_by_index = false;

  bool uses_cdi() const { return list_in_cdi_annotation || list_as_cdi_devices; }

  // Unknown keys and the like, each a line for the log.
  std::vector<std::string> warnings;
};

// Where the settings come from: the values of the agent's flags, and its environment.
struct Sources {
  std::string node_name;
  std::string config_file;       // device-config.yaml. Empty for none.
  std::string node_config_file;  // config.json. It need not exist.
  std::string mig_strategy = "none";
  std::vector<std::string> device_list_strategies = {"envvar"};  // Each may be a comma list.
  std::string device_id_strategy = "uuid";
  std::string device_discovery_strategy = "auto";
  std::string offer_through;
  std::function<const char*(const char*)> variable = getenv;
};

// One line that names the file, line and key, or the flag or variable.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws Refusal for a wrong value, and for one that asks for something the agent cannot do.
Settings Read(const Sources& sources);

}  // namespace aliquot::agent::settings
