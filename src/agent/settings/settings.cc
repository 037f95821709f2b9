#include "agent/settings/settings.h"

#include <unistd.h>

#include <cerrno>

#include "agent/settings/files.h"
#include "placement/quantity.h"
#include "placement/words.h"

namespace aliquot::agent::settings {
namespace {

using placement::CommaList;
using placement::Quoted;

std::string Variable(const Sources& sources, const char* name) {
  const char* value = sources.variable(name);
  return std::string(placement::Trim(value != nullptr ? value : ""));
}

XidList ReadXids(const Sources& sources, const char* name) {
  XidList list;
  for (const std::string& item : CommaList(placement::Lowercase(Variable(sources, name)))) {
    if (item == "all" || item == "xids") {
      list.all = true;
    } else if (const int64_t xid = placement::ParseInteger(item).value_or(-1); xid >= 0) {
      list.listed.insert(static_cast<uint64_t>(xid));
    } else {
      throw Refusal(std::string(name) + ": " + Quoted(item) + " must be an Xid's number, or all");
    }
  }
  return list;
}

bool ReadSwitch(const Sources& sources, const char* name) {
  const std::string text = Variable(sources, name);
  if (text.empty()) return false;
  if (const auto value = placement::ParseBoolean(text)) return *value;
  throw Refusal(std::string(name) + ": " + Quoted(text) + " must be true or false");
}

void ReadListStrategies(const std::vector<std::string>& lists, Settings& settings) {
  settings.list_in_variable = false;
  for (const std::string& list : lists) {
    for (const std::string& strategy : CommaList(list)) {
      if (strategy == "envvar") {
        settings.list_in_variable = true;
      } else if (strategy == "volume-mounts") {
        settings.list_as_mounts = true;
      } else if (strategy == "cdi-annotations") {
        settings.list_in_cdi_annotation = true;
      } else if (strategy == "cdi-cri") {
        settings.list_as_cdi_devices = true;
      } else {
        throw Refusal("--device-list-strategy " + Quoted(strategy) +
                      " must be envvar, volume-mounts, cdi-annotations or cdi-cri");
      }
    }
  }
  if (!settings.list_as_mounts && !settings.uses_cdi()) settings.list_in_variable = true;
}

Discovery ReadDiscovery(const std::string& way) {
  if (way == "auto") return Discovery::kAuto;
  if (way == "nvml") return Discovery::kNvml;
  if (way == "tegra") return Discovery::kTegra;
  throw Refusal("--device-discovery-strategy " + Quoted(way) + " must be auto, nvml or tegra");
}

MigStrategy ReadMigStrategy(const std::string& text) {
  if (text.empty() || text == "none") return MigStrategy::kNone;
  if (text == "single") return MigStrategy::kSingle;
  if (text == "mixed") return MigStrategy::kMixed;
  throw Refusal("--mig-strategy " + Quoted(text) + " must be none, single or mixed");
}

void ReadFlags(const Sources& sources, Settings& settings) {
  settings.mig.strategy = ReadMigStrategy(sources.mig_strategy);
  settings.discovery = ReadDiscovery(sources.device_discovery_strategy);
  const std::string& naming = sources.device_id_strategy;
  if (naming != "uuid" && naming != "index") {
    throw Refusal("--device-id-strategy " + Quoted(naming) + " must be uuid or index");
  }
  settings.name_cards_by_index = naming == "index";
  ReadListStrategies(sources.device_list_strategies, settings);
  settings.offer_through = ParseInterface(sources.offer_through);
  if (!settings.offer_through && !sources.offer_through.empty()) {
    throw Refusal("--offer-through " + Quoted(sources.offer_through) +
                  " must be device-plugin or dra");
  }
}

bool IsAbsent(const std::string& path) {
  return access(path.c_str(), F_OK) != 0 && errno == ENOENT;
}

}  // namespace

Settings Read(const Sources& sources) {
  Settings settings;
  ReadFlags(sources, settings);
  settings.link_scores = ReadSwitch(sources, "ENABLE_TOPOLOGY_SCORE");
  settings.health = {ReadXids(sources, "DP_DISABLE_HEALTHCHECKS"),
                     ReadXids(sources, "DP_ENABLE_HEALTHCHECKS")};
  if (!sources.config_file.empty()) ReadDeviceConfig(sources.config_file, settings);
  if (!IsAbsent(sources.node_config_file)) {
    ReadNodeConfig(sources.node_config_file, sources.node_name, settings);
  }
  return settings;
}

}  // namespace aliquot::agent::settings
