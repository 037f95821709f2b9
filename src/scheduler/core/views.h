// What the scheduler reads of nodes and pods.
#pragma once

#include <chrono>

#include "kube/agent_state.h"
#include "kube/objects.h"
#include "kube/resize.h"
#include "placement/request.h"
#include "vendors/catalog.h"

namespace aliquot::scheduler {

using Time = std::chrono::steady_clock::time_point;

struct NodeView {
  placement::NodeTraits traits;
  std::string uid = {};
  placement::Inventory inventory = {};  // As registered.
  bool offered = true;                  // The kubelet counts its cards as allocatable.
  std::optional<kube::AgentState> agent = {};
  std::string unreadable = {};             // Why its cards or its agent's state are unknown.
  std::vector<std::string> problems = {};  // That, and what else is wrong with its annotations.
  kube::ResizeAnswers resizes = {};
};

struct PodId {
  std::string name_space;
  std::string name;
  std::string uid;

  std::string path() const { return name_space + "/" + name; }
  bool operator==(const PodId&) const = default;
};

// A pod that asks to be placed.
struct Applicant {
  PodId id;
  placement::Request request;
  placement::NodeConstraints constraints = {};
  int64_t priority = 0;                           // Kubernetes' own: higher goes first.
  std::vector<std::string> container_names = {};  // For another vendor's plugin.
  bool may_preempt = false;
};

// What matters of a pod that may be a node's agent.
struct PodHealth {
  enum class State : uint8_t { kAlive, kTerminating, kNotRunning };

  State state = State::kAlive;
  std::string ip = {};

  bool operator==(const PodHealth&) const = default;
};

// A resize that is asked for or in progress.
struct OpenResize {
  std::string version;                       // The pod's resourceVersion.
  std::optional<kube::ResizeStatus> booked;  // If there is one, the request waits for its end.
  std::string request;
};

// What decides whether a bound pod can be evicted.
struct Tenure {
  std::string created;  // As Kubernetes writes times, so later ones sort later.
  std::string labels;   // "key=value,key=value", which takes far less memory than a map.
  int32_t grace_seconds = 0;
  bool started = false;  // No longer Pending.
  bool ready = false;
};

// Room that is kept for a waiting pod.
struct ReservationView {
  std::string text;  // Of its annotation.
  placement::Booking booking;
};

struct PodView {
  PodId id;
  std::string node = {};  // Empty until it is bound.
  bool ended = false;
  PodHealth health = {};

  // Also of a pod that HAMi has booked and not yet bound.
  std::optional<placement::Booking> booking = {};
  std::vector<std::string> container_names = {};
  bool has_node_label = false;
  std::string problem = {};  // Why its booking cannot be read.
  std::shared_ptr<const OpenResize> resize = {};
  int64_t priority = 0;
  std::optional<Tenure> tenure = {};  // If it is bound, and preemption could evict it.

  // Of a pod that is not bound.
  bool wants_cards = false;
  std::string turned_away = {};  // What kube-scheduler said when it found no node, if it is ours.
  std::shared_ptr<const Applicant> applicant = {};  // If it is ours and its request is sound.
  std::optional<ReservationView> reservation = {};  // Only beside an applicant.
};

// A bad annotation is no error in these two. They throw kube::BadInput for an object that the API
// server would not have accepted.
NodeView ObserveNode(const kube::Field& object, const placement::Vendor& vendor);
PodView ObservePod(const kube::Field& object, const placement::Config& config,
                   const vendors::Protocol* other = nullptr);

// The node as far as another vendor's plugin serves it, which has found `presence` there.
NodeView OtherView(const NodeView& node, const vendors::Protocol& other,
                   vendors::Presence presence);

// Throws kube::BadInput or placement::Refusal.
Applicant ReadApplicant(const kube::Field& pod, const placement::Config& config,
                        const vendors::Catalog& others = {});

}  // namespace aliquot::scheduler
