#include "cli/plan/slips.h"

#include "kube/known_keys.h"
#include "placement/spelling.h"

namespace aliquot::cli::plan {
namespace {

using kube::Field;
using Names = std::vector<std::string>;

void RefuseSlips(const Field& map, const Names& read) {
  for (const auto& [key, value] : map.Entries()) {
    if (kube::IsWritersOwn(key)) continue;
    const std::string meant = placement::MeantBy(key, read);
    if (!meant.empty()) value.Fail("is not a field; did you mean " + meant + "?");
  }
}

// For a field that is indented too much or too little, and so lies in one of `maps`.
void RefuseStrays(const Names& fields, const std::string& home, const std::vector<Field>& maps) {
  for (const Field& map : maps) {
    for (const auto& [key, value] : map.Entries()) {
      if (std::ranges::count(fields, key) > 0) value.Fail("belongs under " + home);
    }
  }
}

void RefuseOtherValues(const Field& field, const kube::Keys& valid) {
  const std::string text = field.Text();
  if (text.empty() || std::ranges::count(valid, text) > 0) return;
  field.Fail(placement::Quoted(text) + " " + placement::NoneOf(text, valid));
}

// `in_spec` are the fields that are read there. `at` is the object's path in its workload.
void CheckOutline(const Field& object, const Names& in_spec, const std::string& at = "") {
  const Field metadata = object["metadata"];
  const Field spec = object["spec"];
  RefuseSlips(object, {"apiVersion", "metadata", "spec", "status"});
  RefuseSlips(metadata, {"name", "namespace", "labels", "annotations"});
  RefuseSlips(spec, in_spec);
  RefuseStrays({"namespace", "labels", "annotations"}, at + "metadata", {object, spec});
  RefuseStrays(in_spec, at + "spec", {object, metadata});
}

void CheckTaintOrToleration(const Field& item) {
  RefuseSlips(item, {"key", "value", "effect", "operator"});
  RefuseOtherValues(item["effect"], {"NoSchedule", "PreferNoSchedule", "NoExecute"});
  RefuseOtherValues(item["operator"], {"Equal", "Exists", "Lt", "Gt"});
}

void CheckRequirements(const Field& list) {
  for (const Field& item : list.Items()) RefuseSlips(item, {"values"});
}

void CheckAffinity(const Field& affinity) {
  constexpr const char* kRequired = "requiredDuringSchedulingIgnoredDuringExecution";
  const Field of_nodes = affinity["nodeAffinity"];
  RefuseSlips(affinity, {"nodeAffinity", "podAffinity"});
  RefuseSlips(of_nodes, {kRequired});
  RefuseSlips(of_nodes[kRequired], {"nodeSelectorTerms"});
  RefuseStrays({kRequired}, "nodeAffinity", {affinity});
  RefuseStrays({"nodeSelectorTerms"}, kRequired, {affinity, of_nodes});
  const Names lists = {"matchExpressions", "matchFields"};
  RefuseStrays(lists, "an item of nodeSelectorTerms", {of_nodes, of_nodes[kRequired]});
  for (const Field& term : of_nodes[kRequired]["nodeSelectorTerms"].Items()) {
    RefuseSlips(term, lists);
    for (const std::string& list : lists) CheckRequirements(term[list]);
  }
}

// `around` are the maps of the workload whose template this is.
void CheckPod(const Field& pod, std::vector<Field> around) {
  const Names in_spec = {"containers", "initContainers", "nodeName",      "nodeSelector",
                         "affinity",   "tolerations",    "schedulerName", "priorityClassName"};
  const Field spec = pod["spec"];
  CheckOutline(pod, in_spec, around.empty() ? "" : "spec.template.");
  RefuseStrays(in_spec, "spec.template.spec", around);
  RefuseStrays({"nodeAffinity"}, "affinity", {spec});
  CheckAffinity(spec["affinity"]);
  for (const Field& item : spec["tolerations"].Items()) CheckTaintOrToleration(item);

  for (const char* list : {"initContainers", "containers"}) {
    for (const Field& container : spec[list].Items()) {
      RefuseSlips(container, {"resources", "restartPolicy", "securityContext"});
      RefuseSlips(container["securityContext"], {"privileged"});
      RefuseOtherValues(container["restartPolicy"], {"Always", "OnFailure", "Never"});
      RefuseStrays(in_spec, "the pod's spec", {container});
      RefuseStrays({"privileged"}, "securityContext", {container});
    }
  }

  // A pod as a whole can ask only for Kubernetes' own resources, which have no domain.
  const std::string home = "a container's resources";
  for (const char* side : {"limits", "requests"}) {
    for (const auto& [name, amount] : spec["resources"][side].Entries()) {
      if (name.find('/') != std::string::npos) amount.Fail("belongs under " + home);
    }
  }
  RefuseStrays({"limits", "requests"}, home, {spec});
  around.push_back(pod);
  RefuseStrays({"resources"}, "a container", around);
}

}  // namespace

bool IsBuiltIn(const kube::Field& object) {
  const std::string version = object["apiVersion"].Text();
  const size_t slash = version.find('/');
  return slash == std::string::npos || version.find('.') > slash;
}

std::string KindOf(const kube::Field& object) {
  const kube::Field field = object["kind"];
  std::string kind = field.RequiredName();
  const std::string lower = placement::Lowercase(kind);
  if (lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    field.Fail(placement::Quoted(kind) + " may hold only ASCII letters and digits");
  }
  const std::string meant = placement::MeantBy(
      kind,
      {"List", "Node", "ResourceQuota", "Pod", "Deployment", "ReplicaSet", "StatefulSet", "Job"});
  if (!meant.empty() && IsBuiltIn(object)) {
    field.Fail(placement::Quoted(kind) + " must be written " + meant);
  }
  return kind;
}

void RefuseMistypedFields(const std::string& kind, const kube::Field& object) {
  if (kind.ends_with("List")) return RefuseSlips(object, {"items"});
  const Field spec = object["spec"];
  if (kind == "Node") {
    CheckOutline(object, {"taints", "unschedulable"});
    for (const Field& item : spec["taints"].Items()) CheckTaintOrToleration(item);
  } else if (kind == "ResourceQuota") {
    CheckOutline(object, {"hard", "scopes", "scopeSelector"});
    RefuseSlips(spec["scopeSelector"], {"matchExpressions"});
    CheckRequirements(spec["scopeSelector"]["matchExpressions"]);
  } else if (kind == "Pod") {
    CheckPod(object, {});
  } else {
    const Names in_spec = {"replicas", "parallelism", "completions", "suspend", "template"};
    const Field pod = spec["template"];
    RefuseStrays({"labels", "annotations"}, "spec.template.metadata", {spec});
    CheckOutline(object, in_spec);
    RefuseStrays(in_spec, "the " + kind + "'s own spec", {pod, pod["spec"]});
    CheckPod(pod, {object, spec});
  }
}

}  // namespace aliquot::cli::plan
