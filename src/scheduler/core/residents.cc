#include "scheduler/core/residents.h"

namespace aliquot::scheduler {
namespace {

using Standing = placement::Occupant::Standing;

placement::StringMap LabelsOf(const Tenure& tenure) {
  placement::StringMap labels;
  for (const std::string& pair : placement::CommaList(tenure.labels)) {
    const std::vector<std::string_view> sides = placement::Split(pair, '=');
    labels[std::string(sides.front())] = sides.back();
  }
  return labels;
}

Standing StandingOf(Resident& resident, Time now) {
  if (!resident.leaving) return Standing::kEvictable;
  const Time since = resident.leaving_since.emplace(resident.leaving_since.value_or(now));
  const auto patience = std::chrono::seconds(resident.tenure.grace_seconds) + kOverstayTime;
  return now - since < patience ? Standing::kLeaving : Standing::kSpared;
}

}  // namespace

std::vector<int64_t> Protections::Allowed() const {
  std::vector<int64_t> allowed;
  allowed.reserve(budgets.size());
  for (const kube::DisruptionBudget& budget : budgets) allowed.push_back(budget.allowed);
  return allowed;
}

void Protections::ApplyTo(Scene& scene) const {
  for (size_t each = 0; each < scene.residents.size(); ++each) {
    const Resident& resident = scene.residents[each];
    placement::Occupant& occupant = scene.occupants[each];
    if (occupant.standing != Standing::kEvictable) continue;
    const placement::StringMap labels = LabelsOf(resident.tenure);
    const auto selects = [&](const placement::LabelSelector& one) { return one.Selects(labels); };
    size_t covering = 0;
    for (size_t position = 0; resident.tenure.started && position < budgets.size(); ++position) {
      const kube::DisruptionBudget& budget = budgets[position];
      if (budget.name_space != resident.id.name_space) continue;
      if (!budget.selector || !selects(*budget.selector)) continue;
      ++covering;
      if (resident.tenure.ready || budget.covers_unready) occupant.budget = position;
    }
    // The Eviction API refuses a pod that has several budgets.
    if (covering > 1 || refused.contains(resident.id.uid) ||
        std::ranges::any_of(neighbours, selects)) {
      occupant.standing = Standing::kSpared;
    }
  }
}

Resident* Residents::Find(const std::string& node, const std::string& uid) {
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) return nullptr;
  for (Resident& resident : found->second) {
    if (resident.id.uid == uid) return &resident;
  }
  return nullptr;
}

void Residents::See(const PodView& pod) {
  if (!pod.tenure) return;
  Resident* resident = Find(pod.node, pod.id.uid);
  if (resident == nullptr) {
    resident = &nodes_[pod.node].emplace_back(Resident{pod.id, pod.priority, {}});
    ++priorities_[pod.priority];
  }
  resident->tenure = *pod.tenure;
  resident->leaving = resident->leaving || pod.health.state == PodHealth::State::kTerminating;
}

void Residents::Forget(const std::string& node, const std::string& uid) {
  const Resident* resident = Find(node, uid);
  if (resident == nullptr) return;
  if (--priorities_.at(resident->priority) == 0) priorities_.erase(resident->priority);
  std::vector<Resident>& residents = nodes_.at(node);
  residents.erase(residents.begin() + (resident - residents.data()));
  if (residents.empty()) nodes_.erase(node);
}

void Residents::NoteEvicted(const std::string& node, const std::string& uid) {
  if (Resident* resident = Find(node, uid)) resident->leaving = true;
}

int64_t Residents::Lowest(const std::string& node) const {
  int64_t lowest = INT64_MAX;
  if (const auto found = nodes_.find(node); found != nodes_.end()) {
    for (const Resident& resident : found->second) lowest = std::min(lowest, resident.priority);
  }
  return lowest;
}

bool Residents::HasLeaving(const std::string& node) const {
  const auto found = nodes_.find(node);
  return found != nodes_.end() && std::ranges::any_of(found->second, &Resident::leaving);
}

Scene Residents::SceneOf(const std::string& node, int64_t priority,
                         const placement::Cluster& cluster, Time now) {
  const placement::NodeState* state = cluster.FindNode(node);
  Scene scene{node, state != nullptr ? *state : placement::NodeState()};
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) return scene;
  std::ranges::sort(found->second, {}, [](const Resident& each) {
    return std::tie(each.tenure.created, each.id.name, each.id.uid);
  });
  for (Resident& resident : found->second) {
    if (!resident.leaving && resident.priority >= priority) continue;
    scene.occupants.push_back({placement::Footprint(*cluster.FindBooking(resident.id.uid)),
                               resident.priority, StandingOf(resident, now)});
    scene.residents.push_back(resident);
  }
  return scene;
}

}  // namespace aliquot::scheduler
