#include "agent/dra/own_node.h"

#include "agent/cards/node_report.h"
#include "agent/log.h"
#include "kube/annotations.h"
#include "kube/field.h"

namespace aliquot::agent::dra {

OwnNode::OwnNode(const plugin::Node& node, std::function<void()> changed)
    : node_(node),
      changed_(std::move(changed)),
      watcher_(node.client, kube::api::Path(kube::api::kNodes),
               {.changed = [this](const auto&, const kube::Value& object) { Note(object); }},
               {.selector = kube::api::Selector::Named(node.options.node_name), .log = Log}) {}

std::string OwnNode::uid() const {
  const std::lock_guard lock(mutex_);
  return uid_;
}

void OwnNode::ClearAnnotations(const kube::api::Call& call) {
  if (const std::lock_guard lock(mutex_); !annotated_) return;
  node_.client.MergePatch(
      kube::api::Path(kube::api::kNodes) / node_.options.node_name,
      cards::PatchFor({{kube::kAgentKey, ""}, {kube::kRegisterKey, ""}, {kube::kLinksKey, ""}}),
      call);
  const std::lock_guard lock(mutex_);
  annotated_ = false;
}

void OwnNode::Note(const kube::Value& object) {
  node_.cards.LetGo(cards::LetGoReason(object));
  const kube::Field metadata = kube::Field(object)["metadata"];
  {
    const std::lock_guard lock(mutex_);
    uid_ = metadata["uid"].Text();
    annotated_ = metadata["annotations"][kube::kAgentKey].present();
  }
  changed_();
}

}  // namespace aliquot::agent::dra
