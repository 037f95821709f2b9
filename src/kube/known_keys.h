// A mistyped key of a settings file would silently leave its default in force, so it is refused.
// Keys that start with "x-" are the writer's own, to hold a YAML anchor or a note.
#pragma once

#include "kube/field.h"

namespace aliquot::kube {

using Keys = std::vector<std::string_view>;

inline bool IsWritersOwn(std::string_view key) { return key.starts_with("x-"); }

// Throws BadInput with the nearest of `known`, unless the key is the writer's own.
void RefuseKey(const std::string& key, const Field& value, const Keys& known);

// The same for each key of `map` that is not among `known`.
void RefuseUnknownKeys(const Field& map, const Keys& known);

}  // namespace aliquot::kube
