#include "scheduler/preemptor.h"

#include "kube/reservation.h"
#include "scheduler/log.h"
#include "scheduler/pause.h"
#include "scheduler/pod_annotations.h"

namespace aliquot::scheduler {
namespace {

namespace api = kube::api;

using kube::Field;
using kube::Value;
using namespace std::chrono_literals;

constexpr api::Resource kDisruptionBudgets{"policy/v1", "poddisruptionbudgets"};

// Nothing that kube-scheduler watches says when a budget opens.
constexpr auto kRetryTime = 10s;

// How many nodes are compared once one has victims, and how many sets the API server may refuse.
constexpr size_t kMostNodesCompared = 100;
constexpr int kMostRehearsals = 8;

bool IsLiving(const Field& object, const PodId& pod) {
  const Field metadata = object["metadata"];
  return metadata["uid"].Text() == pod.uid && !metadata["deletionTimestamp"].present();
}

// Those who read a pod's events may have no right to know the names in other namespaces.
std::string NameFor(const PodId& reader, const PodId& pod) {
  return "pod " + (pod.name_space == reader.name_space ? pod.name : pod.uid);
}

}  // namespace

Preemptor::Preemptor(State& state, api::Client& client, const Leadership& leadership,
                     Scribe& scribe)
    : state_(state),
      client_(client),
      leadership_(leadership),
      scribe_(scribe),
      thread_([this](const std::stop_token& stop) { KeepPreempting(stop); }) {}

void Preemptor::KeepPreempting(const std::stop_token& stop) {
  call_ = {.timeout = 5s, .stop = stop};
  while (Pause(stop, 50ms)) {
    while (!stop.stop_requested() && leadership_.leading()) {
      RetryThoseDue();
      std::unique_lock lock(state_.mutex);
      const std::optional<Books::Suit> suit = state_.books.TakeSuit(Now());
      lock.unlock();
      if (!suit) break;
      Hear(*suit);
    }
  }
}

void Preemptor::Hear(const Books::Suit& suit) {
  const PodId& pod = suit.pod->id;
  try {
    if (!Preempt(suit) && suit.reserved) SendBack(pod);
  } catch (const std::runtime_error& error) {
    if (call_.stop.stop_requested()) return;
    Log("cannot preempt for " + pod.path() + ": " + error.what());
    retries_[pod.uid] = {pod, Now() + kRetryTime};
  }
}

// Whether room has been reserved for the pod.
bool Preemptor::Preempt(const Books::Suit& suit) {
  const PodId& pod = suit.pod->id;
  // Most pods that get here have no victims at all, and cost the API server nothing.
  if (!Choose(suit, {}, /*enough=*/1)) return false;
  std::optional<Protections> protections = ReadProtections(pod);
  if (!protections) return false;
  std::string why =
      "the pods whose room would do are covered by a disruption budget, or this pod's affinity "
      "needs them";
  for (int round = 0; round < kMostRehearsals; ++round) {
    std::optional<Plan> plan = Choose(suit, *protections, kMostNodesCompared);
    if (!plan) break;
    if (std::string refusal = Rehearse(*plan, *protections); !refusal.empty()) {
      why = std::move(refusal);
    } else if (Reserve(suit, *plan)) {
      EvictAll(*suit.pod, *plan);
      return true;
    } else {
      retries_[pod.uid] = {pod, Now()};
      return false;
    }
  }
  Block(pod, why);
  return false;
}

std::optional<Preemptor::Plan> Preemptor::Choose(const Books::Suit& suit,
                                                 const Protections& protections, size_t enough) {
  const Applicant& pod = *suit.pod;
  std::unique_lock lock(state_.mutex);
  placement::VictimFinder finder(pod.request, pod.priority, state_.books.QuotaFor(pod),
                                 protections.Allowed());
  lock.unlock();
  std::optional<Plan> best;
  size_t compared = 0;
  for (const std::string& node : suit.nodes) {
    // Node by node, since kube-scheduler must not wait for the search.
    lock.lock();
    Scene scene = state_.books.SceneFor(pod, node, Now());
    lock.unlock();
    protections.ApplyTo(scene);
    if (auto found = finder.Improve(scene.node, scene.occupants))
      best = PlanOf(scene, std::move(*found));
    if (!best) continue;
    if (best->victims.empty()) break;
    // Nodes where pods are ending come out of turn, and must not crowd out the lowest priorities.
    if (std::ranges::none_of(scene.residents, &Resident::leaving) && ++compared == enough) break;
  }
  return best;
}

Preemptor::Plan Preemptor::PlanOf(const Scene& scene, placement::Clearance clearance) {
  Plan plan{scene.name, {}, std::move(clearance.containers)};
  for (const size_t victim : clearance.victims) plan.victims.push_back(scene.residents[victim].id);
  return plan;
}

// None if the pod no longer waits.
std::optional<Protections> Preemptor::ReadProtections(const PodId& pod) {
  const std::optional<Value> found = client_.Find(PathOf(pod), call_);
  if (!found) return std::nullopt;
  const Field object(*found);
  if (!IsLiving(object, pod) || !object["spec"]["nodeName"].Text().empty()) return std::nullopt;
  Protections protections{.neighbours = kube::DecodeRequiredNeighbours(object)};
  const auto add = [&](const Value& budget) {
    protections.budgets.push_back(kube::DecodeDisruptionBudget(Field(budget)));
  };
  client_.List(api::Path(kDisruptionBudgets), {}, add, call_);
  return protections;
}

// Why the API server would not evict them all, or empty. Those that it refuses become protected.
std::string Preemptor::Rehearse(const Plan& plan, Protections& protections) {
  std::string refusal;
  for (const PodId& victim : plan.victims) {
    try {
      Evict(plan, victim, /*dry_run=*/true);
    } catch (const api::Error& error) {
      if (error.status() == 0) throw;
      Log(error.what());
      protections.refused.insert(victim.uid);
      refusal = "the API server refuses to evict the pods whose room would do, with status " +
                std::to_string(error.status());
    }
  }
  return refusal;
}

// The node may have changed since the search. The plan loses the victims that it no longer needs.
bool Preemptor::Reserve(const Books::Suit& suit, Plan& plan) {
  const Applicant& pod = *suit.pod;
  Books& books = state_.books;
  std::unique_lock lock(state_.mutex);
  Scene scene = books.SceneFor(pod, plan.node, Now());
  Protections others;
  for (const Resident& resident : scene.residents) others.refused.insert(resident.id.uid);
  for (const PodId& victim : plan.victims) others.refused.erase(victim.uid);
  others.ApplyTo(scene);
  auto found = placement::VictimFinder(pod.request, pod.priority, books.QuotaFor(pod))
                   .Improve(scene.node, scene.occupants);
  if (!found) return false;
  plan = PlanOf(scene, std::move(*found));

  const std::string text = kube::EncodeReservation({plan.node, plan.containers}, UniqueStamp());
  placement::Booking booking = pod.request.BookingOn(plan.node);
  booking.containers = plan.containers;
  if (!books.Reserve(suit.pod, {text, std::move(booking)}, Now())) return false;
  lock.unlock();
  try {
    AnnotatePod(client_, pod.id, {{kube::kReservationKey, Value::String(text)}}, call_);
  } catch (const api::Error&) {
    lock.lock();
    books.Dismiss(pod.id.uid);
    throw;
  }
  return true;
}

// If this stops half way, the reservation's next review finds what is still in the way.
void Preemptor::EvictAll(const Applicant& pod, const Plan& plan) {
  if (!plan.victims.empty()) state_.counters.CountPreemption(/*blocked=*/false);
  const std::string names = placement::Join(
      plan.victims, ", ", [&](const PodId& victim) { return NameFor(pod.id, victim); });
  scribe_.Tell(pod.id, "Preempting",
               "room is held on " + plan.node +
                   (names.empty() ? ", where pods are ending" : " by evicting " + names));
  for (const PodId& victim : plan.victims) {
    if (!leadership_.leading()) return;
    if (!Evict(plan, victim, /*dry_run=*/false)) continue;
    state_.counters.CountVictim();
    scribe_.Warn(victim, "Preempted",
                 "evicted to make room on the cards of " + plan.node + " for " +
                     NameFor(victim, pod.id) + ", which has priority " +
                     std::to_string(pod.priority));
  }
}

bool Preemptor::IsStaying(const PodId& pod) {
  const std::optional<Value> found = client_.Find(PathOf(pod), call_);
  return found && IsLiving(Field(*found), pod);
}

// False if the pod has gone, or is going, by itself.
bool Preemptor::Evict(const Plan& plan, const PodId& victim, bool dry_run) {
  const Value preconditions = Value::Map({{"uid", Value::String(victim.uid)}});
  const Value eviction =
      Value::Map({{"apiVersion", Value::String("policy/v1")},
                  {"kind", Value::String("Eviction")},
                  {"metadata", Value::Map({{"name", Value::String(victim.name)}})},
                  {"deleteOptions", Value::Map({{"preconditions", preconditions}})}});
  const api::Path path = (PathOf(victim) / "eviction").With("dryRun", dry_run ? "All" : "");
  api::Call once = call_;
  once.attempts = 1;  // A budget refuses with 429, which the client would wait out.
  // The API server takes 10 s to refuse the precondition if a pending pod has the name now.
  bool staying = !dry_run || IsStaying(victim);
  try {
    if (staying) client_.Create(path, eviction, once);
  } catch (const api::Error& error) {
    if ((!error.not_found() && !error.conflict()) || IsStaying(victim)) throw;
    staying = false;
  }
  if (dry_run && staying) return true;
  const std::lock_guard lock(state_.mutex);
  state_.books.NoteEvicted(plan.node, victim.uid);
  return staying;
}

void Preemptor::Block(const PodId& pod, const std::string& why) {
  state_.counters.CountPreemption(/*blocked=*/true);
  scribe_.Warn(pod, "PreemptionBlocked", why);
  retries_[pod.uid] = {pod, Now() + kRetryTime};
}

// Ends any reservation, and makes kube-scheduler offer the pod's nodes again.
void Preemptor::SendBack(const PodId& pod) {
  {
    const std::lock_guard lock(state_.mutex);
    state_.books.Dismiss(pod.uid);
  }
  try {
    AnnotatePod(client_, pod, {{kube::kReservationKey, Value()}, WakeUp()}, call_);
  } catch (const api::Error& error) {
    if (error.not_found() || error.conflict() || call_.stop.stop_requested()) return;
    Log(std::string("cannot wake a pod: ") + error.what());
    retries_[pod.uid] = {pod, Now() + kRetryTime};
  }
}

void Preemptor::RetryThoseDue() {
  std::vector<PodId> due;
  const Time now = Now();
  for (const auto& [uid, retry] : retries_) {
    if (retry.due <= now) due.push_back(retry.pod);
  }
  for (const PodId& pod : due) {
    retries_.erase(pod.uid);
    std::unique_lock lock(state_.mutex);
    if (!state_.books.waiting().contains(pod.uid) || state_.books.IsReserved(pod.uid)) continue;
    lock.unlock();
    SendBack(pod);
  }
}

}  // namespace aliquot::scheduler
