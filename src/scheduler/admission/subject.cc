#include "scheduler/admission/subject.h"

#include "kube/objects.h"

namespace aliquot::admission {

bool Written::Sets(std::string_view variable, std::string_view value) const {
  bool sets = false;  // Of several with one name, the last counts.
  for (const kube::Field& each : field["env"].Items()) {
    if (each["name"].Text() != variable) continue;
    sets = !each["valueFrom"].present() && each["value"].Text() == value;
  }
  return sets;
}

std::vector<Written> ContainersOf(const kube::Field& object, const std::string& list) {
  std::vector<Written> containers;
  for (const kube::Field& item : object["spec"][list].Items()) {
    containers.push_back({item, "/spec/" + list + "/" + std::to_string(containers.size())});
  }
  return containers;
}

Subject::Subject(const kube::Field& pod_object)
    : object(pod_object),
      pod(kube::DecodePod(object)),
      containers(ContainersOf(object, "initContainers")) {
  for (Written& each : ContainersOf(object, "containers")) containers.push_back(std::move(each));
}

}  // namespace aliquot::admission
