#include "kube/objects.h"

#include "kube/annotations.h"

namespace aliquot::kube {
namespace {

using placement::Quoted;
using placement::Requirement;
using placement::Role;

Requirement DecodeRequirement(const Field& item, const char* key_name) {
  using Operator = Requirement::Operator;
  constexpr std::pair<std::string_view, Operator> kOperators[] = {
      {"In", Operator::kIn},          {"NotIn", Operator::kNotIn},
      {"Exists", Operator::kExists},  {"DoesNotExist", Operator::kDoesNotExist},
      {"Gt", Operator::kGreaterThan}, {"Lt", Operator::kLessThan}};
  const std::string text = item["operator"].RequiredName();
  for (const auto& [name, op] : kOperators) {
    if (text == name) return {item[key_name].RequiredName(), op, item["values"].Texts()};
  }
  item["operator"].Fail(Quoted(text) + " must be In, NotIn, Exists, DoesNotExist, Gt or Lt");
}

std::vector<Requirement> DecodeRequirements(const Field& list, const char* key_name = "key") {
  std::vector<Requirement> requirements;
  for (const Field& item : list.Items()) requirements.push_back(DecodeRequirement(item, key_name));
  return requirements;
}

std::optional<placement::LabelSelector> DecodeLabelSelector(const Field& field) {
  if (!field.present()) return std::nullopt;
  placement::LabelSelector selector{DecodeRequirements(field["matchExpressions"])};
  for (const auto& [key, value] : field["matchLabels"].TextMap()) {
    selector.requirements.push_back({key, Requirement::Operator::kIn, {value}});
  }
  return selector;
}

constexpr const char* kRequired = "requiredDuringSchedulingIgnoredDuringExecution";

placement::NodeConstraints DecodeConstraints(const Field& spec) {
  placement::NodeConstraints constraints;
  constraints.node_name = spec["nodeName"].Name();
  constraints.selector = spec["nodeSelector"].TextMap();
  for (const Field& term :
       spec["affinity"]["nodeAffinity"][kRequired]["nodeSelectorTerms"].Items()) {
    constraints.affinity.push_back(
        {DecodeRequirements(term["matchExpressions"]), DecodeRequirements(term["matchFields"])});
  }
  for (const Field& item : spec["tolerations"].Items()) {
    placement::Toleration toleration{item["key"].Text(), std::nullopt, item["effect"].Text()};
    if (item["operator"].Text() != "Exists") toleration.value = item["value"].Text();
    constraints.tolerations.push_back(std::move(toleration));
  }
  return constraints;
}

bool HasCrossNamespaceAffinity(const Field& affinity) {
  const auto crosses = [](const Field& term) {
    return !term["namespaces"].Items().empty() || term["namespaceSelector"].present();
  };
  for (const char* kind : {"podAffinity", "podAntiAffinity"}) {
    if (std::ranges::any_of(affinity[kind][kRequired].Items(), crosses)) return true;
    for (const Field& item :
         affinity[kind]["preferredDuringSchedulingIgnoredDuringExecution"].Items()) {
      if (crosses(item["podAffinityTerm"])) return true;
    }
  }
  return false;
}

// Asking for any processor time or memory ends best effort.
placement::StringMap DecodeAmounts(const Field& list, placement::PodTraits& traits) {
  placement::StringMap amounts;
  for (const auto& [name, amount] : list.Entries()) {
    if (amount.Quantity().value > 0 && (name == "cpu" || name == "memory"))
      traits.best_effort = false;
    amounts[name] = placement::Trim(amount.Text());
  }
  return amounts;
}

void AddContainer(const Field& item, Role role, placement::Pod& pod) {
  const Field resources = item["resources"];
  for (const auto& [key, field] : resources.Entries()) {
    if (key != "limits" && key != "requests" && key != "claims") {
      field.Fail("is not a field; amounts belong under limits or requests");
    }
  }
  for (const char* key : {"limits", "requests"}) {
    if (item[key].present()) item[key].Fail("belongs under resources");
  }
  pod.containers.push_back({item["name"].RequiredName(), role,
                            DecodeAmounts(resources["limits"], pod.traits),
                            DecodeAmounts(resources["requests"], pod.traits),
                            item["securityContext"]["privileged"].Boolean()});
}

bool IsInitDone(const placement::Pod& pod, const Field& status) {
  placement::StringMap exit_codes;
  for (const Field& item : status["initContainerStatuses"].Items()) {
    exit_codes[item["name"].Text()] = item["state"]["terminated"]["exitCode"].Text();
  }
  return std::ranges::all_of(pod.containers, [&](const placement::Container& container) {
    return container.role != Role::kInit || placement::Lookup(exit_codes, container.name) == "0";
  });
}

Requirement CheckedScope(Requirement scope, const Field& where) {
  for (const char* known :
       {"Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "PriorityClass",
        "CrossNamespacePodAffinity", "VolumeAttributesClass"}) {
    if (scope.key == known) return scope;
  }
  where.Fail(Quoted(scope.key) + " is not a scope");
}

std::optional<placement::Quantity> DecodeCap(const Field& hard, const std::string& resource) {
  const Field field = hard["limits." + resource];
  if (!field.present()) return std::nullopt;
  const placement::Quantity cap = field.Quantity();
  if (cap.value < 0) field.Fail("cannot be negative");
  return cap;
}

}  // namespace

Node DecodeNode(const Field& object, const placement::Vendor& vendor) {
  const Field metadata = object["metadata"];
  Node node;
  node.traits.name = metadata["name"].RequiredName();
  node.traits.labels = metadata["labels"].TextMap();
  node.traits.unschedulable = object["spec"]["unschedulable"].Boolean();
  for (const Field& taint : object["spec"]["taints"].Items()) {
    node.traits.taints.push_back(
        {taint["key"].Text(), taint["value"].Text(), taint["effect"].Text()});
  }

  const placement::StringMap annotations = metadata["annotations"].TextMap();
  const Field offered = object["status"]["allocatable"][vendor.count_resource];
  if (offered.present() && offered.Quantity().value == 0) return node;  // Its plugin is gone.
  try {
    node.inventory.cards = DecodeCards(placement::Lookup(annotations, kRegisterKey), vendor.word);
    node.inventory.links = DecodeLinks(placement::Lookup(annotations, kLinksKey));
  } catch (const BadInput& error) {
    node.problems.emplace_back(error.what());
  }
  const auto cordoned = placement::CommaList(placement::Lookup(annotations, kCordonKey));
  for (placement::Card& card : node.inventory.cards) {
    card.cordoned = std::ranges::find(cordoned, card.uuid) != cordoned.end();
  }
  return node;
}

placement::Pod DecodePod(const Field& object) {
  const Field metadata = object["metadata"];
  const Field spec = object["spec"];
  placement::Pod pod;
  pod.name_space = metadata["namespace"].Text();
  pod.name = metadata["name"].Text();
  pod.uid = metadata["uid"].Text();
  pod.labels = metadata["labels"].TextMap();
  pod.annotations = metadata["annotations"].TextMap();
  pod.scheduler_name = spec["schedulerName"].Name();
  pod.constraints = DecodeConstraints(spec);
  pod.traits.has_deadline = spec["activeDeadlineSeconds"].present();
  pod.traits.cross_namespace_affinity = HasCrossNamespaceAffinity(spec["affinity"]);
  pod.traits.priority_class = spec["priorityClassName"].Name();
  for (const char* key : {"limits", "requests"}) DecodeAmounts(spec["resources"][key], pod.traits);
  for (const Field& item : spec["initContainers"].Items()) {
    AddContainer(item, item["restartPolicy"].Text() == "Always" ? Role::kSidecar : Role::kInit,
                 pod);
  }
  const std::vector<Field> containers = spec["containers"].Items();
  if (containers.empty()) spec["containers"].Fail("pod has no containers");
  for (const Field& item : containers) AddContainer(item, Role::kRegular, pod);

  const std::string phase = object["status"]["phase"].Text();
  pod.ended = phase == "Succeeded" || phase == "Failed";
  pod.init_done = IsInitDone(pod, object["status"]);
  return pod;
}

std::optional<placement::Booking> DecodeBooking(const placement::Pod& pod,
                                                const placement::Vendor& vendor) {
  const std::string& node = pod.constraints.node_name;
  if (pod.ended || node.empty()) return std::nullopt;
  auto containers = DecodeSlices(placement::Lookup(pod.annotations, kAllocatedKey), pod, vendor);
  if (std::ranges::all_of(containers, [](const auto& each) { return each.slices.empty(); })) {
    return std::nullopt;
  }
  try {
    DecodeInstances(placement::Lookup(pod.annotations, kInstancesKey), containers);
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch)
    // The booking stands, and one that lies nowhere closes its MIG card.
  }
  placement::Booking booking{pod.uid, pod.name_space,        pod.traits,
                             node,    std::move(containers), pod.init_done};
  booking.swappable = placement::Lookup(pod.annotations, kBookedSwappableKey) == "true" &&
                      !pod.annotations.contains(kInstancesKey);
  return booking;
}

placement::Quota DecodeQuota(const Field& object, const placement::Vendor& vendor) {
  const Field spec = object["spec"];
  placement::Quota quota;
  quota.name_space = object["metadata"]["namespace"].Text();
  quota.name = object["metadata"]["name"].RequiredName();
  if (const auto cap = DecodeCap(spec["hard"], vendor.memory_resource)) {
    quota.hard.memory = ToMiB(*cap, vendor.memory_factor);
  }
  if (const auto cap = DecodeCap(spec["hard"], vendor.cores_resource))
    quota.hard.cores = cap->value;
  for (const Field& item : spec["scopes"].Items()) {
    quota.scopes.push_back(CheckedScope({item.Text(), Requirement::Operator::kExists, {}}, item));
  }
  for (const Field& item : spec["scopeSelector"]["matchExpressions"].Items()) {
    quota.scopes.push_back(CheckedScope(DecodeRequirement(item, "scopeName"), item));
  }
  return quota;
}

DisruptionBudget DecodeDisruptionBudget(const Field& object) {
  const Field status = object["status"];
  const auto number = [](const Field& field) { return field.Integer(INT64_MIN, INT64_MAX); };
  const bool current =
      number(status["observedGeneration"]) >= number(object["metadata"]["generation"]);
  const int64_t desired = number(status["desiredHealthy"]);
  const bool healthy = desired > 0 && number(status["currentHealthy"]) >= desired;
  return {object["metadata"]["namespace"].Text(), DecodeLabelSelector(object["spec"]["selector"]),
          current ? std::max<int64_t>(number(status["disruptionsAllowed"]), 0) : 0,
          !healthy && object["spec"]["unhealthyPodEvictionPolicy"].Text() != "AlwaysAllow"};
}

std::vector<placement::LabelSelector> DecodeRequiredNeighbours(const Field& object) {
  std::vector<placement::LabelSelector> selectors;
  for (const Field& term : object["spec"]["affinity"]["podAffinity"][kRequired].Items()) {
    if (auto selector = DecodeLabelSelector(term["labelSelector"]))
      selectors.push_back(std::move(*selector));
  }
  return selectors;
}

}  // namespace aliquot::kube
