#include "kubectl/survey.h"

namespace aliquot::kubectl {
namespace {

namespace api = kube::api;
using kube::Field;
using kube::Value;

std::function<void(const Value&)> Guarded(const char* kind, Survey& survey,
                                          std::function<void(const Field&)> add) {
  return [kind, &survey, add = std::move(add)](const Value& value) {
    const Field object(value);
    try {
      add(object);
    } catch (const kube::BadInput& bad) {
      survey.notes.push_back(std::string(kind) + " " + object["metadata"]["name"].Text() +
                             " is left out: " + bad.what());
    }
  };
}

void AddNode(scheduler::NodeView node, Survey& survey) {
  if (node.inventory.cards.empty() && !node.agent && node.unreadable.empty()) return;
  survey.nodes.push_back(node.traits.name);
  survey.cluster.SetNode(node.traits.name, Offer(node));
  survey.roster.SetNode(std::move(node));
}

void AddAgent(const Field& object, const scheduler::PodView& pod, Survey& survey) {
  survey.roster.SetPod(pod.id, pod.health);
  for (const Field& container : object["spec"]["containers"].Items()) {
    for (const Field& port : container["ports"].Items()) {
      if (port["name"].Text() != "metrics") continue;
      survey.agent_ports[pod.id.path()] = port["containerPort"].Text();
    }
  }
}

void AddPod(scheduler::PodView pod, Survey& survey) {
  if (!pod.problem.empty()) {
    survey.notes.push_back("what pod " + pod.id.path() + " holds is not counted: " + pod.problem);
  }
  if (pod.booking) survey.cluster.Book(*pod.booking);
  if (pod.booking || pod.wants_cards) survey.pods.push_back(std::move(pod));
}

}  // namespace

std::string Survey::WhyClosed(const std::string& node) const {
  const std::string* reason = roster.WhyClosed(node);
  return reason != nullptr ? *reason : "";
}

std::string ReservedNodeOf(const scheduler::PodView& pod) {
  const bool leaves = pod.health.state == scheduler::PodHealth::State::kTerminating;
  return pod.reservation && !leaves ? pod.reservation->booking.node : "";
}

Survey TakeSurvey(api::Client& client, const api::Call& call, const Installation& installation) {
  const placement::Config& config = installation.config();
  Survey survey(installation.rules);
  survey.notes = installation.notes;
  const auto add_node = [&](const Field& object) {
    AddNode(scheduler::ObserveNode(object, config.vendor), survey);
  };
  client.List(api::Path(api::kNodes), {}, Guarded("node", survey, add_node), call);
  std::ranges::sort(survey.nodes);

  std::set<std::string> agents;
  for (const std::string& name : survey.nodes) {
    if (const auto& agent = survey.node(name).agent) agents.insert(agent->pod);
  }
  const auto add_pod = [&](const Field& object) {
    scheduler::PodView pod = scheduler::ObservePod(object, config);
    if (agents.contains(pod.id.path())) AddAgent(object, pod, survey);
    AddPod(std::move(pod), survey);
  };
  client.List(api::Path(api::kPods), {api::Selector::UnendedPods()},
              Guarded("pod", survey, add_pod), call);
  return survey;
}

void AddQuotas(api::Client& client, const api::Call& call, const placement::Vendor& vendor,
               const std::string& name_space, Survey& survey) {
  const auto add = [&](const Field& object) {
    survey.cluster.SetQuota(survey.quotas.emplace_back(kube::DecodeQuota(object, vendor)));
  };
  try {
    client.List(api::Path(api::kResourceQuotas, name_space), {}, Guarded("quota", survey, add),
                call);
  } catch (const api::Error& error) {
    if (error.status() != 403) throw;
    survey.notes.push_back(std::string("quotas are not counted: ") + error.what());
  }
}

}  // namespace aliquot::kubectl
