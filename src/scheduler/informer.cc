#include "scheduler/informer.h"

#include <future>

#include "scheduler/log.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

using kube::Field;
using kube::Value;

// A pod that ends leaves the watch, as if it had been deleted.
constexpr const char* kNotEnded = "status.phase!=Succeeded,status.phase!=Failed";

constexpr std::chrono::seconds kBarrierTimeout{30};

}  // namespace

Informer::Informer(State& state, api::Client& client, Scribe& scribe,
                   const placement::Config& config)
    : state_(state),
      scribe_(scribe),
      config_(config),
      nodes_(client, api::Path(api::kNodes),
             {[this](const ObjectId&, const Value& object) { SeeNode(object); },
              [this](const ObjectId& id) { ForgetNode(id.name); }},
             {.log = Log}),
      pods_(client, api::Path(api::kPods),
            {[this](const ObjectId&, const Value& object) { SeePod(object); },
             [this](const ObjectId& id) {
               ForgetPod({id.in_namespace, id.name, id.uid});
             }},
            {.selector = {.fields = kNotEnded}, .log = Log}),
      quotas_(client, api::Path(api::kResourceQuotas),
              {[this](const ObjectId&, const Value& object) { SeeQuota(object); },
               [this](const ObjectId& id) { ForgetQuota(id); }},
              {.log = Log}) {}

std::string Informer::problem() const {
  for (const auto& [name, watcher] :
       {std::pair("nodes", &nodes_), {"pods", &pods_}, {"quotas", &quotas_}}) {
    const std::string problem = watcher->problem();
    if (!problem.empty()) return std::string("watching ") + name + ": " + problem;
  }
  return "";
}

bool Informer::CatchUp(const std::stop_token& stop) {
  const auto start = [&](api::Watcher& watcher) {
    return std::async(std::launch::async, [&] { return watcher.Barrier(kBarrierTimeout, stop); });
  };
  std::array barriers = {start(nodes_), start(pods_), start(quotas_)};
  return std::ranges::all_of(barriers, [](auto& barrier) { return barrier.get(); });
}

void Informer::SeeNode(const Value& object) {
  NodeView node = ObserveNode(Field(object), config_.vendor);
  const std::string name = node.traits.name;
  const std::lock_guard lock(state_.mutex);
  const Roster::Entry* before = state_.books.roster().Find(name);
  if (before == nullptr || before->view.problems != node.problems) {
    for (const std::string& problem : node.problems) scribe_.WarnOfNode(name, node.uid, problem);
  }
  state_.books.SeeNode(std::move(node));
  ShowNode(name);
}

void Informer::ForgetNode(const std::string& name) {
  const std::lock_guard lock(state_.mutex);
  state_.books.ForgetNode(name);
  state_.mirror.RemoveNode(name);
}

void Informer::ShowNode(const std::string& name) {
  const Roster& roster = state_.books.roster();
  const Roster::Entry& node = *roster.Find(name);
  const std::string* closed = roster.WhyClosed(name);
  state_.mirror.SetNode(
      {name, node.view.inventory.cards, closed != nullptr ? *closed : "", node.agent_ip});
}

void Informer::SeePod(const Value& object) {
  const PodView pod = ObservePod(Field(object), config_);
  if (pod.ended) return ForgetPod(pod.id);
  if (!pod.problem.empty()) scribe_.Warn(pod.id, kBadAnnotationEvent, pod.problem);
  if (pod.booking && !pod.node.empty() && !pod.has_node_label) {
    scribe_.WantLabel(pod.id, pod.node);
  } else {
    scribe_.DropLabel(pod.id.uid);
  }
  const std::lock_guard lock(state_.mutex);
  for (const std::string& node : state_.books.SeePod(pod)) ShowNode(node);
  ShowPod(pod);
}

// From what the pod itself says, so that every replica shows the same.
void Informer::ShowPod(const PodView& pod) {
  const PodId& id = pod.id;
  const Books& books = state_.books;
  if (!books.IsWatched(id.uid)) return;
  std::string reason = books.waiting().Why(id.uid).summary;
  if (pod.booking && reason.empty()) {
    return state_.mirror.SetBooked({id.name, pod.container_names, *pod.booking});
  }
  if (!pod.node.empty() && books.cluster().FindBooking(id.uid) != nullptr) return;
  if (reason.empty()) reason = pod.turned_away;
  if (reason.empty()) return state_.mirror.RemovePod(id.uid);
  report::WaitingPod waiting{id.uid, id.name_space, id.name, {}, std::move(reason)};
  if (pod.applicant) waiting.asks = pod.applicant->request.containers;
  state_.mirror.SetWaiting(std::move(waiting));
}

void Informer::ForgetPod(const PodId& id) {
  scribe_.DropLabel(id.uid);
  const std::lock_guard lock(state_.mutex);
  for (const std::string& node : state_.books.ForgetPod(id)) ShowNode(node);
  state_.mirror.RemovePod(id.uid);
}

void Informer::SeeQuota(const Value& object) {
  const placement::Quota quota = kube::DecodeQuota(Field(object), config_.vendor);
  if (quota.hard == placement::Allowance{}) return ForgetQuota({quota.name_space, quota.name, ""});
  const std::scoped_lock lock(state_.mutex, quota_mutex_);
  // Its status is written for every pod of its namespace, and that makes no room.
  placement::Quota& known = known_quotas_[{quota.name_space, quota.name}];
  if (known == quota) return;
  known = quota;
  state_.books.SeeQuota(quota);
  state_.mirror.SetQuota(quota);
}

void Informer::ForgetQuota(const ObjectId& id) {
  const std::scoped_lock lock(state_.mutex, quota_mutex_);
  if (known_quotas_.erase({id.in_namespace, id.name}) == 0) return;
  state_.books.ForgetQuota(id.in_namespace, id.name);
  state_.mirror.RemoveQuota(id.in_namespace, id.name);
}

std::vector<placement::Quota> Informer::QuotasOf(const std::string& name_space) const {
  const std::lock_guard lock(quota_mutex_);
  std::vector<placement::Quota> quotas;
  for (auto each = known_quotas_.lower_bound({name_space, ""});
       each != known_quotas_.end() && each->first.first == name_space; ++each) {
    quotas.push_back(each->second);
  }
  return quotas;
}

}  // namespace aliquot::scheduler
