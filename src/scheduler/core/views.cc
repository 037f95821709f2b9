#include "scheduler/core/views.h"

#include "kube/annotations.h"

namespace aliquot::scheduler {
namespace {

using kube::Field;

PodHealth ReadHealth(const Field& object) {
  PodHealth health{.ip = object["status"]["podIP"].Text()};
  for (const Field& container : object["status"]["containerStatuses"].Items()) {
    if (!container["state"]["running"].present()) health.state = PodHealth::State::kNotRunning;
  }
  if (object["metadata"]["deletionTimestamp"].present()) {
    health.state = PodHealth::State::kTerminating;
  }
  return health;
}

std::string WhyTurnedAway(const Field& status) {
  for (const Field& condition : status["conditions"].Items()) {
    if (condition["type"].Text() != "PodScheduled" || condition["status"].Text() != "False")
      continue;
    if (condition["reason"].Text() != "SchedulingGated") return condition["message"].Text();
  }
  return "";
}

Applicant MakeApplicant(const Field& object, const placement::Pod& pod,
                        const placement::Config& config, const vendors::Protocol* other) {
  Applicant applicant{
      {pod.name_space, pod.name, pod.uid},
      other != nullptr ? other->ReadPod(pod, config).request : ReadRequest(pod, config),
      pod.constraints,
      object["spec"]["priority"].Integer(INT32_MIN, INT32_MAX)};
  if (other == nullptr) {
    applicant.may_preempt =
        config.preemption && object["spec"]["preemptionPolicy"].Text() != "Never";
    return applicant;
  }
  for (const placement::Container& each : pod.containers)
    applicant.container_names.push_back(each.name);
  return applicant;
}

void ReadBooking(placement::Pod pod, const placement::Vendor& vendor,
                 const vendors::Protocol* other, PodView& view) {
  if (view.node.empty()) {
    pod.constraints.node_name = placement::Lookup(pod.annotations, kube::kAssignedNodeKey);
  }
  try {
    view.booking = other != nullptr ? other->ReadBooking(pod) : kube::DecodeBooking(pod, vendor);
  } catch (const kube::BadInput& error) {
    view.problem = error.what();
  }
  for (const placement::Container& each : pod.containers) view.container_names.push_back(each.name);
  view.has_node_label = pod.labels.contains(kube::kAssignedNodeKey);
}

Tenure ReadTenure(const Field& object, const placement::Pod& pod) {
  const Field deletion = object["metadata"]["deletionGracePeriodSeconds"];
  const Field grace =
      deletion.present() ? deletion : object["spec"]["terminationGracePeriodSeconds"];
  Tenure tenure{
      object["metadata"]["creationTimestamp"].Text(), "",
      static_cast<int32_t>(std::clamp<int64_t>(grace.Integer(INT64_MIN, INT64_MAX), 0, INT32_MAX)),
      object["status"]["phase"].Text() != "Pending"};
  for (const auto& [key, value] : pod.labels)
    tenure.labels.append(key).append("=").append(value).append(",");
  tenure.ready = std::ranges::any_of(object["status"]["conditions"].Items(), [](const Field& each) {
    return each["type"].Text() == "Ready" && each["status"].Text() == "True";
  });
  return tenure;
}

// One that cannot be read keeps no room.
std::optional<ReservationView> ReadReservation(const placement::Pod& pod,
                                               const Applicant& applicant,
                                               const placement::Vendor& vendor) {
  const std::string_view text = placement::Lookup(pod.annotations, kube::kReservationKey);
  if (text.empty() || !applicant.may_preempt) return std::nullopt;
  try {
    kube::Reservation reservation = kube::DecodeReservation(text, pod, vendor);
    ReservationView view{std::string(text), applicant.request.BookingOn(reservation.node)};
    view.booking.containers = std::move(reservation.containers);
    return view;
  } catch (const kube::BadInput&) {
    return std::nullopt;
  }
}

std::shared_ptr<const OpenResize> ReadResize(const Field& metadata) {
  const Field request = metadata["annotations"][kube::kResizeKey];
  const Field told = metadata["annotations"][kube::kResizeStatusKey];
  std::optional<kube::ResizeStatus> status;
  try {
    if (told.present()) status = kube::DecodeResizeStatus(told.Text());
  } catch (const kube::BadInput&) {
    return nullptr;  // A later release wrote it, and may be in the middle of a resize.
  }
  if (!status || status->state != kube::ResizeStatus::State::kBooked) {
    if (!request.present() || (status && status->id == kube::ResizeIdOf(request.Text()))) {
      return nullptr;
    }
    status.reset();
  }
  return std::make_shared<const OpenResize>(
      OpenResize{metadata["resourceVersion"].Text(), std::move(status), request.Text()});
}

}  // namespace

NodeView ObserveNode(const Field& object, const placement::Vendor& vendor) {
  kube::Node node = kube::DecodeNode(object, vendor);
  NodeView view{std::move(node.traits), object["metadata"]["uid"].Text(),
                std::move(node.inventory)};
  view.problems = std::move(node.problems);
  if (view.inventory.cards.empty() && !view.problems.empty()) view.unreadable = view.problems[0];

  const Field count = object["status"]["allocatable"][vendor.count_resource];
  const Field annotations = object["metadata"]["annotations"];
  view.offered =
      (count.present() && count.Quantity().value > 0) || !annotations[kube::kRegisterKey].present();
  if (const Field agent = annotations[kube::kAgentKey]; agent.present()) {
    try {
      view.agent = kube::DecodeAgentState(agent.Text());
    } catch (const kube::BadInput& error) {
      view.unreadable = view.problems.emplace_back(error.what());
    }
  }
  try {
    view.resizes = kube::DecodeResizeAnswers(annotations[kube::kResizeAnswersKey].Text());
  } catch (const kube::BadInput& error) {
    view.problems.emplace_back(error.what());
  }
  return view;
}

NodeView OtherView(const NodeView& node, const vendors::Protocol& other,
                   vendors::Presence presence) {
  NodeView view{node.traits, node.uid, {std::move(presence.cards), {}}};
  // Not every plugin offers its count to the kubelet. Then the handshake shows that it lives.
  view.offered = presence.allocatable
                     ? *presence.allocatable > 0
                     : other.entry().handshake_key.empty() || !presence.handshake.empty();
  view.unreadable = std::move(presence.problem);
  if (!view.unreadable.empty()) view.problems = {view.unreadable};
  return view;
}

PodView ObservePod(const Field& object, const placement::Config& config,
                   const vendors::Protocol* other) {
  const Field metadata = object["metadata"];
  const std::string phase = object["status"]["phase"].Text();
  PodView view{{metadata["namespace"].Text(), metadata["name"].Text(), metadata["uid"].Text()},
               object["spec"]["nodeName"].Text(),
               phase == "Succeeded" || phase == "Failed",
               ReadHealth(object)};
  const char* key = other != nullptr ? other->entry().lists.allocated.c_str() : kube::kAllocatedKey;
  const bool annotated = metadata["annotations"][key].present();
  if (other == nullptr) view.resize = ReadResize(metadata);
  if (view.ended || (!view.node.empty() && !annotated)) return view;  // Most pods of most clusters.

  const placement::Pod pod = kube::DecodePod(object);
  if (annotated) ReadBooking(pod, config.vendor, other, view);
  view.priority = object["spec"]["priority"].Integer(INT32_MIN, INT32_MAX);
  if (!view.node.empty()) {
    if (view.booking && config.preemption && other == nullptr)
      view.tenure = ReadTenure(object, pod);
    return view;
  }

  view.wants_cards = std::ranges::any_of(pod.containers, [&](const auto& container) {
    return other != nullptr ? other->NamedBy(container) != nullptr
                            : WantsCards(container, config.vendor);
  });
  if (!view.wants_cards || !IsOurs(pod, config)) return view;
  view.turned_away = WhyTurnedAway(object["status"]);
  try {
    view.applicant = std::make_shared<const Applicant>(MakeApplicant(object, pod, config, other));
    view.reservation = ReadReservation(pod, *view.applicant, config.vendor);
  } catch (const placement::Refusal&) {
    view.applicant = nullptr;  // No room will help it, and filter tells it why.
  }
  return view;
}

Applicant ReadApplicant(const Field& pod, const placement::Config& config,
                        const vendors::Catalog& others) {
  const placement::Pod decoded = kube::DecodePod(pod);
  return MakeApplicant(pod, decoded, config, others.Of(decoded, config.vendor));
}

}  // namespace aliquot::scheduler
