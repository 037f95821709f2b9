#include "agent/assembly.h"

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
  if (options.with_plugin) WatchPods();
  if (options.with_plugin || options.monitor.wanted()) WatchCards();

  std::function<std::string()> problem = [] { return std::string(); };
  if (options.with_broker) Add<Broker>(options.broker, metrics_);
  if (client_ && pods_ && cards_) {
    if (options.plugin.settings.uses_cdi()) cdi_.emplace(options.cdi);
    const plugin::Node node = {
        options.plugin,         *client_, *pods_, *cards_, simulation_ ? &*simulation_ : nullptr,
        cdi_ ? &*cdi_ : nullptr};
    const plugin::Plugin* added = &Add<plugin::Plugin>(node, metrics_);
    problem = std::bind_front(&plugin::Plugin::Problem, added);
    metrics_.AddWriter([added, legacy_names = options.monitor.legacy_names](metrics::Page& page) {
      added->AddSeries(page, legacy_names);
    });
  }
  if (cards_ && options.monitor.wanted()) Add<monitor::Monitor>(options.monitor, *cards_, metrics_);
  if (!options.metrics_file.empty()) Add<MetricsFile>(metrics_, options.metrics_file);
  if (!options.health_address.empty()) Add<Health>(options.health_address, problem);
}

Assembly::~Assembly() {
  while (!components_.empty()) components_.pop_back();
}

void Assembly::Simulate() {
  const plugin::Options& node = options_.plugin;
  simulation_.emplace(cards::SimulationOptions{options_.simulate, node.node_name,
                                               node.install_dir(), node.runtime_dir, ""});
}

void Assembly::WatchPods() {
  client_.emplace(kube::api::LoadConfig(options_.kubeconfig),
                  kube::api::ClientOptions{.user_agent = "aliquot-agent/" ALIQUOT_VERSION});
  pods_.emplace(*client_, options_.plugin.node_name, options_.plugin.vendor);
}

void Assembly::WatchCards() {
  cards::WatcherOptions watching;
  watching.settings = options_.plugin.settings;
  watching.driver_roots = options_.driver_roots;
  if (simulation_) watching.simulated_library = simulation_->nvml_library();
  if (pods_) {
    watching.state_dir = options_.plugin.state_dir;
    watching.let_go_for = "the node's labels";
    watching.is_tenant = plugin::IsProcessOfPod(*pods_, options_.plugin.runtime_dir);
  }
  cards_.emplace(std::move(watching));
}

}  // namespace aliquot::agent
