#include "agent/plugin/node_pod.h"

#include "kube/objects.h"

namespace aliquot::agent::plugin {
namespace {

bool HasStarted(const kube::Field& status, const std::string& container) {
  const auto started = [&](const kube::Field& item) {
    const kube::Field state = item["state"];
    return item["name"].Text() == container &&
           (state["running"].present() || state["terminated"].present());
  };
  return std::ranges::any_of(status["initContainerStatuses"].Items(), started) ||
         std::ranges::any_of(status["containerStatuses"].Items(), started);
}

}  // namespace

const NodePod::Asking* NodePod::NextToServe(const kubelet::Checkpoint& checkpoint) const {
  for (const Asking& container : asking) {
    if (!checkpoint.contains({uid, container.name})) return &container;
  }
  return nullptr;
}

std::optional<kube::ResizeStatus> BookedResizeOf(const kube::Value& pod) {
  const kube::Field text = kube::Field(pod)["metadata"]["annotations"][kube::kResizeStatusKey];
  if (!text.present()) return std::nullopt;
  try {
    kube::ResizeStatus status = kube::DecodeResizeStatus(text.Text());
    if (status.state != kube::ResizeStatus::State::kBooked) return std::nullopt;
    return status;
  } catch (const kube::BadInput&) {
    return std::nullopt;
  }
}

NodePod DecodeNodePod(const kube::Value& object, const placement::Vendor& vendor) {
  const kube::Field root(object);
  NodePod pod{kube::DecodePod(root), {}, root["metadata"]["deletionTimestamp"].present()};
  pod.resize = BookedResizeOf(object);
  size_t position = 0;
  for (const char* list : {"initContainers", "containers"}) {
    for (const kube::Field& item : root["spec"][list].Items()) {
      NodePod::Asking container{position++, item["name"].Text(), {}};
      const kube::Field count = item["resources"]["limits"][vendor.count_resource];
      if (!count.present() || count.Quantity().value == 0) continue;
      for (const kube::Field& variable : item["env"].Items()) {
        container.variables[variable["name"].Text()] = variable["value"].Text();
      }
      container.started = HasStarted(root["status"], container.name);
      pod.asking.push_back(std::move(container));
    }
  }
  return pod;
}

}  // namespace aliquot::agent::plugin
