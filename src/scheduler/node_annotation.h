#pragma once

#include "kube/api/client.h"

namespace aliquot::scheduler {

// Sets or removes one. With a `version`, it throws a conflict if the node has changed since.
inline void AnnotateNode(kube::api::Client& client, const std::string& node, const std::string& key,
                         const std::optional<std::string>& value, const std::string& version,
                         const kube::api::Call& call) {
  using kube::Value;
  std::vector<kube::Member> metadata = {
      {"annotations", Value::Map({{key, value ? Value::String(*value) : Value()}})}};
  if (!version.empty()) metadata.push_back({"resourceVersion", Value::String(version)});
  client.MergePatch(kube::api::Path(kube::api::kNodes) / node,
                    Value::Map({{"metadata", Value::Map(std::move(metadata))}}), call);
}

}  // namespace aliquot::scheduler
