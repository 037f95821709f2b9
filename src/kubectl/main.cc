// `kubectl aliquot`, to which `aliquot status`, `why` and `set pod/NAME` hand over.
#include <iostream>

#include "kubectl/arguments.h"
#include "kubectl/printing.h"
#include "kubectl/set.h"
#include "kubectl/status.h"
#include "kubectl/why.h"

namespace aliquot::kubectl {
namespace {

namespace api = kube::api;
using kube::Field;
using kube::Value;

std::string RunStatus(api::Client& client, const api::Call& call, const Arguments& arguments) {
  const Survey survey = TakeSurvey(client, call, FindInstallation(client, call));
  const Scope scope{arguments.name_space, arguments.node};
  const std::vector<std::string> nodes = NodesIn(survey, scope);
  if (nodes.empty() && !scope.node.empty()) {
    throw std::runtime_error("no node with GPUs is named " + placement::Quoted(scope.node));
  }
  const Status status = MakeStatus(survey, scope, FetchUsage(client, survey, nodes, call.timeout));
  return arguments.json ? ToJson(status) : ToText(status, arguments.by);
}

// A pod that admission refuses is never stored. Its controller's events are all that is left.
std::string Missing(api::Client& client, const api::Call& call, const std::string& name_space,
                    const std::string& name) {
  std::string latest;
  std::string refusal;
  const auto visit = [&](const Value& object) {
    const Field event(object);
    const std::string owner = event["involvedObject"]["name"].Text();
    const bool related =
        owner == name || owner.starts_with(name + "-") || name.starts_with(owner + "-");
    if (!related || event["lastTimestamp"].Text() < latest) return;
    latest = event["lastTimestamp"].Text();
    refusal = "; " + event["involvedObject"]["kind"].Text() + " " + owner +
              " could not create one: " + event["message"].Text();
  };
  try {
    client.List(api::Path(api::kEvents, name_space),
                {api::Selector::Where("reason", "FailedCreate")}, visit, call);
  } catch (const api::Error& error) {
    if (error.status() != 403) throw;
  }
  return "the namespace " + name_space + " has no pod " + placement::Quoted(name) + refusal;
}

// Only the scheduler knows which disruption budget kept it from making room.
void NoteBlockedPreemption(api::Client& client, const api::Call& call, Explanation& why) {
  api::Selector selector = api::Selector::Where("reason", "PreemptionBlocked");
  selector.fields += ",involvedObject.uid=" + why.pod.uid;
  std::pair<std::string, std::string> latest;
  const auto visit = [&](const Value& object) {
    const Field event(object);
    latest = std::max(latest, {event["lastTimestamp"].Text(), event["message"].Text()});
  };
  try {
    client.List(api::Path(api::kEvents, why.pod.name_space), {selector}, visit, call);
  } catch (const api::Error& error) {
    if (error.status() != 403) throw;
  }
  if (!latest.second.empty()) why.notes.push_back("preemption was last blocked: " + latest.second);
}

std::string RunWhy(api::Client& client, const api::Call& call, const Arguments& arguments) {
  const std::string& name_space =
      arguments.name_space.empty() ? client.config().default_namespace : arguments.name_space;
  const auto object = client.Find(api::Path(api::kPods, name_space) / arguments.pod, call);
  if (!object) throw std::runtime_error(Missing(client, call, name_space, arguments.pod));
  const Installation installation = FindInstallation(client, call);
  Explanation why = ExplainPod(Field(*object), installation);
  try {
    if (why.state.empty()) {
      Survey survey = TakeSurvey(client, call, installation);
      AddQuotas(client, call, why.vendor, name_space, survey);
      ExplainPlacement(survey, installation.config(), why);
      if (why.state == "waiting") NoteBlockedPreemption(client, call, why);
    }
  } catch (const api::Error& error) {
    if (error.status() != 403) throw;
    why.state = "unknown";
    why.summary = "waits. To see what is short, you need to list the cluster's nodes and pods";
    why.notes = {error.what()};
  }
  return arguments.json ? ToJson(why) : ToText(why);
}

std::string Run(const Arguments& arguments) {
  if (arguments.command == "help") return Help();
  if (arguments.command == "version") return "kubectl-aliquot " ALIQUOT_VERSION "\n";
  api::Client client(api::LoadConfig(arguments.kubeconfig, arguments.context),
                     {.user_agent = "kubectl-aliquot/" ALIQUOT_VERSION});
  const api::Call call{.timeout = arguments.timeout, .attempts = 3};
  if (arguments.command == "set") return RunSet(client, call, arguments);
  return (arguments.command == "why" ? RunWhy : RunStatus)(client, call, arguments);
}

}  // namespace
}  // namespace aliquot::kubectl

int main(int argc, char** argv) {
  namespace kubectl = aliquot::kubectl;
  try {
    const auto status =
        aliquot::manual::Answer({argv + 1, argv + argc}, 1, kubectl::DescribeProgram);
    if (status) return *status;
    if (std::cout << kubectl::Run(kubectl::ParseArguments(argc, argv)) << std::flush) return 0;
    std::cerr << "aliquot: cannot write the report\n";
  } catch (const kubectl::BadUsage& error) {
    std::cerr << "aliquot: " << aliquot::Printable(error.what())
              << " (see aliquot status --help)\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << "aliquot: " << kubectl::Line(error.what());
  }
  return 1;
}
