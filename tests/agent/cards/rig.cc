// The card side of the agent, with periods short enough for tests. It takes NAME=VALUE arguments,
// and answers each line of its input with a line of JSON.
#include <iostream>

#include "agent/cards/publisher.h"
#include "agent/cards/simulation.h"
#include "kube/annotations.h"
#include "kube/api/client.h"
#include "kube/json.h"
#include "placement/words.h"

namespace aliquot::agent::cards {
namespace {

using kube::Member;
using kube::Value;
using Arguments = std::map<std::string, std::string>;

Value Json(const std::string& text) { return Value::String(text); }
Value Json(bool value) { return Value::Boolean(value); }
Value Json(std::integral auto number) { return Value::Number(static_cast<int64_t>(number)); }

template <typename Item>
Value Json(const std::optional<Item>& item) {
  return item ? Json(*item) : Value();
}

Value Json(const std::vector<std::string>& lines) {
  std::vector<Value> items;
  items.reserve(lines.size());
  for (const std::string& line : lines) items.push_back(Json(line));
  return Value::List(items);
}

Value Json(const Snapshot& snapshot) {
  std::vector<Value> cards;
  cards.reserve(snapshot.cards.size());
  for (const Card& card : snapshot.cards) {
    cards.push_back(Value::Map(
        {{"offer", kube::ParseJson(kube::EncodeCards({card.offer})).at(0).members()[0].value},
         {"numa", Json(card.numa_node)},
         {"nodes", Json(card.device_nodes)},
         {"pci", Json(card.pci_address)},
         {"fault", Json(card.fault)},
         {"unmanaged", Json(card.unmanaged_mib)}}));
  }
  return Value::Map({{"waiting", Json(snapshot.waiting_for)},
                     {"cards", Value::List(cards)},
                     {"skipped", Json(snapshot.skipped)},
                     {"control", Json(snapshot.control_nodes)},
                     {"links", kube::ParseJson(kube::EncodeLinks(snapshot.links)).at(0)}});
}

Value Json(const Usage& usage) {
  std::vector<Member> cards;
  for (const auto& [uuid, card] : usage) {
    std::vector<Member> processes;
    processes.reserve(card.processes.size());
    for (const auto& [pid, used] : card.processes) {
      processes.push_back(
          {std::to_string(pid), Value::List({Json(used.memory_bytes), Json(used.encoder_percent),
                                             Json(used.decoder_percent)})});
    }
    cards.push_back({uuid, Value::Map({{"used", Json(card.used_bytes)},
                                       {"reserved", Json(card.reserved_bytes)},
                                       {"busy", Json(card.busy_percent)},
                                       {"encoder", Json(card.encoder_percent)},
                                       {"decoder", Json(card.decoder_percent)},
                                       {"celsius", Json(card.celsius)},
                                       {"milliwatts", Json(card.milliwatts)},
                                       {"processes", Value::Map(processes)}})});
  }
  return Value::Map(cards);
}

Value Json(const settings::Settings& settings) {
  return Value::Map({{"resource", Json(settings.vendor.count_resource)},
                     {"policy", Value::String(ToString(settings.core_policy))},
                     {"level", Json(settings.library_log_level)},
                     {"numa", Json(settings.numa_hints)},
                     {"variable", Json(settings.list_in_variable)},
                     {"mounts", Json(settings.list_as_mounts)},
                     {"by_index", Json(settings.name_cards_by_index)},
                     {"warnings", Json(settings.warnings)}});
}

Value Json(const Injection& injection) {
  std::vector<Value> mounts;
  mounts.reserve(injection.mounts.size());
  for (const auto& mount : injection.mounts) {
    mounts.push_back(
        Value::List({Json(mount.container_path), Json(mount.host_path), Json(mount.read_only)}));
  }
  return Value::List(mounts);
}

settings::Settings ReadSettings(Arguments& arguments) {
  arguments.insert({{"ids", "uuid"}, {"discovery", "auto"}});
  return settings::Read({.node_name = arguments["node"],
                         .config_file = arguments["config"],
                         .node_config_file = arguments["node_config"],
                         .mig_strategy = arguments["mig"],
                         .device_list_strategies = {arguments["lists"]},
                         .device_id_strategy = arguments["ids"],
                         .device_discovery_strategy = arguments["discovery"],
                         .offer_through = ""});
}

class Rig {
 public:
  explicit Rig(Arguments arguments) : settings_(ReadSettings(arguments)) {
    if (!arguments["simulate"].empty()) {
      simulation_.emplace(SimulationOptions{arguments["simulate"], arguments["node"],
                                            arguments["install"], arguments["runtime"],
                                            arguments["libraries"]});
    }
    watcher_.emplace(WatcherOptions{
        .settings = settings_,
        .driver_roots = placement::CommaList(arguments["roots"]),
        .simulated_library = simulation_ ? simulation_->nvml_library() : "",
        .state_dir = arguments["state"],
        .is_tenant =
            [tenant = arguments["tenant"]](unsigned pid) { return std::to_string(pid) == tenant; },
        .let_go_for = arguments["kubeconfig"].empty() ? "" : "the node's labels",
        .system_root = arguments["system"],
        .retry_period = 20 * kMillisecond,
        .probe_period = 20 * kMillisecond,
        .quiet_period = kSecond,
        .hang_period = arguments["hangs"].empty() ? 60 * kSecond : kSecond});
    if (arguments["kubeconfig"].empty()) return;
    client_.emplace(kube::api::LoadConfig(arguments["kubeconfig"]));
    publisher_.emplace(*client_, *watcher_, PublisherOptions{arguments["node"], "system/agent"});
  }

  Value Answer(const std::string& command, const std::string& rest) {
    using Phase = kube::AgentState::Phase;
    if (command == "settings") return Json(settings_);
    if (command == "snapshot") return Json(*watcher_.value().snapshot());
    if (command == "measure") {
      const std::optional<Usage> usage = watcher_.value().Measure(std::stoi(rest) * kSecond);
      return usage ? Json(*usage) : Value();
    }
    if (command == "inject") {
      return Json(simulation_.value().ForContainer(placement::CommaList(rest)));
    }
    if (command == "stored") {
      return Json(publisher_.value().WaitUntilStored(std::stoi(rest) * kSecond));
    }
    if (command == "let-go") watcher_.value().LetGo(rest);
    if (command == "serve") publisher_.value().SetPhase(Phase::kServing);
    if (command == "drain") publisher_.value().SetPhase(Phase::kDraining, rest);
    return {};
  }

 private:
  settings::Settings settings_;
  std::optional<Simulation> simulation_;
  std::optional<Watcher> watcher_;
  std::optional<kube::api::Client> client_;
  std::optional<Publisher> publisher_;
};

void Serve(std::span<char*> words) {
  Arguments arguments;
  for (const std::string word : words) {
    arguments[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  Rig rig(arguments);
  for (std::string command, rest; std::cin >> command && std::getline(std::cin, rest);) {
    std::cout << ToJson(rig.Answer(command, std::string(placement::Trim(rest)))) << '\n'
              << std::flush;
  }
}

}  // namespace
}  // namespace aliquot::agent::cards

int main(int argc, char** argv) {
  try {
    aliquot::agent::cards::Serve({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
