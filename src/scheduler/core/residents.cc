#include "scheduler/core/residents.h"

namespace aliquot::scheduler {
namespace {

using Standing = placement::Occupant::Standing;

constexpr char kBetweenTexts = '\n';

placement::StringMap LabelsOf(const Tenure& tenure) {
  placement::StringMap labels;
  for (const std::string& pair : placement::CommaList(tenure.labels)) {
    const std::vector<std::string_view> sides = placement::Split(pair, '=');
    labels[std::string(sides.front())] = sides.back();
  }
  return labels;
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

Resident Residents::Packed::Unpack() const {
  const std::vector<std::string_view> parts = placement::Split(texts, kBetweenTexts);
  const auto part = [&](size_t position) { return std::string(parts[position]); };
  return {{.name_space = part(1), .name = part(2), .uid = part(0)},
          priority,
          {part(3), part(4), grace_seconds, started, ready},
          leaving};
}

Residents::Packed* Residents::Find(const std::string& node, const std::string& uid) {
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) return nullptr;
  for (Packed& each : found->second) {
    if (each.texts.starts_with(uid) && each.texts[uid.size()] == kBetweenTexts) return &each;
  }
  return nullptr;
}

void Residents::See(const PodView& pod) {
  if (!pod.tenure) return;
  Packed* resident = Find(pod.node, pod.id.uid);
  if (resident == nullptr) {
    std::vector<Packed>& residents = nodes_[pod.node];
    constexpr size_t kGrowth = 4;  // Doubling would leave a third of them empty.
    if (residents.size() == residents.capacity()) residents.reserve(residents.size() + kGrowth);
    resident = &residents.emplace_back(Packed{"", static_cast<int32_t>(pod.priority)});
    ++priorities_[resident->priority];
  }
  const Tenure& tenure = *pod.tenure;
  resident->texts = pod.id.uid;
  for (const std::string* text :
       {&pod.id.name_space, &pod.id.name, &tenure.created, &tenure.labels}) {
    resident->texts.append(1, kBetweenTexts).append(*text);
  }
  resident->texts.shrink_to_fit();
  resident->grace_seconds = tenure.grace_seconds;
  resident->started = tenure.started;
  resident->ready = tenure.ready;
  resident->leaving = resident->leaving || pod.health.state == PodHealth::State::kTerminating;
}

void Residents::Forget(const std::string& node, const std::string& uid) {
  const Packed* resident = Find(node, uid);
  if (resident == nullptr) return;
  leaving_since_.erase(uid);
  if (--priorities_.at(resident->priority) == 0) priorities_.erase(resident->priority);
  std::vector<Packed>& residents = nodes_.at(node);
  residents.erase(residents.begin() + (resident - residents.data()));
  if (residents.empty()) nodes_.erase(node);
}

void Residents::NoteEvicted(const std::string& node, const std::string& uid) {
  if (Packed* resident = Find(node, uid)) resident->leaving = true;
}

int64_t Residents::Lowest(const std::string& node) const {
  int64_t lowest = INT64_MAX;
  if (const auto found = nodes_.find(node); found != nodes_.end()) {
    for (const Packed& each : found->second) lowest = std::min<int64_t>(lowest, each.priority);
  }
  return lowest;
}

bool Residents::HasLeaving(const std::string& node) const {
  const auto found = nodes_.find(node);
  return found != nodes_.end() && std::ranges::any_of(found->second, &Packed::leaving);
}

Standing Residents::StandingOf(const Resident& resident, Time now) {
  if (!resident.leaving) return Standing::kEvictable;
  const Time since = leaving_since_.try_emplace(resident.id.uid, now).first->second;
  const auto patience = std::chrono::seconds(resident.tenure.grace_seconds) + kOverstayTime;
  return now - since < patience ? Standing::kLeaving : Standing::kSpared;
}

Scene Residents::SceneOf(const std::string& node, int64_t priority,
                         const placement::Cluster& cluster, Time now) {
  const placement::NodeState* state = cluster.FindNode(node);
  Scene scene{node, state != nullptr ? *state : placement::NodeState()};
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) return scene;
  for (const Packed& each : found->second) {
    if (each.leaving || each.priority < priority) scene.residents.push_back(each.Unpack());
  }
  std::ranges::sort(scene.residents, {}, [](const Resident& each) {
    return std::tie(each.tenure.created, each.id.name, each.id.uid);
  });
  for (const Resident& resident : scene.residents) {
    scene.occupants.push_back({placement::Footprint(*cluster.FindBooking(resident.id.uid)),
                               resident.priority, StandingOf(resident, now)});
  }
  return scene;
}

}  // namespace aliquot::scheduler
