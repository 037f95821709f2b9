// A JSON Patch for a pod. It holds only real changes, so a second review adds nothing.
#pragma once

#include "scheduler/admission/subject.h"

namespace aliquot::admission {

class Patch {
 public:
  // A variable without a value is removed.
  using Variables = std::map<std::string, std::optional<std::string>>;

  void SetSpec(const Subject& subject, const std::string& key, const std::string& value);

  // Each is called at most once for a container.
  void AddLimits(const Written& container, const placement::StringMap& limits);
  void SetVariables(const Written& container, Variables variables);

  bool empty() const { return operations_.empty(); }
  std::string ToJson() const;

 private:
  void Add(const std::string& pointer, kube::Value value);
  void Remove(const std::string& pointer);

  std::vector<kube::Value> operations_;
};

}  // namespace aliquot::admission
