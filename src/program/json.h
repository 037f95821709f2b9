// For the JSON that programs print. Objects keep the order in which their keys were set.
#pragma once

#include <nlohmann/json.hpp>

namespace aliquot {

template <typename Value>
nlohmann::ordered_json NullUnless(bool present, const Value& value) {
  return present ? nlohmann::ordered_json(value) : nlohmann::ordered_json();
}

}  // namespace aliquot
