// A plan passes over the kinds and fields that it does not read, since Kubernetes adds to them. One
// that it does read would so vanish if it were mistyped or misplaced, and is refused instead.
#pragma once

#include "kube/field.h"

namespace aliquot::cli::plan {

// Other groups have kinds of the same names, such as Volcano's Job.
bool IsBuiltIn(const kube::Field& object);

// Throws kube::BadInput if the object has none, or one that is nearly a kind that is read.
std::string KindOf(const kube::Field& object);

// Throws kube::BadInput for a field that is nearly one that is read in an object of this kind, for
// one that lies at the wrong depth, and for a value that Kubernetes does not have.
void RefuseMistypedFields(const std::string& kind, const kube::Field& object);

}  // namespace aliquot::cli::plan
