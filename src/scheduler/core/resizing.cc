#include "scheduler/core/resizing.h"

#include "placement/growth.h"

namespace aliquot::scheduler {
namespace {

using kube::AmountsByCard;
using kube::ResizeStatus;
using placement::Booking;
using placement::Quoted;

class Unresizable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void CheckResizable(const PodView& pod, const Roster::Entry* node) {
  if (pod.node.empty()) throw Unresizable("the pod has no node yet");
  if (pod.health.state == PodHealth::State::kTerminating)
    throw Unresizable("the pod is terminating");
  if (!pod.problem.empty()) throw Unresizable(pod.problem);
  if (!pod.booking) throw Unresizable("the pod has no card from Aliquot's device plugin");
  if (node == nullptr || !node->view.agent) {
    throw Unresizable("node " + pod.node + " has no agent of Aliquot's");
  }
}

size_t FindContainer(const PodView& pod, const Booking& booking, const std::string& name) {
  std::vector<size_t> found;
  std::vector<std::string> with_cards;
  for (size_t each = 0; each < booking.containers.size(); ++each) {
    const placement::ContainerSlices& container = booking.containers[each];
    const bool named = pod.container_names[each] == name;
    if (container.slices.empty()) continue;
    if (container.role == placement::Role::kInit) {
      if (named) throw Unresizable("init container " + name + " cannot be resized");
      continue;
    }
    with_cards.push_back(pod.container_names[each]);
    if (named || name.empty()) found.push_back(each);
  }
  if (found.size() == 1) return found.front();
  if (with_cards.empty()) throw Unresizable("only the pod's init containers have cards");
  const std::string names = placement::Join(with_cards, ", ");
  throw Unresizable(name.empty()
                        ? "name one of the containers that have cards: " + names
                        : "no container " + Quoted(name) + " has cards; these do: " + names);
}

Booking With(Booking booking, size_t container, const AmountsByCard& amounts) {
  for (placement::Slice& slice : booking.containers[container].slices) {
    const auto found = amounts.find(slice.uuid);
    if (found == amounts.end()) continue;
    slice.memory = found->second.memory_mib;
    slice.cores = found->second.compute;
  }
  return booking;
}

// What the pod is charged until the agent has answered.
Booking Raised(Booking booking, size_t container, const kube::ResizeRequest& request) {
  for (placement::Slice& slice : booking.containers[container].slices) {
    slice.memory = std::max(slice.memory, request.memory_mib.value_or(0));
    slice.cores = std::max(slice.cores, request.compute.value_or(0));
  }
  return booking;
}

// The greatest amount up to `asked` for which `fits` holds, as it does for 0.
template <typename Fits>
int64_t MostThatFits(int64_t asked, const Fits& fits) {
  int64_t good = 0;
  for (int64_t bad = asked + 1; bad - good > 1;) {
    const int64_t middle = good + (bad - good) / 2;
    (fits(middle) ? good : bad) = middle;
  }
  return good;
}

void CheckRoom(const Booking& booking, size_t container, const kube::ResizeRequest& request,
               const placement::Cluster& cluster, placement::SwapFactor factor) {
  const auto test = [&](const kube::ResizeRequest& tried) {
    return TestGrowth(cluster, Raised(booking, container, tried), factor);
  };
  const std::optional<placement::Shortage> shortage = test(request);
  if (!shortage) return;
  std::string why = shortage->uuid.empty() ? "a quota of the namespace is short"
                                           : "card " + shortage->uuid + " has no room for it";
  why.append(" (").append(ToString(shortage->reason)).append("); it can have at most ");
  if (const int64_t asked = request.memory_mib.value_or(0); test({.memory_mib = asked})) {
    const auto fits = [&](int64_t amount) { return !test({.memory_mib = amount}); };
    throw Unresizable(why + std::to_string(MostThatFits(asked, fits)) + " MiB");
  }
  const auto fits = [&](int64_t amount) { return !test({.compute = amount}); };
  throw Unresizable(why + std::to_string(MostThatFits(request.compute.value_or(0), fits)) +
                    "% compute");
}

// Throws Unresizable or kube::BadInput, and leaves in `step` what it has found out until then.
void BookRequest(const PodView& pod, const placement::Cluster& cluster, const Roster& roster,
                 placement::SwapFactor factor, ResizeStep& step) {
  const kube::ResizeRequest request = kube::DecodeResizeRequest(pod.resize->request);
  CheckResizable(pod, roster.Find(pod.node));
  const Booking& booking = *cluster.FindBooking(pod.id.uid);
  const size_t container = FindContainer(pod, booking, request.container);
  ResizeStatus& status = step.status;
  status.container = pod.container_names[container];
  for (const placement::Slice& slice : booking.containers[container].slices) {
    if (slice.instance) throw Unresizable("a MIG instance cannot be resized");
    status.previous[slice.uuid] = {slice.memory, slice.cores};
    status.target[slice.uuid] = {request.memory_mib.value_or(slice.memory),
                                 request.compute.value_or(slice.cores)};
  }
  if (status.target == status.previous) {
    status.state = ResizeStatus::State::kDone;
    return;
  }
  CheckRoom(booking, container, request, cluster, factor);
  step.booking = Raised(booking, container, request);
}

const kube::ResizeAnswer* FindAnswer(const PodView& pod, const std::string& id,
                                     const Roster& roster) {
  const Roster::Entry* node = roster.Find(pod.node);
  if (node == nullptr) return nullptr;
  const auto found = node->view.resizes.find(pod.id.uid);
  return found != node->view.resizes.end() && found->second.id == id ? &found->second : nullptr;
}

ResizeStep Settle(const PodView& pod, ResizeStatus status, const kube::ResizeAnswer& answer) {
  status.state = answer.applied ? ResizeStatus::State::kDone : ResizeStatus::State::kRefused;
  status.reason = answer.reason;
  ResizeStep step{pod.id, pod.resize->version, status};
  const auto name = std::ranges::find(pod.container_names, status.container);
  if (pod.booking && name != pod.container_names.end()) {
    step.booking = With(*pod.booking, static_cast<size_t>(name - pod.container_names.begin()),
                        answer.applied ? status.target : status.previous);
  }
  return step;
}

}  // namespace

std::optional<ResizeStep> NextResizeStep(const PodView& pod, const placement::Cluster& cluster,
                                         const Roster& roster, placement::SwapFactor factor) {
  if (const auto& booked = pod.resize->booked) {
    const kube::ResizeAnswer* answer = FindAnswer(pod, booked->id, roster);
    if (answer == nullptr) return std::nullopt;
    return Settle(pod, *booked, *answer);
  }
  ResizeStep step{pod.id, pod.resize->version, {kube::ResizeIdOf(pod.resize->request)}};
  try {
    BookRequest(pod, cluster, roster, factor, step);
  } catch (const std::runtime_error& refusal) {
    step.status.state = ResizeStatus::State::kRefused;
    step.status.reason = refusal.what();
  }
  // The owner can make an id come again, and the answer to its last use must not settle this one.
  if (step.booking && FindAnswer(pod, step.status.id, roster) != nullptr) return std::nullopt;
  return step;
}

}  // namespace aliquot::scheduler
