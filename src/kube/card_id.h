#pragma once

#include "kube/field.h"

namespace aliquot::kube {

// Throws BadInput at `field` unless a booking of this card would be read back with the same `id`.
inline void CheckCardId(std::string_view id, const Field& field) {
  if (id.find_first_of(",:;[") != std::string_view::npos || placement::Trim(id) != id) {
    field.Fail("cannot hold a comma, colon, semicolon or bracket, or start or end with a blank");
  }
}

}  // namespace aliquot::kube
