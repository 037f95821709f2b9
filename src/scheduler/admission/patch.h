// A JSON Patch for a pod. It holds only real changes, so a second review adds nothing.
#pragma once

#include <set>

#include "scheduler/admission/subject.h"

namespace aliquot::admission {

class Patch {
 public:
  // A variable without a value is removed.
  using Variables = std::map<std::string, std::optional<std::string>>;

  void SetSpec(const Subject& subject, const std::string& key, const std::string& value);

  // Each of these two is called at most once, for the pod and for a container.
  void SetAnnotations(const Subject& subject, const placement::StringMap& annotations);
  void AddLimits(const Written& container, const placement::StringMap& limits);

  // Also changes the request, which must stay equal. The container has limits.
  void SetAmount(const Written& container, const std::string& resource, const std::string& amount);

  // Calls for one container name different variables.
  void SetVariables(const Written& container, Variables variables);

  bool empty() const { return operations_.empty(); }
  std::string ToJson() const;

 private:
  void Add(const std::string& pointer, kube::Value value);
  void Remove(const std::string& pointer);

  std::vector<kube::Value> operations_;
  std::map<std::string, std::set<size_t>> removed_;  // By the pointer of a list of variables.
  std::set<std::string> added_lists_;
};

}  // namespace aliquot::admission
