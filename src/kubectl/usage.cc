#include "kubectl/usage.h"

#include <atomic>
#include <charconv>
#include <thread>

#include "kube/json.h"

namespace aliquot::kubectl {
namespace {

namespace api = kube::api;
using kube::Field;

constexpr const char* kAgentPort = "9394";
constexpr size_t kMostAtOnce = 32;
constexpr api::Duration kLongestAnswer = std::chrono::seconds(5);

Use ReadUse(const Field& card) {
  constexpr int64_t kMostBytes = int64_t{1} << 44U;
  constexpr double kMostPercent = 1e4;
  Use use{.unenforced_processes = card["unenforced_processes"].Integer(0, INT32_MAX)};
  if (const Field bytes = card["memory_used_bytes"]; bytes.present()) {
    use.memory = bytes.Integer(0, kMostBytes);
  }
  if (const Field percent = card["compute_used_percent"]; percent.present()) {
    const std::string text = percent.Text();
    double number = -1;
    std::from_chars(text.data(), text.data() + text.size(), number);
    if (!(number >= 0 && number <= kMostPercent)) percent.Fail("is not a percentage");
    use.compute = number;
  }
  return use;
}

NodeUsage ReadUsage(const kube::Value& document, const std::string& node) {
  const Field root(document);
  if (root["version"].Text() != "1") root["version"].Fail("is not 1; upgrade this command");
  if (const std::string named = root["node"].Text(); !named.empty() && named != node) {
    root["node"].Fail("is " + placement::Quoted(named));
  }
  NodeUsage usage{root["driver_problem"].Text()};
  for (const Field& card : root["cards"].Items()) usage.cards[card["uuid"].Text()] = ReadUse(card);
  for (const Field& tenant : root["tenants"].Items()) {
    for (const Field& card : tenant["cards"].Items()) {
      Use use = ReadUse(card);
      use.parked = tenant["parked"].Boolean();
      use.pinned = tenant["pinned"].Boolean();
      usage.pods[{tenant["uid"].Text(), card["uuid"].Text()}] += use;
    }
  }
  return usage;
}

// No problem names the node or the pod where it can help it, so that equal ones are shown once.
NodeUsage Ask(api::Client& client, const Survey& survey, const std::string& node,
              api::Duration timeout) {
  const scheduler::Roster::Entry* entry = survey.roster.Find(node);
  if (entry == nullptr || !entry->view.agent) return {"the node has no agent"};
  const std::string& pod = entry->view.agent->pod;
  const size_t slash = pod.find('/');
  if (slash == std::string::npos) return {"the agent does not run in a pod"};
  if (entry->agent_ip.empty()) return {"the agent's pod is gone or has no address"};
  if (timeout.count() <= 0) return {"other agents took up the time; choose one with --node"};

  const auto port = survey.agent_ports.find(pod);
  const std::string name_space = pod.substr(0, slash);
  const std::string target =
      pod.substr(slash + 1) + ":" + (port != survey.agent_ports.end() ? port->second : kAgentPort);
  try {
    const api::Path path = api::Path(api::kPods, name_space) / target / "proxy" / "usage";
    return ReadUsage(kube::ParseApiJson(client.GetRaw(path, {timeout, /*attempts=*/2})), node);
  } catch (const api::Error& error) {
    if (error.status() == 403) return {"you may not get pods/proxy in the namespace " + name_space};
    const std::string_view text = error.what();
    return {"asking the agent failed" +
            std::string(text.substr(std::min(text.find(": "), text.size())))};
  } catch (const kube::BadInput& bad) {
    return {std::string("the agent's answer is unusable: ") + bad.what()};
  }
}

}  // namespace

Use& Use::operator+=(const Use& other) {
  if (other.memory) memory = memory.value_or(0) + *other.memory;
  if (other.compute) compute = compute.value_or(0) + *other.compute;
  unenforced_processes += other.unenforced_processes;
  parked |= other.parked;
  pinned |= other.pinned;
  return *this;
}

Usage FetchUsage(api::Client& client, const Survey& survey, const std::vector<std::string>& nodes,
                 api::Duration patience) {
  Usage usage;
  for (const std::string& node : nodes) usage[node];
  const auto deadline = api::Clock::now() + patience;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t mine = next++; mine < nodes.size(); mine = next++) {
      const auto left = std::chrono::ceil<api::Duration>(deadline - api::Clock::now());
      usage.at(nodes[mine]) = Ask(client, survey, nodes[mine], std::min(left, kLongestAnswer));
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(nodes.size(), kMostAtOnce)) threads.emplace_back(work);
  threads.clear();
  return usage;
}

}  // namespace aliquot::kubectl
