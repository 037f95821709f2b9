#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <climits>
#include <csignal>

#include "kube/api/config.h"
#include "manual/from_cli11.h"
#include "program/arguments.h"
#include "scheduler/log.h"
#include "scheduler/service.h"

namespace aliquot::scheduler {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

// The flags that do not go into Options as they are.
struct Words {
  std::string device_config;
  std::string node_policy = "binpack";
  std::string swap_factor = "3";
  std::string node_selector;
  std::string claim_selector;
  std::vector<std::string> vendors;
  bool ascend = false;
  bool iluvatar = false;
  std::string lock_timeout = "5m";
  std::string lock_retry_timeout = "10s";
  bool elect = false;
  Election election;
  int64_t tls_lifetime = tls::KeeperOptions().lifetime.count();
};

std::string HostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

template <typename T>
CLI::Option* Add(CLI::App& app, const char* flag, const char* type, T& target, const char* help) {
  return app.add_option(flag, target, help)->type_name(type)->capture_default_str();
}

void AddListeners(CLI::App& app, Options& options, Words& words) {
  app.option_defaults()->group("Listeners (an empty address turns one off)");
  Add(app, "--http_bind", "HOST:PORT", options.http_bind,
      "For kube-scheduler. With a certificate and no --webhook-bind, it uses TLS");
  Add(app, "--webhook-bind", "HOST:PORT", options.webhook_bind,
      "With TLS, for the API server, probes and Cluster Autoscaler");
  Add(app, "--metrics-bind-address", "HOST:PORT", options.metrics_bind, "For Prometheus");
  Add(app, "--page-bind", "HOST:PORT", options.page_bind, "The status page and its JSON");
  app.add_flag("--legacy-metrics", options.legacy_metrics, "Also export HAMi's older names");
  Add(app, "--agent-port", "PORT", options.agent_port, "Where the page asks agents for usage");

  app.option_defaults()->group("TLS");
  auto* certificate = Add(app, "--cert_file", "FILE", options.certificate_file,
                          "The certificate, read again when it changes");
  certificate->needs(
      Add(app, "--key_file", "FILE", options.key_file, "Its key")->needs(certificate));
  auto* secret = Add(app, "--tls-secret", "NAME", options.keeper.secret,
                     "Make and renew a certificate in this Secret, in $POD_NAMESPACE")
                     ->excludes(certificate);
  secret->needs(app.add_option("--tls-dns-name", options.keeper.names, "A name or address for it")
                    ->type_name("NAME")
                    ->take_all()
                    ->delimiter(',')
                    ->needs(secret));
  Add(app, "--tls-lifetime", "SECONDS", words.tls_lifetime, "How long it is valid")
      ->check(CLI::Range(int64_t{1}, int64_t{INT32_MAX}));
  Add(app, "--webhook-configuration", "NAME", options.keeper.webhook_configuration,
      "Keep the caBundles of this MutatingWebhookConfiguration current")
      ->needs(secret);
  Add(app, "--client-ca-file", "FILE", options.client_ca_file,
      "Clients that it has signed may filter and bind from other hosts");
}

void AddPlacement(CLI::App& app, Options& options, Words& words) {
  app.option_defaults()->group("Placement");
  Add(app, "--device-config-file", "FILE", words.device_config, "HAMi's device-config.yaml");
  Add(app, "--node-scheduler-policy", "POLICY", words.node_policy, "Among nodes")
      ->check(CLI::IsMember({"binpack", "spread"}));
  Add(app, "--gpu-scheduler-policy", "POLICY", options.admission.placement.card_policy,
      "Among cards")
      ->check([](const std::string& text) {
        return placement::IsCardPolicy(text)
                   ? ""
                   : "must be binpack, spread, numa, mutex, topology-aware, or a comma list";
      });
  Add(app, "--swap-factor", "N", words.swap_factor,
      "How many times over swappable pods may book the memory that the others leave");
  app.add_flag("--preemption", options.admission.placement.preemption,
               "Evict pods of lower priority to make room on a card (true)");
  Add(app, "--node-label-selector", "K=V,...", words.node_selector, "Use only these nodes");
  app.add_flag("--require-agent", options.nodes.require_agent,
               "Pass over nodes whose cards another device plugin registered");
}

void AddVendors(CLI::App& app, Words& words) {
  app.option_defaults()->group("Other vendors");
  app.add_option("--vendors", words.vendors,
                 "Also place pods for these vendors' own device plugins")
      ->type_name("NAME,...")
      ->take_all()
      ->delimiter(',');
  app.add_flag("--enable-ascend", words.ascend, "As --vendors=ascend");
  app.add_flag("--enable-iluvatar", words.iluvatar, "As --vendors=iluvatar");
  Add(app, "--node-lock-timeout", "TIME", words.lock_timeout, "When a node's lock runs out");
  Add(app, "--node-lock-retry-timeout", "TIME", words.lock_retry_timeout,
      "How long a bind waits for it");
}

void AddAdmission(CLI::App& app, admission::Options& options, Words& words) {
  app.option_defaults()->group("Admission");
  Add(app, "--scheduler-name", "NAME", options.scheduler_name, "Given to GPU pods");
  app.add_flag("--force-overwrite-default-scheduler", options.overwrite_default_scheduler,
               "Also to those that name default-scheduler (true)");
  app.add_flag("--allow-disable-control", options.allow_disable_control,
               "Let pods switch their limits off");
  Add(app, "--hook-path", "DIR", options.hook_path, "As given to the agent");
  app.add_option("--infrastructure-namespaces", options.infrastructure_namespaces,
                 "Where containers that ask for no card may still see them")
      ->type_name("NAME,...")
      ->take_all()
      ->delimiter(',');
  app.add_option("--unenforced-namespaces", options.placement.unenforced_namespaces,
                 "As given to the agent. No pod is swappable there")
      ->type_name("NAME,...")
      ->take_all()
      ->delimiter(',');
  auto* beside = app.add_flag("--beside-hami", options.beside_hami,
                              "Leave hami-scheduler's pods and nodes to HAMi");
  Add(app, "--claim-node-selector", "K=V,...", words.claim_selector,
      "Beside HAMi, take the pods that select these nodes")
      ->needs(beside);
}

void AddCluster(CLI::App& app, Options& options, Words& words) {
  app.option_defaults()->group("Cluster");
  Add(app, "--kubeconfig", "FILE", options.kubeconfig, kube::api::kKubeconfigHelp);
  Add(app, "--kube-qps", "N", options.qps, "Events and labels written in a second; 0 is any")
      ->check(CLI::Range(0.0, 1e6));
  Add(app, "--kube-burst", "N", options.burst, "And at once")->check(CLI::Range(1, 1'000'000));
  app.add_flag("--leader-elect", words.elect, "Place pods only while our kube-scheduler leads");
  Add(app, "--leader-elect-resource-name", "NAME", words.election.lease, "Its Lease");
  Add(app, "--leader-elect-resource-namespace", "NAME", words.election.in_namespace,
      "Where that is (else $POD_NAMESPACE)");
  app.add_option("--hostname", options.host, "Its host's name, if that is not ours")
      ->type_name("NAME");
}

// Command lines written for HAMi keep working.
void AddIgnored(CLI::App& app) {
  app.option_defaults()->group("");
  app.add_option("-v,--v,--kube-timeout");
  app.add_flag("--profiling,--debug");
}

void Settle(Words words, Options& options) {
  admission::Options& admission = options.admission;
  std::erase(words.vendors, "");
  if (words.ascend) words.vendors.emplace_back("ascend");
  if (words.iluvatar) words.vendors.emplace_back("iluvatar");
  ReadDeviceConfig(words.device_config, words.vendors, admission);
  options.locks = {ParseDuration("--node-lock-timeout", words.lock_timeout),
                   ParseDuration("--node-lock-retry-timeout", words.lock_retry_timeout)};
  admission.placement.node_policy =
      placement::ParseNodePolicy(words.node_policy).value_or(placement::NodePolicy::kBinpack);
  const auto factor = placement::ParseSwapFactor(words.swap_factor);
  if (!factor) {
    throw std::runtime_error("--swap-factor: " + placement::Quoted(words.swap_factor) +
                             " must be " + placement::kSwapFactorRule);
  }
  admission.placement.swap_factor = *factor;
  admission.claim_node_selector = ParseLabels("--claim-node-selector", words.claim_selector);
  options.nodes.selector = ParseLabels("--node-label-selector", words.node_selector);

  std::vector<std::string>& names = admission.placement.scheduler_names;
  if (!admission.scheduler_name.empty()) names.front() = admission.scheduler_name;
  if (admission.beside_hami) names.resize(1);
  options.nodes.require_agent = options.nodes.require_agent || admission.beside_hami;

  const char* own_namespace = std::getenv("POD_NAMESPACE");
  if (own_namespace != nullptr) options.keeper.in_namespace = own_namespace;
  options.keeper.lifetime = std::chrono::seconds(words.tls_lifetime);
  const bool has_tls = !options.certificate_file.empty() || !options.keeper.secret.empty();
  if (!has_tls && (!options.webhook_bind.empty() || !options.client_ca_file.empty())) {
    throw std::runtime_error(
        "--webhook-bind and --client-ca-file need --tls-secret, or --cert_file and --key_file");
  }

  if (!words.elect) return;
  Election& election = options.election.emplace(std::move(words.election));
  election.host = options.host;
  if (election.in_namespace.empty()) election.in_namespace = options.keeper.in_namespace;
  if (election.lease.empty() || election.in_namespace.empty()) {
    throw std::runtime_error(
        "--leader-elect needs --leader-elect-resource-name and --leader-elect-resource-namespace");
  }
}

std::vector<std::string> Arguments(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  for (std::string& word : words) {
    if (word.starts_with("-v=")) word.insert(0, "-");
  }
  return ArgumentsForCli11(std::move(words));
}

// A request about 10,000 nodes uses a few megabytes. By default malloc would give them back after
// each, and faulting them in again takes a quarter of the next one's time.
void KeepWorkingMemory() {
  constexpr int kMiB = 1 << 20;
  mallopt(M_MMAP_THRESHOLD, 8 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 16 * kMiB);
}

int Main(int argc, char** argv) {
  Options options;
  options.host = HostName();
  Words words;
  CLI::App app("Aliquot's kube-scheduler extender and admission webhook. It runs until SIGTERM.",
               "aliquot-scheduler");
  app.set_version_flag("--version", "aliquot-scheduler " ALIQUOT_VERSION);
  app.option_defaults()->take_last();
  AddListeners(app, options, words);
  AddPlacement(app, options, words);
  AddVendors(app, words);
  AddAdmission(app, options.admission, words);
  AddCluster(app, options, words);
  AddIgnored(app);
  const auto describe = [&app] { return manual::Describe(app); };
  if (const auto status = manual::Answer({argv + 1, argv + argc}, 8, describe)) return *status;
  try {
    app.parse(Arguments(argc, argv));
    Settle(std::move(words), options);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  } catch (const std::runtime_error& error) {
    Log(error.what());
    return kBadUsage;
  }

  KeepWorkingMemory();

  // Before any thread starts, so that only sigwait takes them.
  sigset_t endings;
  sigemptyset(&endings);
  for (const int number : {SIGTERM, SIGINT}) sigaddset(&endings, number);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  Serve(std::move(options), [&] {
    int number = 0;
    sigwait(&endings, &number);
  });
  return 0;
}

}  // namespace
}  // namespace aliquot::scheduler

int main(int argc, char** argv) {
  try {
    return aliquot::scheduler::Main(argc, argv);
  } catch (const std::exception& error) {
    aliquot::scheduler::Log(error.what());
    return aliquot::scheduler::kFailure;
  }
}
