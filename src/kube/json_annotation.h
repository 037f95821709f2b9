// Annotations whose text is JSON. Each function throws BadInput that names the annotation.
#pragma once

#include "kube/field.h"

namespace aliquot::kube {

// Null if the text is blank.
Value ParseAnnotation(std::string_view key, std::string_view text);

// `hint` ends the message of a failure.
Value ParseObjectAnnotation(std::string_view key, std::string_view text, const char* hint = "");

// Of one of our own formats.
void RequireVersion(const Field& version, int known);

}  // namespace aliquot::kube
