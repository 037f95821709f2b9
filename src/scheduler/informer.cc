#include "scheduler/informer.h"

#include <future>

#include "scheduler/log.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

using kube::Field;
using kube::Value;

constexpr std::chrono::seconds kBarrierTimeout{30};

}  // namespace

Informer::Informer(State& state, api::Client& client, Scribe& scribe,
                   const placement::Config& config, const vendors::Catalog& others)
    : state_(state),
      scribe_(scribe),
      config_(config),
      others_(others),
      nodes_(client, api::Path(api::kNodes),
             {[this](const ObjectId&, const Value& object) { SeeNode(object); },
              [this](const ObjectId& id) { ForgetNode(id.name); }},
             {.log = Log}),
      pods_(client, api::Path(api::kPods),
            {[this](const ObjectId&, const Value& object) { SeePod(object); },
             [this](const ObjectId& id) {
               ForgetPod({id.in_namespace, id.name, id.uid});
             }},
            // A pod that ends leaves the watch, as if it had been deleted.
            {.selector = api::Selector::UnendedPods(), .log = Log}),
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

void Informer::SeeNode(const Value& value) {
  const Field object(value);
  NodeView node = ObserveNode(object, config_.vendor);
  const std::string name = node.traits.name;
  std::vector<std::pair<Books*, NodeView>> served;
  for (const auto& [other, books] : state_.others()) {
    vendors::Presence presence = other->ReadNode(object);
    if (const std::string& key = other->entry().handshake_key; presence.cards.empty()) {
      state_.handshakes.Forget(name, key);
    } else if (!key.empty()) {
      state_.handshakes.See(name, key,
                            {presence.handshake, presence.allocatable.value_or(0) > 0,
                             object["metadata"]["resourceVersion"].Text()});
    }
    // Most nodes are of no concern to most vendors, whose books need not keep them.
    const bool absent = presence.cards.empty() && presence.problem.empty();
    served.emplace_back(books, absent ? NodeView{} : OtherView(node, *other, std::move(presence)));
  }
  const std::lock_guard lock(state_.mutex);
  SeeNode(state_.books, std::move(node));
  for (auto& [books, view] : served) {
    if (!view.traits.name.empty()) {
      SeeNode(*books, std::move(view));
    } else if (books->roster().Find(name) != nullptr) {
      books->ForgetNode(name);
    }
  }
  ShowNode(name);
}

void Informer::SeeNode(Books& books, NodeView node) {
  const std::string& name = node.traits.name;
  const Roster::Entry* before = books.roster().Find(name);
  if (before == nullptr || before->view.problems != node.problems) {
    for (const std::string& problem : node.problems) scribe_.WarnOfNode(name, node.uid, problem);
  }
  books.SeeNode(std::move(node));
}

void Informer::ForgetNode(const std::string& name) {
  const std::lock_guard lock(state_.mutex);
  for (const auto& [other, books] : state_.shelves) {
    books->ForgetNode(name);
    if (other != nullptr) state_.handshakes.Forget(name, other->entry().handshake_key);
  }
  state_.mirror.RemoveNode(name);
}

void Informer::ShowNode(const std::string& name) {
  report::Node shown{name, {}, "", state_.books.roster().Find(name)->agent_ip};
  for (const auto& [other, books] : state_.shelves) {
    const Roster::Entry* node = books->roster().Find(name);
    if (node == nullptr) continue;
    const std::vector<placement::Card>& cards = node->view.inventory.cards;
    shown.cards.insert(shown.cards.end(), cards.begin(), cards.end());
    const std::string* closed = books->roster().WhyClosed(name);
    if (closed != nullptr && shown.problem.empty()) shown.problem = *closed;
  }
  state_.mirror.SetNode(std::move(shown));
}

void Informer::SeePod(const Value& value) {
  const Field object(value);
  const PodView pod = ObservePod(object, config_);
  if (pod.ended) return ForgetPod(pod.id);
  bool wants_label = false;
  const auto see = [&](Books& books, const PodView& view) {
    wants_label = wants_label || (view.booking && !view.node.empty() && !view.has_node_label);
    SeePod(books, view);
  };
  see(state_.books, pod);
  // HAMi may have given it cards of several kinds.
  for (const vendors::Protocol* other : others_.NamedBy(object)) {
    see(state_.BooksOf(other), ObservePod(object, config_, other));
  }
  if (wants_label) {
    scribe_.WantLabel(pod.id, pod.node);
  } else {
    scribe_.DropLabel(pod.id.uid);
  }
}

void Informer::SeePod(Books& books, const PodView& pod) {
  if (!pod.problem.empty()) scribe_.Warn(pod.id, kBadAnnotationEvent, pod.problem);
  const std::lock_guard lock(state_.mutex);
  for (const std::string& node : books.SeePod(pod)) ShowNode(node);
  ShowPod(books, pod);
}

// From what the pod itself says, so that every replica shows the same.
void Informer::ShowPod(const Books& books, const PodView& pod) {
  const PodId& id = pod.id;
  if (!books.IsWatched(id.uid)) return;
  std::string reason = books.waiting().Why(id.uid).summary;
  if (pod.booking && reason.empty()) {
    return state_.mirror.SetBooked(
        {id.name, pod.container_names, *pod.booking, &books != &state_.books});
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
  for (Books& books : state_.other_books) books.ForgetPod(id);
  state_.mirror.RemovePod(id.uid);
}

void Informer::SeeQuota(const Value& value) {
  const Field object(value);
  for (const State::Shelf& shelf : state_.shelves) {
    SeeQuota(shelf, shelf.other != nullptr ? shelf.other->ReadQuota(object)
                                           : kube::DecodeQuota(object, config_.vendor));
  }
}

void Informer::SeeQuota(const State::Shelf& shelf, const placement::Quota& quota) {
  if (quota.hard == placement::Allowance{})
    return ForgetQuota(shelf, {quota.name_space, quota.name, ""});
  const std::scoped_lock lock(state_.mutex, quota_mutex_);
  // Its status is written for every pod of its namespace, and that makes no room.
  placement::Quota& known = known_quotas_[shelf.books][{quota.name_space, quota.name}];
  if (known == quota) return;
  known = quota;
  shelf.books->SeeQuota(quota);
  if (shelf.other == nullptr) state_.mirror.SetQuota(quota);
}

void Informer::ForgetQuota(const ObjectId& id) {
  for (const State::Shelf& shelf : state_.shelves) ForgetQuota(shelf, id);
}

void Informer::ForgetQuota(const State::Shelf& shelf, const ObjectId& id) {
  const std::scoped_lock lock(state_.mutex, quota_mutex_);
  if (known_quotas_[shelf.books].erase({id.in_namespace, id.name}) == 0) return;
  shelf.books->ForgetQuota(id.in_namespace, id.name);
  if (shelf.other == nullptr) state_.mirror.RemoveQuota(id.in_namespace, id.name);
}

std::vector<placement::Quota> Informer::QuotasOf(const std::string& name_space,
                                                 const vendors::Protocol* other) const {
  const std::lock_guard lock(quota_mutex_);
  std::vector<placement::Quota> quotas;
  const auto known = known_quotas_.find(&state_.BooksOf(other));
  if (known == known_quotas_.end()) return quotas;
  for (auto each = known->second.lower_bound({name_space, ""});
       each != known->second.end() && each->first.first == name_space; ++each) {
    quotas.push_back(each->second);
  }
  return quotas;
}

}  // namespace aliquot::scheduler
