#include "agent/assembly.h"

#include "agent/dra/driver.h"
#include "agent/health.h"
#include "agent/metrics_file.h"
#include "agent/plugin/plugin.h"
#include "agent/plugin/pod_processes.h"

namespace aliquot::agent {

template <typename Type, typename... Arguments>
Type& Assembly::Add(Arguments&&... arguments) {
  auto component = std::make_unique<Type>(std::forward<Arguments>(arguments)...);
  Type& added = *component;
  components_.push_back(std::move(component));
  return added;
}

Assembly::Assembly(const AgentOptions& options) : options_(options) {
  if (!options.simulate.empty()) Simulate();
  if (options.in_cluster()) WatchPods();
  if (options.in_cluster() || options.monitor.wanted()) WatchCards();

  std::function<std::string()> problem = [] { return std::string(); };
  if (options.with_broker) Add<Broker>(options.broker, metrics_);
  if (client_ && pods_ && cards_) {
    problem = AddDrivers({options.plugin, *client_, *pods_, *cards_,
                          simulation_ ? &*simulation_ : nullptr, nullptr});
    Add<Wardens>(WardenOptions{options.plugin.runtime_dir, options.min_residency_seconds,
                               options.simulate, options.driver_roots});
  }
  if (cards_ && options.monitor.wanted()) Add<monitor::Monitor>(options.monitor, *cards_, metrics_);
  if (!options.metrics_file.empty()) Add<MetricsFile>(metrics_, options.metrics_file);
  if (!options.health_address.empty()) Add<Health>(options.health_address, problem);
}

Assembly::~Assembly() {
  while (!components_.empty()) components_.pop_back();
}

std::function<std::string()> Assembly::AddDrivers(plugin::Node node) {
  const bool plugin_uses_cdi = options_.plugin.settings.uses_cdi();
  const bool dra_uses_cdi = options_.dra.serves && !simulation_;
  cdi::SpecFiles* cdi = plugin_uses_cdi || dra_uses_cdi ? &cdi_.emplace(options_.cdi) : nullptr;

  std::function<std::string()> problem;
  plugin::Plugin* plugin = nullptr;
  if (!options_.dra.offers) {
    node.cdi = plugin_uses_cdi ? cdi : nullptr;
    plugin = &Add<plugin::Plugin>(node, metrics_);
    problem = std::bind_front(&plugin::Plugin::Problem, plugin);
    metrics_.AddWriter([plugin, legacy_names = options_.monitor.legacy_names](metrics::Page& page) {
      plugin->AddSeries(page, legacy_names);
    });
  }
  if (claim_pods_) {
    node.cdi = dra_uses_cdi ? cdi : nullptr;
    const auto* driver = &Add<dra::Driver>(node, options_.dra, *claim_pods_, plugin, metrics_);
    if (plugin == nullptr) problem = std::bind_front(&dra::Driver::Problem, driver);
  }
  return problem;
}

void Assembly::Simulate() {
  const plugin::Options& node = options_.plugin;
  simulation_.emplace(cards::SimulationOptions{options_.simulate, node.node_name,
                                               node.install_dir(), node.runtime_dir, ""});
}

void Assembly::WatchPods() {
  client_.emplace(kube::api::LoadConfig(options_.kubeconfig),
                  kube::api::ClientOptions{.user_agent = "aliquot-agent/" ALIQUOT_VERSION});
  pods_.emplace(*client_, options_.plugin.node_name, options_.plugin.settings.vendor);
  if (options_.dra.serves || store::Store::HasClaims(options_.plugin.state_dir)) {
    claim_pods_.emplace(*client_, options_.plugin.node_name);
  }
}

std::optional<std::set<std::string>> Assembly::PodsWithCards() const {
  std::optional<std::set<std::string>> uids = pods_ ? pods_->Booked() : std::nullopt;
  if (!uids || !claim_pods_) return uids;
  auto with_claims = claim_pods_->Booked();
  if (!with_claims) return std::nullopt;
  uids->merge(*with_claims);
  return uids;
}

void Assembly::WatchCards() {
  cards::WatcherOptions watching;
  watching.settings = options_.plugin.settings;
  watching.driver_roots = options_.driver_roots;
  if (simulation_) watching.simulated_library = simulation_->nvml_library();
  if (pods_) {
    watching.state_dir = options_.plugin.state_dir;
    watching.let_go_for = "the node's labels";
    watching.is_tenant =
        plugin::IsProcessOfPod([this] { return PodsWithCards(); }, options_.plugin.runtime_dir);
  }
  cards_.emplace(std::move(watching));
}

}  // namespace aliquot::agent
