#include "cli/plan/slips.h"

#include "kube/known_keys.h"
#include "placement/spelling.h"

namespace aliquot::cli::plan {
namespace {

void RefuseSlips(const kube::Field& map, const std::vector<std::string>& read) {
  for (const auto& [key, value] : map.Entries()) {
    if (kube::IsWritersOwn(key)) continue;
    const std::string meant = placement::MeantBy(key, read);
    if (!meant.empty()) value.Fail("is not a field; did you mean " + meant + "?");
  }
}

void CheckOutline(const kube::Field& object) {
  RefuseSlips(object, {"apiVersion", "metadata", "spec", "status"});
  RefuseSlips(object["metadata"], {"name", "namespace", "labels", "annotations"});
}

void CheckPodSpec(const kube::Field& spec) {
  RefuseSlips(spec, {"containers", "initContainers", "nodeName", "nodeSelector", "affinity",
                     "tolerations", "schedulerName", "priorityClassName"});
  RefuseSlips(spec["affinity"], {"nodeAffinity", "podAffinity"});
  RefuseSlips(spec["affinity"]["nodeAffinity"], {"requiredDuringSchedulingIgnoredDuringExecution"});
  for (const char* list : {"initContainers", "containers"}) {
    for (const kube::Field& container : spec[list].Items()) {
      RefuseSlips(container, {"resources", "restartPolicy", "securityContext"});
    }
  }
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
  CheckOutline(object);
  const kube::Field spec = object["spec"];
  if (kind == "Node") {
    RefuseSlips(spec, {"taints", "unschedulable"});
  } else if (kind == "ResourceQuota") {
    RefuseSlips(spec, {"hard", "scopes", "scopeSelector"});
  } else if (kind == "Pod") {
    CheckPodSpec(spec);
  } else {
    RefuseSlips(spec, {"replicas", "parallelism", "completions", "suspend", "template"});
    CheckOutline(spec["template"]);
    CheckPodSpec(spec["template"]["spec"]);
  }
}

}  // namespace aliquot::cli::plan
