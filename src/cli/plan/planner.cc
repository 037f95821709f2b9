#include "cli/plan/planner.h"

#include "cli/error.h"
#include "program/printable.h"

namespace aliquot::cli::plan {
namespace {

using placement::Pod;
using Replicas = std::span<PlannedPod>;
using NodesByReason = std::map<std::string, std::vector<std::string_view>>;

// "2/2 CardInsufficientMemory (a, b, c and 7 more); node unschedulable (d)", commonest first.
std::string Summary(const NodesByReason& refusals) {
  constexpr size_t kMostReasons = 12;
  constexpr size_t kMostNames = 3;
  std::multimap<size_t, const NodesByReason::value_type*, std::greater<>> commonest;
  for (const auto& entry : refusals) commonest.emplace(entry.second.size(), &entry);
  std::string text;
  size_t shown = 0;
  for (const auto& [nodes, entry] : commonest) {
    if (shown == kMostReasons) {
      return text + "; and " + std::to_string(refusals.size() - shown) + " rarer reasons";
    }
    if (shown++ > 0) text += "; ";
    text += entry->first;
    for (size_t node = 0; node < std::min(nodes, kMostNames); ++node) {
      text += node == 0 ? " (" : ", ";
      text += entry->second[node];
    }
    if (nodes > kMostNames) text += " and " + std::to_string(nodes - kMostNames) + " more";
    text += ')';
  }
  return text;
}

void GiveReason(Replicas pods, const std::string& reason) {
  for (PlannedPod& pod : pods) pod.reason = reason;
}

class Planner {
 public:
  Planner(const Manifests& manifests, const placement::Config& config, Plan& plan)
      : nodes_(manifests.nodes()),
        others_(manifests.others()),
        config_(config),
        clusters_(plan.clusters) {
    for (const auto& [word, stock] : manifests.stocks()) {
      for (const auto& [name, inventory] : stock.nodes) clusters_[word].SetNode(name, inventory);
      for (const placement::Quota& quota : stock.quotas) clusters_[word].SetQuota(quota);
    }
  }

  // Settles a pod whose fate is already written in it. Returns false for any other.
  bool Adopt(PlannedPod& planned) {
    const Pod& pod = *planned.pod;
    if (pod.ended) {
      planned.wants_cards = false;
      planned.reason = "pod has ended";
      return true;
    }
    const auto keep = [&](const std::string& word, std::optional<placement::Booking> booking) {
      if (!booking) return;
      booking->uid = planned.Id();
      planned.node = booking->node;
      planned.kept = true;
      clusters_[word].Book(std::move(*booking));
    };
    try {
      keep(config_.vendor.word, kube::DecodeBooking(pod, config_.vendor));
      for (const auto& other : others_.protocols())
        keep(other->entry().word, other->ReadBooking(pod));
      return planned.kept;
    } catch (const kube::BadInput& error) {
      planned.reason = error.what();
      Say(Printable("Pod " + planned.Id() + ": " + planned.reason +
                    "; what it holds is not counted"));
    }
    return true;
  }

  void Place(Replicas pods, const std::string& webhooks_refusal) {
    const Pod& pod = *pods.front().pod;
    const auto wants = [&](const auto& container) {
      const auto serves = [&](const auto& other) { return other->NamedBy(container) != nullptr; };
      return WantsCards(container, config_.vendor) ||
             std::ranges::any_of(others_.protocols(), serves);
    };
    const bool refused = !webhooks_refusal.empty() && IsOurs(pod, config_);
    if (std::ranges::none_of(pod.containers, wants) && !refused) {
      for (PlannedPod& planned : pods) {
        planned.wants_cards = false;
        planned.node = pod.constraints.node_name;
      }
      return GiveReason(pods, "no GPU requested");
    }
    if (!IsOurs(pod, config_)) {
      const std::string& name = pod.scheduler_name;
      return GiveReason(pods, "left to scheduler " + (name.empty() ? "default-scheduler" : name));
    }
    try {
      const vendors::Protocol* other = others_.Of(pod, config_.vendor);
      if (other == nullptr && refused) return GiveReason(pods, "refused: " + webhooks_refusal);
      Fit(pods,
          other != nullptr ? other->ReadPod(pod, config_).request : ReadRequest(pod, config_));
    } catch (const placement::Refusal& refusal) {
      GiveReason(pods, std::string("refused: ") + refusal.what());
    }
  }

 private:
  void Fit(Replicas pods, placement::Request request) {
    const placement::NodeConstraints& constraints = pods.front().pod->constraints;
    const std::string& named = constraints.node_name;
    if (nodes_.empty()) return GiveReason(pods, "the files have no Node");
    if (!named.empty() && !nodes_.contains(named)) {
      return GiveReason(pods, "spec.nodeName: the files have no Node " + named);
    }
    placement::Cluster& cluster = clusters_[request.vendor];
    std::vector<std::string> open;
    NodesByReason refusals;
    for (const auto& [name, node] : nodes_) {
      if (!named.empty() && name != named) continue;
      if (const char* obstacle = Obstacle(constraints, node.traits)) {
        refusals[obstacle].push_back(name);
      } else {
        open.push_back(name);
      }
    }
    for (; !pods.empty(); pods = pods.subspan(1)) {
      request.uid = pods.front().Id();
      const std::string* node = cluster.Choose(request, open);
      if (node == nullptr || !cluster.Commit(request, *node).fits()) break;
      pods.front().node = *node;
    }
    if (pods.empty()) return;
    // Nothing changes between the remaining replicas, so they fail alike.
    const std::vector<placement::Verdict> verdicts = cluster.Filter(request, open);
    for (size_t node = 0; node < open.size(); ++node) {
      refusals[ToString(verdicts[node])].push_back(open[node]);
    }
    GiveReason(pods, Summary(refusals));
  }

  const std::map<std::string, kube::Node>& nodes_;
  const vendors::Catalog& others_;
  const placement::Config& config_;
  std::map<std::string, placement::Cluster>& clusters_;
};

}  // namespace

std::vector<const placement::Booking*> Plan::BookingsOf(const PlannedPod& pod) const {
  std::vector<const placement::Booking*> bookings;
  for (const auto& [word, cluster] : clusters) {
    if (const placement::Booking* booking = cluster.FindBooking(pod.Id()))
      bookings.push_back(booking);
  }
  return bookings;
}

Plan MakePlan(const Manifests& manifests, const placement::Config& config) {
  const std::vector<PodGroup> groups = manifests.Pods();
  Plan plan;
  for (const PodGroup& group : groups) {
    for (const std::string& name : group.names) plan.pods.push_back({group.pod, name});
  }
  Planner planner(manifests, config, plan);
  std::vector<std::pair<Replicas, const PodGroup*>> waiting;
  Replicas rest = plan.pods;
  for (const PodGroup& group : groups) {
    const Replicas pods = rest.first(group.names.size());
    rest = rest.subspan(pods.size());
    if (!pods.empty() && !planner.Adopt(pods.front())) waiting.emplace_back(pods, &group);
  }
  for (const bool named : {true, false}) {
    for (const auto& [pods, group] : waiting) {
      if (pods.front().pod->constraints.node_name.empty() != named)
        planner.Place(pods, group->refusal);
    }
  }
  return plan;
}

}  // namespace aliquot::cli::plan
