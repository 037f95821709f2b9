#include "agent/dra/claim_pod.h"

#include "kube/field.h"

namespace aliquot::agent::dra {
namespace {

// The objects' names, by the names under which the pod knows them.
placement::StringMap ClaimNamesIn(const kube::Field& pod) {
  placement::StringMap names;
  for (const auto& list : {pod["spec"]["resourceClaims"], pod["status"]["resourceClaimStatuses"]}) {
    for (const kube::Field& item : list.Items()) {
      const std::string name = item["resourceClaimName"].Text();
      if (!name.empty()) names[item["name"].Text()] = name;
    }
  }
  return names;
}

ClaimPod::Container DecodeContainer(const kube::Field& item, const placement::StringMap& names) {
  ClaimPod::Container container;
  container.name = item["name"].RequiredName();
  for (const kube::Field& use : item["resources"]["claims"].Items()) {
    const auto claim = names.find(use["name"].Text());
    if (claim != names.end()) container.uses[claim->second].insert(use["request"].Text());
  }
  for (const kube::Field& mount : item["volumeMounts"].Items()) {
    container.mount_paths.push_back(mount["mountPath"].Text());
  }
  for (const kube::Field& device : item["volumeDevices"].Items()) {
    container.mount_paths.push_back(device["devicePath"].Text());
  }
  container.mount_paths.push_back(item["terminationMessagePath"].Text());  // A writable mount.
  return container;
}

// The scheduler makes this claim for a pod that asks for a DeviceClass as an extended resource.
void AddImplicitClaim(const kube::Field& status, ClaimPod& pod) {
  const std::string claim = status["resourceClaimName"].Text();
  if (claim.empty()) return;
  pod.claims.insert(claim);
  for (const kube::Field& mapping : status["requestMappings"].Items()) {
    for (ClaimPod::Container& container : pod.containers) {
      if (container.name != mapping["containerName"].Text()) continue;
      container.uses[claim].insert(mapping["requestName"].Text());
    }
  }
}

}  // namespace

Requests ClaimPod::Container::Uses(const std::string& claim, const Requests& requests) const {
  const auto named = uses.find(claim);
  if (named == uses.end()) return {};
  if (named->second.contains("")) return requests;
  Requests used = requests;
  std::erase_if(used, [&](const std::string& each) { return !named->second.contains(each); });
  return used;
}

ClaimPod DecodeClaimPod(const kube::Value& object) {
  const kube::Field root(object);
  ClaimPod pod;
  pod.name_space = root["metadata"]["namespace"].RequiredName();
  pod.name = root["metadata"]["name"].RequiredName();
  pod.uid = root["metadata"]["uid"].RequiredName();
  const placement::StringMap names = ClaimNamesIn(root);
  for (const auto& [own_name, name] : names) pod.claims.insert(name);
  for (const kube::Field& item : root["spec"]["containers"].Items()) {
    pod.containers.push_back(DecodeContainer(item, names));
  }
  for (const kube::Field& item : root["spec"]["initContainers"].Items()) {
    pod.containers.push_back(DecodeContainer(item, names));
    pod.containers.back().init = item["restartPolicy"].Text() != "Always";
  }
  AddImplicitClaim(root["status"]["extendedResourceClaimStatus"], pod);
  return pod;
}

}  // namespace aliquot::agent::dra
