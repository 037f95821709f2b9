// The pod under review, with the places of its parts.
#pragma once

#include "placement/request.h"
#include "scheduler/admission/options.h"

namespace aliquot::admission {

// A container as its owner wrote it.
struct Written {
  kube::Field field;
  std::string pointer;  // For a JSON Patch: "/spec/containers/0".

  std::string name() const { return field["name"].Text(); }

  // Whether its `env` gives the variable just this text.
  bool Sets(std::string_view variable, std::string_view value) const;

  // For a refusal: "env NAME in container main".
  std::string Where(const std::string& part) const { return part + " in container " + name(); }
};

// Those of spec[`list`].
std::vector<Written> ContainersOf(const kube::Field& object, const std::string& list);

struct Subject {
  // The document must outlive it. Throws kube::BadInput.
  explicit Subject(const kube::Field& pod_object);

  kube::Field object;
  placement::Pod pod;
  std::vector<Written> containers;  // In the order of the pod's.
};

}  // namespace aliquot::admission
