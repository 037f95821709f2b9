#include "cli/plan/manifests.h"

#include <set>
#include <utility>

#include "cli/error.h"
#include "cli/plan/slips.h"
#include "kube/agent_state.h"
#include "kube/annotations.h"
#include "placement/spelling.h"
#include "scheduler/admission/guard.h"
#include "scheduler/admission/sense.h"

namespace aliquot::cli::plan {
namespace {

using kube::Field;

constexpr int64_t kMaxInt32 = std::numeric_limits<int32_t>::max();
constexpr const char* kReplaces = "replaces an earlier object of that name";

bool IsWorkload(std::string_view kind) {
  return kind == "Pod" || kind == "Deployment" || kind == "ReplicaSet" || kind == "StatefulSet" ||
         kind == "Job";
}

int64_t JobPods(const Field& job) {
  const Field spec = job["spec"];
  const int64_t parallelism = spec["parallelism"].Integer(0, kMaxInt32, 1);
  const int64_t succeeded = job["status"]["succeeded"].Integer(0, kMaxInt32);
  if (spec["suspend"].Boolean()) return 0;
  for (const Field& condition : job["status"]["conditions"].Items()) {
    const std::string type = condition["type"].Text();
    if ((type == "Complete" || type == "Failed") && condition["status"].Text() == "True") return 0;
  }
  if (!spec["completions"].present()) return succeeded > 0 ? 0 : parallelism;
  return std::clamp<int64_t>(spec["completions"].Integer(0, kMaxInt32) - succeeded, 0, parallelism);
}

// The ReplicaSet between a pod and its Deployment is seldom in the files, but its name tells.
std::pair<std::string, std::string> Owner(const Field& metadata) {
  for (const Field& owner : metadata["ownerReferences"].Items()) {
    const std::string kind = owner["kind"].Text();
    const std::string name = owner["name"].Text();
    const std::string hash = metadata["labels"]["pod-template-hash"].Text();
    if (kind == "ReplicaSet" && !hash.empty() && name.ends_with("-" + hash)) {
      return {"Deployment", name.substr(0, name.size() - hash.size() - 1)};
    }
    if (IsWorkload(kind)) return {kind, name};
  }
  return {};
}

std::vector<std::string> UnknownResources(const placement::Pod& pod,
                                          const placement::Vendor& vendor,
                                          const vendors::Catalog& others) {
  std::vector<std::string> warnings;
  for (const placement::Container& container : pod.containers) {
    placement::StringMap amounts = container.limits;
    amounts.insert(container.requests.begin(), container.requests.end());
    for (const std::string& known :
         {vendor.count_resource, vendor.memory_resource, vendor.percentage_resource,
          vendor.cores_resource, vendor.priority_resource}) {
      amounts.erase(known);
    }
    for (const auto& [name, amount] : amounts) {
      if (others.Owner(name) != nullptr) continue;
      const std::string lower = placement::Lowercase(name);
      const std::string meant = placement::ResourceMeantBy(name, vendor);
      if (!meant.empty() || lower.starts_with(vendor.annotation_prefix) ||
          lower.find("gpu") != std::string::npos) {
        warnings.push_back(name + " is not a resource that Aliquot places, and is left out" +
                           (meant.empty() ? "" : "; did you mean " + meant + "?"));
      }
    }
  }
  return warnings;
}

// Kubernetes does not copy a workload's own annotations to its pods.
void WarnOfStrayAnnotations(const Field& metadata, const placement::Pod& pod,
                            const placement::Vendor& vendor, std::vector<std::string>& warnings) {
  for (const std::string& key : placement::OwnersAnnotations(vendor)) {
    if (!metadata["annotations"][key].present() || pod.annotations.contains(key)) continue;
    warnings.push_back("the annotation " + key +
                       " has no effect here; move it to spec.template.metadata");
  }
}

// Why the webhook would refuse the Pod `object`, or empty.
std::string WebhooksRefusal(const Field& object, const admission::Options& options) {
  try {
    const admission::Subject subject(object);
    const placement::Request request = ReadRequest(subject.pod, options.placement);
    admission::CheckSense(subject.pod, request, options.placement.vendor);
    if (request.WantsCards()) CheckLimitsHold(subject, request, options);
    return "";
  } catch (const placement::Refusal& refusal) {
    return refusal.what();
  }
}

}  // namespace

void Manifests::Add(const Source& source) {
  for (const kube::Value& document : source.documents()) AddObject(source, Field(document), "");
}

void Manifests::AddObject(const Source& source, const Field& object,
                          const std::string& listed_kind) {
  std::string subject;
  try {
    if (object.is_list()) {
      for (const Field& item : object.Items()) AddObject(source, item.AsRoot(), listed_kind);
      return;
    }
    if (!object.is_map()) object.Fail("expected a Kubernetes object, with a kind and metadata");
    // The API server leaves the kind out of the items of a NodeList or PodList.
    const bool implied = !listed_kind.empty() && !object["kind"].present();
    const std::string kind = implied ? listed_kind : KindOf(object);
    if (kind.ends_with("List") && IsBuiltIn(object)) RefuseMistypedFields(kind, object);
    if (kind.ends_with("List") && (object["items"].is_list() || kind == "List")) {
      const Field items = object["items"];
      if (items.present()) AddObject(source, items, kind.substr(0, kind.size() - 4));
      return;
    }
    subject = kind + ": ";
    const std::string name = object["metadata"]["name"].Name();
    if (!name.empty()) subject = kind + " " + name + ": ";

    std::vector<std::string> warnings;
    const bool read =
        IsBuiltIn(object) && (kind == "Node" || kind == "ResourceQuota" || IsWorkload(kind));
    if (read) RefuseMistypedFields(kind, object);
    if (read && kind == "Node") {
      warnings = AddNode(object);
    } else if (read && kind == "ResourceQuota") {
      warnings = AddQuota(object);
    } else if (read) {
      warnings = AddWorkload(kind, object, source.At(object.line(), subject));
    } else if (const Field spec = object["spec"]; spec.is_map()) {
      for (const char* key : {"template", "jobTemplate", "containers", "tasks"}) {
        if (spec[key].present()) warnings = {"the pods of this kind are not planned"};
      }
    }
    for (const std::string& warning : warnings) Say(source.At(object.line(), subject + warning));
  } catch (const kube::BadInput& error) {
    throw Error(source.At(error.line(), subject + error.what()));
  }
}

std::vector<std::string> Manifests::AddNode(const Field& object) {
  kube::Node node = kube::DecodeNode(object, vendor_);
  std::vector<std::string> warnings =
      placement::MisspeltAnnotations(object["metadata"]["annotations"].TextMap(),
                                     {kube::kRegisterKey, kube::kLinksKey, kube::kCordonKey});
  std::ranges::copy(node.problems, std::back_inserter(warnings));
  if (!node.inventory.cards.empty()) {
    std::ranges::move(
        kube::MisspeltCardKeys(object["metadata"]["annotations"][kube::kRegisterKey].Text()),
        std::back_inserter(warnings));
  }
  if (const Field agent = object["metadata"]["annotations"][kube::kAgentKey]; agent.present()) {
    try {
      ApplyAgentState(kube::DecodeAgentState(agent.Text()), node.inventory);
    } catch (const kube::BadInput& error) {
      warnings.emplace_back(error.what());
    }
  }
  stocks_[vendor_.word].nodes[node.traits.name] = std::exchange(node.inventory, {});
  for (const auto& other : others_.protocols()) {
    vendors::Presence presence = other->ReadNode(object);
    if (!presence.problem.empty()) warnings.push_back(presence.problem);
    auto& nodes = stocks_[other->entry().word].nodes;
    nodes.erase(node.traits.name);
    if (presence.cards.empty() || presence.allocatable == 0) continue;
    nodes[node.traits.name].cards = std::move(presence.cards);
  }
  if (!nodes_.insert_or_assign(node.traits.name, node).second) warnings.emplace_back(kReplaces);
  return warnings;
}

std::vector<std::string> Manifests::AddQuota(const Field& object) {
  // A billion MiB is more than any namespace has, and is what "1G" means.
  constexpr int64_t kImplausible = 1'000'000'000;
  const auto add = [&](const std::string& word, placement::Quota quota) {
    if (quota.name_space.empty()) quota.name_space = default_namespace_;
    stocks_[word].quotas.push_back(std::move(quota));
  };
  add(vendor_.word, kube::DecodeQuota(object, vendor_));
  for (const auto& other : others_.protocols()) add(other->entry().word, other->ReadQuota(object));
  const std::string memory = "limits." + vendor_.memory_resource;
  const std::string cores = "limits." + vendor_.cores_resource;
  std::vector<std::string> warnings;
  for (const auto& [key, cap] : object["spec"]["hard"].Entries()) {
    if (const std::string meant = placement::MeantBy(key, {memory, cores}); !meant.empty()) {
      warnings.push_back(placement::Quoted(key) + " caps nothing; did you mean " + meant + "?");
    } else if (key == memory) {
      if (!cap.present() || cap.Quantity().binary || cap.Quantity().value < kImplausible) continue;
      warnings.push_back(key + " counts MiB; for bytes write Mi or Gi");
    } else if (key != cores && key.find(vendor_.annotation_prefix) != std::string::npos) {
      warnings.push_back(key + " is not applied in a plan");
    }
  }
  return warnings;
}

std::vector<std::string> Manifests::AddWorkload(const std::string& kind, const Field& object,
                                                std::string origin) {
  const Field metadata = object["metadata"];
  std::string name_space = metadata["namespace"].Name();
  if (name_space.empty()) name_space = default_namespace_;
  const std::string prefix = metadata["generateName"].Name();
  const std::string name = prefix.empty() || metadata["name"].present()
                               ? metadata["name"].RequiredName()
                               : prefix + std::to_string(workloads_.size());
  const auto [owner_kind, owner_name] = Owner(metadata);
  const Field pod = kind == "Pod" ? object : object["spec"]["template"];
  Workload workload{.key = {kind, name_space, name},
                    .owner = {owner_kind, name_space, owner_name},
                    .pod = kube::DecodePod(pod),
                    .origin = std::move(origin),
                    .refusal = WebhooksRefusal(pod, options_)};
  workload.pod.name_space = name_space;
  workload.pod.name = name;
  if (kind != "Pod") {
    workload.replicas =
        kind == "Job" ? JobPods(object) : object["spec"]["replicas"].Integer(0, kMaxInt32, 1);
    workload.pod.annotations.erase(kube::kAllocatedKey);
    for (const auto& other : others_.protocols()) {
      for (const std::string& key : other->AssignmentKeys()) workload.pod.annotations.erase(key);
    }
  }

  std::vector<std::string> warnings = UnknownResources(workload.pod, vendor_, others_);
  std::ranges::move(placement::DoubtfulAnnotations(workload.pod, vendor_),
                    std::back_inserter(warnings));
  WarnOfStrayAnnotations(metadata, workload.pod, vendor_, warnings);
  if (!pod["spec"]["resourceClaims"].Items().empty()) {
    warnings.emplace_back("its resourceClaims are left out of a plan");
  }
  const auto [position, added] = positions_.emplace(workload.key, workloads_.size());
  if (added) {
    workloads_.push_back(std::move(workload));
  } else {
    workloads_[position->second] = std::move(workload);
    warnings.emplace_back(kReplaces);
  }
  return warnings;
}

std::vector<PodGroup> Manifests::Pods() const {
  std::map<Key, int64_t> living;
  for (const Workload& workload : workloads_) {
    if (std::get<0>(workload.key) == "Pod" && !workload.pod.ended) ++living[workload.owner];
  }
  std::vector<PodGroup> groups;
  std::set<Key> made;
  int64_t total = 0;
  int64_t containers = 0;
  for (const Workload& workload : workloads_) {
    const auto& [kind, name_space, name] = workload.key;
    if (kind == "ReplicaSet" && positions_.contains(workload.owner)) continue;
    const bool paired = kind == "ReplicaSet" && std::get<0>(workload.owner) == "Deployment";
    const int64_t there = kind == "Pod" ? 0 : living[paired ? workload.owner : workload.key];
    const int64_t missing = std::max<int64_t>(workload.replicas - there, 0);
    total += missing;
    containers += missing * std::ssize(workload.pod.containers);
    if (total > kMaxPods || containers > kMaxContainers) {
      throw Error(workload.origin + "with its " + std::to_string(missing) +
                  " pods the plan has more than " + std::to_string(kMaxPods) + " pods or " +
                  std::to_string(kMaxContainers) + " containers");
    }
    PodGroup& group = groups.emplace_back(PodGroup{&workload.pod, {}, workload.refusal});
    if (kind == "Pod") group.names.push_back(name);
    for (int64_t ordinal = 0; std::ssize(group.names) < missing; ++ordinal) {
      const Key key{"Pod", name_space, name + "-" + std::to_string(ordinal)};
      if (!positions_.contains(key) && made.insert(key).second)
        group.names.push_back(std::get<2>(key));
    }
  }
  return groups;
}

}  // namespace aliquot::cli::plan
