#include "agent/command_line.h"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "agent/cards/root.h"
#include "agent/log.h"
#include "kube/api/config.h"
#include "manual/from_cli11.h"
#include "program/arguments.h"
#include "program/environment.h"
#include "tenant/folder.h"

namespace aliquot::agent {
namespace {

namespace fs = std::filesystem;

constexpr int kBadUsage = 2;

// What is read into other forms than it is kept in.
struct Given {
  settings::Sources sources;
  std::string driver_root = "/";
  std::string driver_root_inside = "/driver-root";
  std::vector<std::string> unenforced_namespaces;
  double drain_seconds = 20;
  double window_seconds = 5;
  std::optional<std::string> metrics_address;
  std::optional<std::string> info_address;
};

// Adds flags under one heading of the help.
class Group {
 public:
  // With `variables`, --some-flag can also be given as SOME_FLAG.
  Group(CLI::App& app, std::string heading, bool variables = false)
      : app_(app), heading_(std::move(heading)), variables_(variables) {}

  template <typename Value>
  CLI::Option* Option(const std::string& names, Value& value, const char* kind, const char* help) {
    CLI::Option* option = Place(app_.add_option(names, value, help))->type_name(kind);
    if constexpr (!CLI::detail::is_mutable_container<Value>::value) option->take_last();
    return option->capture_default_str();
  }

  CLI::Option* Flag(const std::string& names, bool& value, const char* help) {
    return Place(app_.add_flag(names, value, help));
  }

  void Ignored(const std::string& names, bool is_switch = false) {
    Place(is_switch ? app_.add_flag(names) : app_.add_option(names)->take_all());
  }

 private:
  CLI::Option* Place(CLI::Option* option) const {
    if (variables_ && !option->get_lnames().empty()) {
      std::string name = option->get_lnames().front();
      for (char& letter : name) letter = letter == '-' ? '_' : static_cast<char>(toupper(letter));
      option->envname(name);
    }
    return option->group(heading_);
  }

  CLI::App& app_;
  std::string heading_;
  bool variables_;
};

void AddCommonFlags(CLI::App& app, AgentOptions& options, Given& given) {
  Group broker(app, "Identity broker");
  broker.Flag("--broker,!--no-broker", options.with_broker, "Run it, which is the default");
  broker.Option("--broker-socket", options.broker.socket_path, "PATH",
                "Where the broker listens. Containers must see it at the default path");
  broker
      .Option("--broker-connections", options.broker.max_connections, "N",
              "The most connections that may wait for their request at once")
      ->check(CLI::Range(1, 65536));

  Group monitor(app, "Monitor");
  monitor.Option("--metrics-bind-address", given.metrics_address, "HOST:PORT",
                 "Serve /metrics and /usage. With --device-plugin the default is :9394");
  monitor.Flag("--legacy-metrics", options.monitor.legacy_names, "Add HAMi's older names");
  monitor.Option("--info-bind-address", given.info_address, "ADDRESS",
                 "Serve NodeVGPUInfo. With --device-plugin the default is "
                 "unix:STATE_DIR/monitor.sock");
  monitor.Option("--usage-window", given.window_seconds, "SECONDS", "How often NVML is read")
      ->check(CLI::Range(0.1, 3600.0));
  monitor.Option("--metrics-file", options.metrics_file, "PATH",
                 "Keep the agent's own counters in this file, in Prometheus's text format");
  monitor.Option("--health-bind", options.health_address, "HOST:PORT",
                 "Serve /healthz and /readyz");

  Group node(app, "Node");
  node.Option("--node-name", options.plugin.node_name, "NAME", "As Kubernetes knows this node")
      ->envname("NODE_NAME");
  node.Option("--runtime-dir", options.plugin.runtime_dir, "PATH", "Where tenants find each other");
  node.Option("--simulate", options.simulate, "COUNTxSIZE", "Use simulated cards, as in 2x24GiB");
}

void AddPluginFlags(CLI::App& app, AgentOptions& options, Given& given) {
  plugin::Options& plugin = options.plugin;
  Group group(app, "Device plugin");
  group.Flag("--device-plugin", options.with_plugin, "Offer the node's cards to the kubelet");
  group.Option("--kubeconfig", options.kubeconfig, "PATH", kube::api::kKubeconfigHelp);
  group.Option("--kubelet-dir", plugin.kubelet_dir, "PATH", "The kubelet's root folder");
  group.Option("--state-dir", plugin.state_dir, "PATH", "For what must outlast a reboot");
  group.Option("--hook-path", plugin.hook_path, "PATH", "The library is installed in PATH/aliquot")
      ->envname("HOOK_PATH");
  group.Option("--library", plugin.library, "PATH", "The library that containers get");
  group.Option("--node-config-file", given.sources.node_config_file, "PATH",
               "Settings for single nodes. The file need not exist");
  group
      .Option("--drain-timeout", given.drain_seconds, "SECONDS",
              "After SIGTERM, the longest wait for pods that are on their way")
      ->check(CLI::Range(0.0, 3600.0));
  group
      .Option("--min-residency", options.min_residency_seconds, "SECONDS",
              "How long a swappable container stays on its card before it can be parked")
      ->check(CLI::Range(0.0, 3600.0));
  group
      .Option("--unenforced-namespaces", given.unenforced_namespaces, "NAME,...",
              "Their containers get cards but no limits")
      ->delimiter(',');
  group.Flag("--allow-disable-control", plugin.allow_disable_control,
             "Let a container switch off its own limits");
  group.Flag("--beside-hami", plugin.beside_hami, "Answer HAMi's scheduler for pods that it binds");
}

void AddDraFlags(CLI::App& app, AgentOptions& options, Given& given) {
  Group group(app, "DRA, which shares the device plugin's folders and settings");
  group.Flag("--dra", options.dra.serves, "Offer the node's cards to ResourceClaims");
  group.Option("--offer-through", given.sources.offer_through, "NAME",
               "With both --device-plugin and --dra, which has the cards: device-plugin or dra");
}

void AddHamiFlags(CLI::App& app, plugin::Options& plugin, Given& given) {
  settings::Sources& sources = given.sources;
  Group group(app, "Device plugin, as in HAMi", true);
  group.Option("--config-file", sources.config_file, "PATH", "device-config.yaml");
  group.Option("--kubelet-socket", plugin.kubelet_socket, "PATH", "If not in its usual place");
  group.Option("--device-list-strategy", sources.device_list_strategies, "NAME,...",
               "envvar, volume-mounts, cdi-annotations or cdi-cri");
  group.Option("--device-id-strategy", sources.device_id_strategy, "NAME", "uuid or index");
  group.Option("--device-discovery-strategy", sources.device_discovery_strategy, "NAME",
               "auto, nvml or tegra");
  group.Option("--mig-strategy", sources.mig_strategy, "NAME", "none, single or mixed");
  group.Option("--nvidia-driver-root", given.driver_root, "PATH", "The driver's root on the host");
  group.Option("--driver-root-ctr-path,--container-driver-root", given.driver_root_inside, "PATH",
               "Where the agent sees that");
  group.Option("--nvidia-dev-root", plugin.dev_root, "PATH",
               "What holds dev/ on the host, if not the driver's root");
  group.Flag("--pass-device-specs", plugin.pass_device_specs, "Name the cards' device nodes");
  group.Flag("--gds-enabled", plugin.gds, "Ask the runtime for GPUDirect Storage");
  group.Flag("--mofed-enabled", plugin.mofed, "Ask the runtime for the InfiniBand devices");
  group.Flag("--gdrcopy-enabled", plugin.gdrcopy, "Ask the runtime for GDRCopy");

  Group hidden(app, "");
  for (const char* names :
       {"-v,--v", "--imex-channel-ids", "--device-split-count", "--device-memory-scaling",
        "--device-cores-scaling", "--resource-name"}) {
    hidden.Ignored(names);
  }
  for (const char* names : {"--fail-on-init-error", "--imex-required", "--disable-core-limit"}) {
    hidden.Ignored(names, true);
  }
}

void AddCdiFlags(CLI::App& app, AgentOptions& options) {
  Group hami(app, "CDI", true);
  hami.Option("--nvidia-cdi-hook-path,--nvidia-ctk-path", options.cdi.hook, "PATH",
              "nvidia-ctk or nvidia-cdi-hook on the host, or none");
  hami.Option("--cdi-annotation-prefix", options.plugin.cdi_annotation_prefix, "PREFIX",
              "For cdi-annotations");
  Group own(app, "CDI");
  own.Option("--cdi-spec-dir", options.cdi.spec_dir, "PATH", "Where the specs are written");
  own.Option("--host-root", options.cdi.host_root_inside, "PATH",
             "Where the agent sees the host's root");
}

Nanos ToNanos(double seconds) { return static_cast<Nanos>(seconds * kSecond); }

void MakeAbsolute(const char* flag, std::string& path) {
  if (path.empty()) throw std::runtime_error(std::string(flag) + " needs a path");
  path = fs::absolute(path).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
}

void CompletePlugin(const std::string& flag, Given& given, plugin::Options& plugin) {
  if (plugin.node_name.empty()) {
    throw std::runtime_error(flag + " needs the node's name, in NODE_NAME or --node-name");
  }
  given.sources.node_name = plugin.node_name;
  plugin.settings = settings::Read(given.sources);
  for (const std::string& warning : plugin.settings.warnings) Log(warning);

  const std::string name_space = Variable("POD_NAMESPACE");
  const std::string name = Variable("POD_NAME");
  if (!name_space.empty() && !name.empty()) plugin.own_pod = name_space + "/" + name;
  if (plugin.library.empty()) {
    plugin.library =
        fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/libaliquot.so";
  }
  if (plugin.dev_root.empty())
    plugin.dev_root = given.driver_root.empty() ? "/" : given.driver_root;
  for (const std::string& each : given.unenforced_namespaces) {
    plugin.unenforced_namespaces.emplace(placement::Trim(each));
  }
  plugin.drain_timeout = ToNanos(given.drain_seconds);
}

void CompleteCdi(const Given& given, AgentOptions& options) {
  const plugin::Options& plugin = options.plugin;
  if (!options.simulate.empty() && plugin.settings.uses_cdi()) {
    throw std::runtime_error("--simulate: simulated cards have no device nodes for a CDI strategy");
  }
  if (!plugin.cdi_annotation_prefix.ends_with('/')) {
    throw std::runtime_error("--cdi-annotation-prefix must end with a slash");
  }
  cdi::Options& cdi = options.cdi;
  const std::string ctk_path = Variable("NVIDIA_CTK_PATH");
  if (!ctk_path.empty() && cdi.hook == cdi::Options().hook) cdi.hook = ctk_path;
  if (cdi.hook == "none") {
    cdi.hook.clear();
  } else if (!cdi.hook.starts_with('/')) {
    throw std::runtime_error("--nvidia-cdi-hook-path must be an absolute path, or none");
  }
  if (!given.driver_root.empty()) cdi.driver_root = given.driver_root;
  cdi.driver_root_inside = given.driver_root_inside;
  cdi.dev_root = plugin.dev_root;
  MakeAbsolute("--nvidia-driver-root", cdi.driver_root);
  MakeAbsolute("--nvidia-dev-root", cdi.dev_root);
  MakeAbsolute("--cdi-spec-dir", cdi.spec_dir);
  MakeAbsolute("--host-root", cdi.host_root_inside);
  cdi.gds = plugin.gds;
  cdi.mofed = plugin.mofed;
  cdi.gdrcopy = plugin.gdrcopy;
}

void CompleteDra(AgentOptions& options) {
  const std::optional<settings::Interface> chosen = options.plugin.settings.offer_through;
  dra::Options& dra = options.dra;
  dra.offers = chosen ? chosen == settings::Interface::kDra : !options.with_plugin;
  if (!(dra.offers ? dra.serves : options.with_plugin)) {
    const std::string name = dra.offers ? "dra" : "device-plugin";
    throw std::runtime_error("this node is to offer its cards through " + name +
                             ", which needs --" + name);
  }
  dra.clears_annotations = options.with_plugin;
  dra.spec_dir = options.cdi.spec_dir;
}

void Complete(Given& given, AgentOptions& options) {
  plugin::Options& plugin = options.plugin;
  MakeAbsolute("--runtime-dir", plugin.runtime_dir);
  MakeAbsolute("--kubelet-dir", plugin.kubelet_dir);
  MakeAbsolute("--state-dir", plugin.state_dir);
  MakeAbsolute("--hook-path", plugin.hook_path);
  options.driver_roots = {given.driver_root_inside,
                          cards::Root(options.cdi.host_root_inside).Outside(given.driver_root)};

  monitor::MonitorOptions& monitor = options.monitor;
  monitor.metrics_address = given.metrics_address.value_or(options.in_cluster() ? ":9394" : "");
  monitor.info_address = given.info_address.value_or(
      options.in_cluster() ? "unix:" + plugin.state_dir + "/monitor.sock" : "");
  monitor.window = ToNanos(given.window_seconds);
  monitor.node_name = plugin.node_name;
  monitor.runtime_dir = plugin.runtime_dir;
  if (!options.with_broker && !options.in_cluster() && !monitor.wanted()) {
    throw std::runtime_error("--no-broker leaves nothing to do without the plugin or the monitor");
  }

  if (!options.in_cluster()) return;
  CompletePlugin(options.with_plugin ? "--device-plugin" : "--dra", given, plugin);
  if (plugin.settings.uses_cdi() || options.dra.serves) CompleteCdi(given, options);
  CompleteDra(options);
  if (!options.with_broker) return;
  const fs::path socket = options.broker.socket_path;
  const fs::path expected = fs::path(identity::kBrokerSocket).filename();
  if (socket.filename() != expected) {
    throw std::runtime_error("--broker-socket: containers look for the name " + expected.string());
  }
  plugin.broker_dir = socket.parent_path();
}

}  // namespace

std::variant<AgentOptions, int> ReadCommandLine(int argc, char** argv) {
  AgentOptions options;
  options.plugin.runtime_dir = tenant::RuntimeDirectory().c_str();
  Given given;
  given.sources.node_config_file = "/config/config.json";

  CLI::App app(
      "Aliquot's node agent: the identity broker, the monitor, the device plugin and the DRA "
      "driver. It runs as root in the host's PID namespace, until SIGTERM.",
      "aliquot-agent");
  app.set_version_flag("--version", "aliquot-agent " ALIQUOT_VERSION);
  AddCommonFlags(app, options, given);
  AddPluginFlags(app, options, given);
  AddDraFlags(app, options, given);
  AddHamiFlags(app, options.plugin, given);
  AddCdiFlags(app, options);
  const auto describe = [&app] { return manual::Describe(app); };
  if (const auto status = manual::Answer({argv + 1, argv + argc}, 8, describe)) return *status;
  try {
    app.parse(ArgumentsForCli11({argv + 1, argv + argc}));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  Complete(given, options);
  return options;
}

}  // namespace aliquot::agent
