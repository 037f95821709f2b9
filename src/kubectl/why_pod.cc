#include "kube/resize.h"
#include "kubectl/printing.h"
#include "kubectl/why.h"
#include "scheduler/admission/guard.h"

namespace aliquot::kubectl {
namespace {

using kube::Field;

void Conclude(Explanation& why, const char* state, std::string summary) {
  why.state = state;
  why.summary = std::move(summary);
}

// ": REASON: MESSAGE", as far as there are any.
std::string Cause(const Field& status) {
  std::string text;
  for (const char* key : {"reason", "message"}) {
    if (!status[key].Text().empty()) text += ": " + status[key].Text();
  }
  return text;
}

// Of the first container that waits for more than the ones before it.
std::string WhyNotStarted(const Field& status) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Field& container : status[list].Items()) {
      const Field waiting = container["state"]["waiting"];
      if (!waiting.present() || waiting["reason"].Text() == "PodInitializing") continue;
      return "; container " + container["name"].Text() + " waits" + Cause(waiting);
    }
  }
  return "";
}

std::string TargetOf(const kube::ResizeStatus& status) {
  std::vector<std::string> sizes;
  for (const auto& [uuid, amounts] : status.target) {
    const std::string size = std::to_string(amounts.memory_mib) + " MiB and " +
                             std::to_string(amounts.compute) + "% compute";
    if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
  }
  return Join(sizes, " or ");
}

// Throws kube::BadInput.
std::optional<Explanation::Resize> ExplainResize(const placement::Pod& pod) {
  using State = kube::ResizeStatus::State;
  const std::string_view request = placement::Lookup(pod.annotations, kube::kResizeKey);
  const std::string_view text = placement::Lookup(pod.annotations, kube::kResizeStatusKey);
  const auto status = text.empty() ? std::nullopt : std::optional(kube::DecodeResizeStatus(text));
  if (status && status->state == State::kBooked) {
    return {
        {"booked", status->container + " is booked to be resized to " + TargetOf(*status) +
                       ", and is charged the larger amounts until its node's agent has answered"}};
  }
  if (!request.empty() && (!status || status->id != kube::ResizeIdOf(request))) {
    return {{"asked", "a resize is asked for, and aliquot-scheduler has yet to answer"}};
  }
  if (!status) return std::nullopt;
  if (status->state == State::kRefused)
    return {{"refused", "its last resize was refused: " + status->reason}};
  return {{"done", status->container + " was resized, which its resources do not show"}};
}

void ExplainBound(const Field& status, bool wants_cards, Explanation& why) {
  const std::string& node = why.pod.constraints.node_name;
  const bool runs = status["phase"].Text() == "Running";
  Conclude(why, runs ? "running" : "placed",
           (runs ? "runs on " + node : "is placed on " + node + " and is not running yet") +
               WhyNotStarted(status));
  try {
    why.booking = kube::DecodeBooking(why.pod, why.vendor);
    if (why.booking) why.resize = ExplainResize(why.pod);
    if (!why.booking && wants_cards) {
      why.notes.emplace_back(
          "it has no booking: spec.nodeName or another scheduler put it there, and Aliquot's agent "
          "gives such a pod no card");
    }
  } catch (const kube::BadInput& bad) {
    why.notes.push_back(std::string("its booking cannot be read: ") + bad.what());
  }
}

void ExplainUnbound(const Field& object, const Installation& installation, Explanation& why) {
  const std::string& scheduler = why.pod.scheduler_name;
  const std::vector<std::string>& ours = installation.config().scheduler_names;
  if (std::ranges::find(ours, scheduler) == ours.end()) {
    if (scheduler == "default-scheduler") {
      why.notes.push_back(
          "the webhook did not claim it: it is older than Aliquot, opts out by a label, or lies "
          "outside Aliquot's nodes; create it again, or set schedulerName: " +
          ours.front());
    }
    return Conclude(why, "not-ours", "is left to the scheduler " + scheduler);
  }
  try {
    why.request = ReadRequest(why.pod, installation.config());
    admission::CheckConfinement(object, installation.options);
  } catch (const placement::Refusal& refusal) {
    Conclude(why, "refused", std::string("will never be placed as it is: ") + refusal.what());
  }
}

}  // namespace

Explanation ExplainPod(const Field& object, const Installation& installation) {
  Explanation why{kube::DecodePod(object), installation.config().vendor};
  why.notes = installation.notes;
  const Field status = object["status"];
  const bool wants_cards = std::ranges::any_of(
      why.pod.containers, [&](const auto& container) { return WantsCards(container, why.vendor); });
  std::vector<std::string> gates;
  for (const Field& gate : object["spec"]["schedulingGates"].Items()) {
    gates.push_back(gate["name"].Text());
  }
  for (const Field& condition : status["conditions"].Items()) {
    if (condition["type"].Text() == "PodScheduled" && gates.empty()) {
      why.scheduler_message = condition["message"].Text();
    }
  }

  if (why.pod.ended) {
    Conclude(why, "ended",
             "has ended and holds no card: " + status["phase"].Text() + Cause(status));
  } else if (object["metadata"]["deletionTimestamp"].present()) {
    if (!why.pod.constraints.node_name.empty()) ExplainBound(status, wants_cards, why);
    Conclude(why, "terminating", "is being deleted, and keeps what it holds until it is gone");
  } else if (!why.pod.constraints.node_name.empty()) {
    ExplainBound(status, wants_cards, why);
  } else if (!gates.empty()) {
    Conclude(why, "gated", "is held back by the scheduling gates " + Join(gates, ", "));
  } else if (!wants_cards) {
    Conclude(why, "no-gpu", "waits, but asks for no GPU");
  } else {
    ExplainUnbound(object, installation, why);
  }
  return why;
}

}  // namespace aliquot::kubectl
