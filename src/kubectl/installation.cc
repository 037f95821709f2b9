#include "kubectl/installation.h"

#include "kube/device_config.h"
#include "kube/documents.h"

namespace aliquot::kubectl {
namespace {

namespace api = kube::api;
using kube::Field;
using kube::Value;
using placement::Lookup;
using placement::StringMap;

constexpr const char* kLabels =
    "app.kubernetes.io/name=aliquot,app.kubernetes.io/component=scheduler";

bool IsReady(const Field& pod) {
  return std::ranges::any_of(pod["status"]["conditions"].Items(), [](const Field& condition) {
    return condition["type"].Text() == "Ready" && condition["status"].Text() == "True";
  });
}

// By name, without the dashes. A flag that has no value is "true".
StringMap FlagsOf(const Field& pod) {
  StringMap flags;
  for (const Field& container : pod["spec"]["containers"].Items()) {
    if (container["name"].Text() != "extender") continue;
    std::string open;
    for (const std::string& word : container["args"].Texts()) {
      if (!word.starts_with("--")) {
        if (!open.empty() && !word.starts_with('-')) flags[open] = word;
        open.clear();
        continue;
      }
      const size_t mark = std::min(word.find('='), word.size());
      const std::string name = word.substr(2, mark - 2);
      open = mark == word.size() ? name : "";
      flags[name] = open.empty() ? word.substr(mark + 1) : "true";
    }
  }
  return flags;
}

void ApplyFlags(const StringMap& flags, Installation& found) {
  const auto is_on = [&](const char* name) {
    return placement::ParseBoolean(Lookup(flags, name)).value_or(false);
  };
  admission::Options& options = found.options;
  placement::Config& config = options.placement;
  options.beside_hami = is_on("beside-hami");
  options.allow_disable_control = is_on("allow-disable-control");
  if (flags.contains("preemption")) config.preemption = is_on("preemption");
  if (flags.contains("hook-path")) options.hook_path = flags.at("hook-path");
  if (flags.contains("gpu-scheduler-policy")) config.card_policy = flags.at("gpu-scheduler-policy");
  config.node_policy = placement::ParseNodePolicy(Lookup(flags, "node-scheduler-policy"))
                           .value_or(config.node_policy);
  config.swap_factor =
      placement::ParseSwapFactor(Lookup(flags, "swap-factor")).value_or(config.swap_factor);
  config.unenforced_namespaces = placement::CommaList(Lookup(flags, "unenforced-namespaces"));

  // Without a name of its own, the extender serves the cluster's scheduler.
  const std::string_view name = Lookup(flags, "scheduler-name");
  config.scheduler_names = {std::string(name.empty() ? "default-scheduler" : name)};
  if (!options.beside_hami) config.scheduler_names.emplace_back("hami-scheduler");

  found.rules.require_agent = is_on("require-agent") || options.beside_hami;
  for (const std::string& pair : placement::CommaList(Lookup(flags, "node-label-selector"))) {
    const std::vector<std::string_view> parts = placement::Split(pair, '=');
    found.rules.selector[std::string(parts.front())] = parts.back();
  }
}

void ReadDeviceConfig(api::Client& client, const api::Call& call, const Field& pod,
                      admission::Options& options) {
  for (const Field& volume : pod["spec"]["volumes"].Items()) {
    if (volume["name"].Text() != "device-config") continue;
    const Value map = client.Get(api::Path(api::kConfigMaps, pod["metadata"]["namespace"].Text()) /
                                     volume["configMap"]["name"].Text(),
                                 call);
    const Field text = Field(map)["data"]["device-config.yaml"];
    for (const Value& document : kube::ParseDocuments(text.Text())) {
      admission::Options changed = options;
      kube::DecodeDeviceConfig(Field(document), changed.placement.vendor);
      admission::DecodeDeviceConfig(Field(document), changed);
      options = std::move(changed);
      return;
    }
    text.Fail("is missing");
  }
  throw kube::BadInput(0, "the scheduler's pod has no volume named device-config");
}

}  // namespace

Installation FindInstallation(api::Client& client, const api::Call& call) {
  Installation found;
  const auto fall_back = [&](const std::string& why) {
    found.notes.push_back("the default settings are assumed: " + why);
  };
  std::optional<Value> newest;
  std::pair<bool, std::string> rank;  // Whether it is ready, and when it was made.
  try {
    const auto visit = [&](const Value& object) {
      const Field pod(object);
      const std::pair mine(IsReady(pod), pod["metadata"]["creationTimestamp"].Text());
      if (newest && mine <= rank) return;
      newest = object;
      rank = mine;
    };
    client.List(api::Path(api::kPods), {{kLabels}}, visit, call);
    if (!newest) {
      fall_back("no scheduler pod of Aliquot's chart was found");
      return found;
    }
    if (!rank.first) found.notes.emplace_back("no scheduler pod is ready, so no GPU pod is placed");
    ApplyFlags(FlagsOf(Field(*newest)), found);
    ReadDeviceConfig(client, call, Field(*newest), found.options);
  } catch (const api::Error& error) {
    if (error.status() != 403 && !error.not_found()) throw;
    fall_back(error.what());
  } catch (const kube::BadInput& bad) {
    fall_back(std::string("the device config is unusable: ") + bad.what());
  }
  return found;
}

}  // namespace aliquot::kubectl
