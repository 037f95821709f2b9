#include "cli/plan/plan.h"

#include <cstdio>

#include "cli/error.h"
#include "cli/plan/report.h"
#include "kube/documents.h"
#include "kube/files.h"
#include "program/printable.h"

namespace aliquot::cli {
namespace {

struct Options {
  const std::vector<std::string>& files;
  const Command::Value& output;
  const Command::Value& name_space;
  const Command::Value& node_policy;
  const Command::Value& card_policy;
  const Command::Value& swap_factor;
  const Command::Value& scheduler_name;
  const Command::Value& device_config;
  const Command::Value& vendors;
  const Command::Value& default_count;
  const Command::Value& default_memory;
  const Command::Value& default_cores;
  const bool& allow_disable_control;
};

[[noreturn]] void Refuse(const std::string& option, const std::string& text,
                         const std::string& accepted) {
  throw Error(option + " takes " + accepted + ", not " + Printable(placement::Quoted(text)));
}

int64_t ParseCount(const char* option, const std::string& text, int64_t most) {
  const int64_t count = placement::ParseInteger(text).value_or(-1);
  if (count < 0 || count > most)
    Refuse(option, text, "an integer from 0 to " + std::to_string(most));
  return count;
}

vendors::Catalog SwitchOn(const Options& options, const kube::Value& config,
                          const placement::Vendor& own) {
  try {
    return {placement::CommaList(options.vendors.value_or("")), config, own};
  } catch (const std::invalid_argument& error) {
    throw Error("--vendors: " + Printable(error.what()));
  }
}

// The file itself, or the ConfigMap that holds it.
vendors::Catalog ReadDeviceConfig(const Options& options, admission::Options& rules) {
  const placement::Vendor& vendor = rules.placement.vendor;
  if (!options.device_config) return SwitchOn(options, {}, vendor);
  const plan::Source source(*options.device_config);
  if (source.documents().size() != 1) throw Error(source.At(0, "must hold one document"));
  int embedded_at = 0;
  try {
    kube::Value document = source.documents().front();
    const kube::Field embedded =
        kube::Field(source.documents().front())["data"]["device-config.yaml"];
    if (embedded.present()) {
      embedded_at = embedded.line();
      document = kube::ParseSettings(embedded.Text());
    }
    admission::ApplyDeviceConfig(kube::Field(document), rules);
    return SwitchOn(options, document, vendor);
  } catch (const kube::BadInput& error) {
    if (embedded_at == 0) throw Error(source.At(error.line(), error.what()));
    throw Error(source.At(embedded_at, kube::Located("device-config.yaml", error)));
  }
}

admission::Options ReadRules(const Options& options) {
  admission::Options rules;
  rules.allow_disable_control = options.allow_disable_control;
  placement::Config& config = rules.placement;
  placement::Vendor& vendor = config.vendor;
  rules.vendors = ReadDeviceConfig(options, rules);
  if (const auto& text = options.default_count) {
    vendor.default_count = ParseCount("--default-gpu-num", *text, placement::kMaxCardsPerNode);
  }
  if (const auto& text = options.default_cores)
    vendor.default_cores = ParseCount("--default-cores", *text, 100);
  if (const auto& text = options.default_memory) {
    const auto size = placement::ParseQuantity(*text);
    if (!size || !size->whole || size->value < 0) {
      Refuse("--default-memory", *text, "MiB, as in 4096, or a size, as in 4Gi");
    }
    vendor.default_memory = ToMiB(*size, 1);
  }
  if (const auto& text = options.node_policy) {
    const auto policy = placement::ParseNodePolicy(*text);
    if (!policy) Refuse("--node-scheduler-policy", *text, "binpack or spread");
    config.node_policy = *policy;
  }
  if (const auto& text = options.card_policy) {
    if (!placement::IsCardPolicy(*text)) {
      Refuse("--gpu-scheduler-policy", *text,
             "a list of binpack, spread, numa, mutex and topology-aware");
    }
    config.card_policy = *text;
  }
  if (const auto& text = options.swap_factor) {
    const auto factor = placement::ParseSwapFactor(*text);
    if (!factor) Refuse("--swap-factor", *text, placement::kSwapFactorRule);
    config.swap_factor = *factor;
  }
  if (options.scheduler_name) config.scheduler_names.push_back(*options.scheduler_name);
  return rules;
}

int Plan(const Options& options) {
  if (options.output && *options.output != "json") Refuse("--output", *options.output, "json");
  const admission::Options rules = ReadRules(options);
  plan::Manifests manifests(rules, options.name_space.value_or("default"));
  for (const std::string& path : options.files) manifests.Add(plan::Source(path));
  if (manifests.empty())
    throw Error("the files have no Node, Pod, Deployment, Job or ResourceQuota");
  const plan::Plan made = MakePlan(manifests, rules.placement);
  const std::string text = options.output ? ToJson(made) : ToText(made, manifests);
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Error::FromErrno("cannot write the plan");
  }
  return 0;
}

}  // namespace

void AddPlan(CommandLine& line) {
  Command& command = line.Add("plan", "Show where the GPU pods of Kubernetes manifests would go");
  const Options options{
      command.Positionals("FILE",
                          "Nodes, workloads and quotas, as YAML or JSON; - is standard input"),
      command.Option("-o,--output", "json", "Print JSON"),
      command.Option("-n,--namespace", "NAME", "For objects that name none (default)"),
      command.Option("--node-scheduler-policy", "binpack|spread",
                     "For pods that name none (binpack)"),
      command.Option("--gpu-scheduler-policy", "LIST",
                     "spread (default), binpack, numa, mutex, topology-aware"),
      command.Option("--swap-factor", "N",
                     "How many times over swappable pods may book memory (3)"),
      command.Option("--scheduler-name", "NAME", "Also place pods that name this scheduler"),
      command.Option("--device-config-file", "FILE", "HAMi's device-config.yaml, or its ConfigMap"),
      command.Option("--vendors", "LIST",
                     "Also place pods for these other vendors, as in amd,hygon"),
      command.Option("--default-gpu-num", "N", "Cards for a container that gives no count (1)"),
      command.Option("--default-memory", "SIZE", "Memory for one that gives none (the whole card)"),
      command.Option("--default-cores", "N", "Compute for one that gives only memory (0)"),
      command.Flag("--allow-disable-control", "Accept pods that loosen their own limits")};
  command.NeedsNoMachine();
  command.OnRun([options](Machine&) { return Plan(options); });
}

}  // namespace aliquot::cli
